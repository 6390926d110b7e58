package capacity

import (
	"github.com/rouse-scaler/rouse/internal/model"
)

// How far back each of the means goes.
const (
	lightMemory  = 20.0 // In samples.
	busyMemory   = 40.0 // In seconds.
	recentMemory = 3.0
)

// The weights of these are in samples or requests.
var (
	slotsMemory = memory{seconds: 5, weight: 5}
	startMemory = memory{seconds: 30, weight: 40}
	sizeMemory  = memory{seconds: 30, weight: 25}
	// While pods are full, what they finish now counts for more than what is usual.
	fullSizeMemory = memory{seconds: 10, weight: 10}
)

// A Learner improves the estimate of one workload. The zero value knows nothing.
type Learner struct {
	Estimate

	streams Point // The last few seconds.
	answers recentAnswers
	plot    plot
	full    bool
	queued  float64

	sinceQueue, sinceRefusal, fullFor int // In seconds.
	// refusing counts the recent seconds that had a refusal, and mostOpen is the most requests that a pod has had.
	refusing, mostOpen float64
}

// Adopt has the learner go on from an estimate.
func (l *Learner) Adopt(e Estimate) {
	if e.Revision != l.Revision {
		*l = Learner{}
	}
	l.Estimate = e
}

// Queued returns the requests that waited inside the pods, in the last second.
func (l *Learner) Queued() float64 { return l.queued }

// Learn takes in one second, with a sample for each replica that had requests.
// pressed says whether Rouse holds further ones, for which they have no room.
func (l *Learner) Learn(s *model.Settings, samples []Sample, pressed bool) {
	var all Sample
	for _, sample := range samples {
		all = all.Plus(sample)
	}
	if len(samples) > 0 {
		l.Age++
	}
	wholeSeconds := all.TimedSeconds * max(1-ratio(all.Batch, all.unstreamed()), 0)
	l.Streamed.learn(Mean{all.Flowing, all.Flowing + wholeSeconds}, memory{seconds: 30, weight: 1})
	l.TokensPerStep.learn(Mean{all.CountedTokens, all.CountedSteps}, memory{seconds: 60, weight: 10_000})

	streamsFull := l.learnStreams(s, samples)
	answersFull := l.learnAnswers(samples)
	l.full = answersFull
	if l.byStreams() {
		l.full = streamsFull
	}
	l.learnSizes(all)
	l.check(s)
	l.probe(s, all, pressed)
	l.learnRoom(samples)
	l.countQueued(samples)
	l.plot.add(samples, l.byStreams())
}

// learnStreams reports whether they show the pods to be full.
func (l *Learner) learnStreams(s *model.Settings, samples []Sample) (full bool) {
	c := &l.Streams
	var second Point
	var starts Mean
	for _, sample := range samples {
		second.add(sample.load(), sample.TimedStreams, sample.TimedSteps)
		if sample.TimedSteps > 0 {
			weight := min(sample.TimedStreams, 1) * min(sample.TimedSteps/leastStream, 1)
			c.learnLight(sample.load(), 1/sample.stepRate(), weight)
		}
		beyondSlots := c.slots() > 0 && sample.Open > c.slots()
		if !sample.queued(c.Light.Pace.Value()) && !beyondSlots {
			starts.add(sample.StartSeconds, sample.Starts)
		}
	}
	queued := l.learnSlots(samples)

	l.streams.fade(1 - 1/recentMemory)
	l.streams.join(second)
	aim, _ := l.aim(s)
	slow := l.streams.Pace.Sum > 1 && l.streams.Pace.above(aim)
	if !slow && !l.full {
		l.FirstToken.learn(starts, startMemory)
	}
	l.learnBusy(second, aim)
	return queued || slow
}

// learnSlots reports whether any pod has a queue of streams.
func (l *Learner) learnSlots(samples []Sample) (queued bool) {
	const (
		clearlyMore = 1.05 // The samples of several activators are of slightly different seconds.
		// A pod that runs more than its slots, with no queue for staleAfter seconds, has new ones. They
		// are taken to be hopeful times as many. A model that is sized for them soon shows if that is wrong.
		staleAfter, hopeful = 30, 1.25
	)
	c := &l.Streams
	known := c.slots()
	var seen Mean
	var unhindered float64
	for _, sample := range samples {
		running := sample.running()
		more := known > 0 && running > clearlyMore*known
		hasQueue := sample.queued(c.Light.Pace.Value())
		if hasQueue || more {
			seen.add(running, 1)
		}
		if more && sample.startsAtOnce() {
			unhindered = max(unhindered, running)
		}
		queued = queued || hasQueue
	}
	c.Slots.learn(seen, slotsMemory)

	l.sinceQueue++
	switch {
	case queued:
		l.sinceQueue = 0
	case unhindered > 0 && l.sinceQueue >= staleAfter:
		c.Slots = Mean{hopeful * unhindered, 1}
	}
	return queued
}

func (p *Point) join(o Point) {
	p.Load.add(o.Load.Sum, o.Load.Weight)
	p.Pace.add(o.Pace.Sum, o.Pace.Weight)
}

// learnLight moves the light point towards a sample that had no more load, or was much quicker.
func (c *Curve) learnLight(load, pace, weight float64) {
	light := &c.Light
	if !light.yieldsTo(load, pace) {
		return
	}
	const mostLightness = 10
	known := light.Load.Value()
	lightness := min(max(known/load, 1), mostLightness)
	counts := weight * lightness
	light.fade(1 - min(counts/lightMemory, 1))
	light.Load.add(counts*leastSet(known, load), counts)
	// It is the rates that are averaged, since a stall has no bound on its pace.
	light.Pace.add(counts, counts/pace)
}

// yieldsTo reports whether a sample says more of an unloaded pod than the light point does.
func (p Point) yieldsTo(load, pace float64) bool {
	first := p.Load.Value() == 0
	muchQuicker := pace*muchSlower < p.Pace.Value()
	heavier := load > 1.1*p.Load.Value()+0.1
	slowedByOthers := pace > leastSlowdown*p.Pace.Value() && load >= 2
	return first || muchQuicker || (!heavier && !slowedByOthers)
}

// learnBusy moves the busy point, unless the pods have too little to do to say anything of it.
func (l *Learner) learnBusy(second Point, aim float64) {
	c := &l.Streams
	light := c.Light.Pace.Value()
	slowed := l.streams.Pace.above(min(light+knownShare*(aim-light), aim))
	busy := l.streams.Load.Value() >= c.Busy.Load.Value()/2
	if second.Pace.Sum > 0 && (slowed || busy) {
		c.Busy.fade(1 - 1/busyMemory)
		c.Busy.join(second)
	}
}

func (l *Learner) learnSizes(all Sample) {
	within := sizeMemory
	if l.full {
		within = fullSizeMemory
	}
	// The requests that are not streamed take steps too.
	steps := all.Steps + ratio(all.unstreamed(), l.streams.Pace.Value())
	steps *= max(1-ratio(all.Batch, all.Open), 0)
	if l.byStreams() {
		l.Streams.Size.learn(Mean{steps, all.Ended}, within)
	}
	l.Answers.Size.learn(Mean{all.Units, all.Answers}, within)
}

func (l *Learner) countQueued(samples []Sample) {
	slots := l.Answers.slots()
	if l.byStreams() {
		slots = l.Streams.slots()
	}
	l.queued = 0
	for _, sample := range samples {
		if slots > 0 && l.full {
			l.queued += max(sample.Open-sample.Batch-slots, 0)
		}
	}
}
