package capacity

import "cmp"

// This file learns from answers that come whole, which tell only how long they took. By Little's
// law, a pod on which n requests take s times as long as they would alone is working on n/s of them.

// recentAnswers are the last few.
type recentAnswers struct {
	Point
	// age is the seconds since the last, and seconds how long that one took.
	age, seconds float64
	// worstLoad and worstPace are the highest since the pods have seemed full.
	worstLoad, worstPace float64
}

// learnAnswers reports whether they show the pods to be full.
func (l *Learner) learnAnswers(samples []Sample) (full bool) {
	c := &l.Answers
	recent := &l.answers
	count := recent.add(samples, c.Size.Value())
	if count > 0 {
		c.learnLightAnswers(recent.Point, count)
	}

	load := recent.Load.Value()
	slowdown := max(ratio(recent.Pace.Value(), c.Light.Pace.Value()), 1)
	crowded := load >= fullSlowdown || l.Checking
	full = crowded && slowdown >= fullSlowdown
	if recent.slowByThemselves(full) {
		*c = Curve{Size: c.Size}
		return false
	}

	running := load / slowdown
	more := c.slots() > 0 && running > c.slots()
	if count > 0 && (full || more) {
		weight := min(count, float64(len(samples)))
		c.Slots.learn(Mean{running * weight, weight}, slotsMemory)
	}
	return full && recent.fresh()
}

// learnLightAnswers keeps the slots in step with the light pace,
// since what has been seen is how much a full pod gets done.
func (c *Curve) learnLightAnswers(recent Point, count float64) {
	before := c.Light.Pace.Value()
	c.learnLight(recent.Load.Value(), recent.Pace.Value(), min(count, leastStream))
	c.Slots.Sum *= ratio(c.Light.Pace.Value(), before)
}

// fresh reports whether they still say anything of the present.
func (r *recentAnswers) fresh() bool {
	const leastPatience = 10 // In seconds.
	return r.age < max(2*r.seconds, leastPatience)
}

// add takes in a second, and returns how many answers that had. It keeps several usual requests'
// worth of units, so that a run of small ones does not stand for a mix with large ones.
func (r *recentAnswers) add(samples []Sample, usualSize float64) (count float64) {
	var second Point
	for _, s := range samples {
		second.add(ratio(s.TimedLoad, s.TimedSeconds), s.TimedSeconds, s.TimedUnits)
		count += s.TimedAnswers
	}
	r.age++
	if count > 0 {
		const requests = 4
		r.age = 0
		r.seconds = second.Pace.Sum / count
		usualSize = cmp.Or(usualSize, second.Pace.Weight/count) // Batch work alone gives none.
		r.fade(memory{recentMemory, requests * usualSize}.keep(second.Pace.Weight))
		r.join(second)
	}
	return count
}

// slowByThemselves reports whether the answers have stayed as slow with far less
// load. The requests have then changed, and what was learned of the old ones is wrong.
func (r *recentAnswers) slowByThemselves(full bool) bool {
	load := r.Load.Value()
	pace := r.Pace.Value()
	if !full {
		r.worstLoad, r.worstPace = 0, 0
		return false
	}
	r.worstLoad = max(r.worstLoad, load)
	r.worstPace = max(r.worstPace, pace)
	return load <= r.worstLoad/2 && pace*leastSlowdown >= r.worstPace
}
