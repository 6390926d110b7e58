package capacity

import (
	"cmp"
	"math"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

// These were chosen by replay; bench/capacity shows what they come to.
const (
	// With no targetTPOT, tokens may come usualSlowdown times as slowly as from a pod with
	// nothing else to do, and in any case at quickEnough, in seconds.
	usualSlowdown = 2.5
	quickEnough   = 0.01
	// With no targetTTFT, the first may come usualWait seconds later than at that slowdown.
	usualWait = 2.0
	// aimShare is the part of the target that the mean pace may use, so that most requests meet it.
	aimShare = 0.8
	// leastSlowdown is how far a target must be above the unloaded pace, which varies by itself.
	leastSlowdown = 1.25
	// admitSlowdown is how much slower than its aim a pod may get before requests are held for
	// it. It then does most of what it ever could.
	admitSlowdown = 2.0
	// knownShare is how much of the way to its aim a pod must have slowed, for that load to be foreseen.
	knownShare = 0.2
	// fullSlowdown is the slowdown of whole answers at which a pod counts as full.
	fullSlowdown = 2.0
	// answerShare is the part of what such a pod gets done that it is counted on for, as it is slow by then.
	answerShare = 0.8
)

// An Estimate is all that has been learned of a workload's pods.
type Estimate struct {
	// Revision is that of the pods' template or command, and Generation grows when that changes.
	Revision   string
	Generation int
	// Age counts the seconds of traffic that it comes from.
	Age      int
	LoadTime time.Duration

	// Streams is in seconds for a step, and Answers in seconds for a unit of an answer that comes whole.
	Streams, Answers Curve
	// Streamed is the share of the pods' time that streams take, beside whole answers that are no batch work.
	Streamed Mean
	// FirstToken is the seconds until a stream begins, with no queue.
	FirstToken    Mean
	TokensPerStep Mean
	// Spare is how many requests a pod has lately taken beyond its usual limit, with no sign of being full.
	Spare float64
	// Room is the requests that a pod has when it refuses another. It has no weight until one has.
	Room Mean
	// Checking is set while the pods are sent less than usual, to see whether that makes them quicker.
	Checking bool
}

// Best returns the better of two estimates for pods of a revision, the first if they are equal, or a
// new one if both are of another. An empty revision, as of a workload that has no pods, is any.
//
// It supersedes any that it sets aside for its revision, so that it takes that one's place on every shelf.
func Best(revision string, a, b Estimate) Estimate {
	aFits := revision == "" || a.Revision == revision
	bFits := revision == "" || b.Revision == revision
	switch {
	case aFits && bFits && b.Supersedes(a):
		return b
	case aFits && bFits:
		return a
	case aFits:
		return a.after(b)
	case bFits:
		return b.after(a)
	}
	return Estimate{Revision: revision}.after(a).after(b)
}

// Of returns the estimate if it is for pods of a revision, and otherwise a new one.
func (e Estimate) Of(revision string) Estimate { return Best(revision, e, Estimate{}) }

func (e Estimate) after(other Estimate) Estimate {
	e.Generation = max(e.Generation, other.Generation+1)
	return e
}

// Supersedes reports whether an estimate is of later pods than another, or knows more of the same.
func (e Estimate) Supersedes(other Estimate) bool {
	return cmp.Or(cmp.Compare(e.Generation, other.Generation), cmp.Compare(e.Age, other.Age)) > 0
}

// A Curve is how a pod slows under load: a line through two points, up to a wall.
type Curve struct {
	// Light is at the least load that it has had, and Busy at a recent one that slowed it.
	// Only streams have the latter.
	Light, Busy Point
	// Slots is the requests that it runs while further ones wait. It has no weight until any have.
	Slots Mean
	// Size is the steps or units of an interactive request.
	Size Mean
}

// A Point is a number of requests on a pod, and the pace that they had.
type Point struct{ Load, Pace Mean }

func (p *Point) add(load, seconds, steps float64) {
	p.Load.add(load*steps, steps)
	p.Pace.add(seconds, steps)
}

func (p *Point) fade(keep float64) {
	p.Load.fade(keep)
	p.Pace.fade(keep)
}

// A Capacity is what one replica is taken to handle. Its numbers are zero until a pod has shown a limit.
type Capacity struct {
	// RPS is the rate that it keeps up with, and AtOnce the requests that it then runs.
	RPS, AtOnce float64
	// Unhindered is the most that it runs at once by every sign, whether of streams or of whole answers.
	Unhindered float64
	// Limit is the most requests that it is sent at a time.
	Limit int
	// Refuses is set if it would not queue any beyond that.
	Refuses bool
	// Usable is the share of RPS to count on.
	Usable float64
	// Wait is how long a request may wait for room, and still begin in time.
	Wait time.Duration

	// TTFT and TPOT are those of a pod with little to do.
	TTFT, TPOT time.Duration
	// TargetTTFT and TargetTPOT are those in force.
	TargetTTFT, TargetTPOT time.Duration
	// UnmetTTFT and UnmetTPOT are set for a stated one that even such a pod misses. The default then applies.
	UnmetTTFT, UnmetTPOT bool
}

// Known reports whether a pod has shown a limit.
func (c Capacity) Known() bool { return c.RPS > 0 }

// byStreams reports whether there are enough streams to go by. They tell much more, and sooner.
func (e *Estimate) byStreams() bool {
	const enough = 0.1
	return e.Streamed.Value() >= enough && e.Streams.Light.Pace.Weight > 0
}

// Capacity returns what the estimate comes to under a model's targets.
func (e *Estimate) Capacity(s *model.Settings) Capacity {
	c := Capacity{
		TTFT: duration(e.FirstToken.Value()),
		TPOT: duration(e.Streams.Light.Pace.Value() / e.tokensPerStep()),
	}
	c.Refuses = e.room() > 0
	c.Wait, c.UnmetTTFT = e.wait(s)
	c.TargetTTFT = c.TTFT + c.Wait
	aim, unmet := e.aim(s)
	c.UnmetTPOT = unmet
	c.TargetTPOT = duration(aim / aimShare / e.tokensPerStep())

	var atOnce, seconds, limit float64
	if e.byStreams() {
		atOnce, seconds, limit = e.ofStreams(s)
		c.Usable = 1
	} else {
		atOnce, seconds, limit = e.ofAnswers(s)
		c.Usable = answerShare
	}
	// A pod that is bound by its pace does not have further requests wait, but slows them all.
	if paceBound := e.byStreams() && atOnce != leastSet(e.Streams.slots(), e.room()); paceBound {
		c.Wait = 0
	}
	if limit = leastSet(limit, e.room()); limit > 0 {
		c.Limit = int(math.Round(limit + e.Spare))
	}
	if e.Checking && atOnce > 0 {
		c.Limit = int(atOnce)
	}
	if atOnce > 0 && seconds > 0 {
		c.AtOnce = atOnce
		c.RPS = atOnce / seconds
	}
	c.Unhindered = leastSet(atOnce, leastSet(e.Streams.slots(), answerShare*e.Answers.slots()))
	return c
}

// ofStreams returns the requests that a pod should run, the seconds that each then takes, and the most to send it.
func (e *Estimate) ofStreams(s *model.Settings) (atOnce, seconds, limit float64) {
	aim, _ := e.aim(s)
	line := e.Streams.line(aim)
	atOnce = line.loadAt(aim)
	limit = line.loadAt(aim * admitSlowdown)
	if limit > 0 {
		limit++ // So that the next prompt is there when a request ends.
	}
	if slots := e.Streams.slots(); slots > 0 {
		atOnce = leastSet(atOnce, slots)
		limit = leastSet(limit, 1.1*slots+1)
	}
	atOnce = e.bounded(atOnce, s)
	seconds = e.FirstToken.Value() + e.Streams.Size.Value()*line.paceAt(atOnce)
	return atOnce, seconds, limit
}

// ofAnswers is ofStreams for answers that come whole. A pod's queue cannot be told
// from its work then, so it is sent enough to show that it is full.
func (e *Estimate) ofAnswers(s *model.Settings) (atOnce, seconds, limit float64) {
	slots := e.Answers.slots()
	if slots > 0 {
		limit = fullSlowdown*slots + 1
	}
	atOnce = e.bounded(slots, s)
	return atOnce, e.Answers.Size.Value() * e.Answers.Light.Pace.Value(), limit
}

// bounded applies what the pods accept, and maxConcurrency.
func (e *Estimate) bounded(atOnce float64, s *model.Settings) float64 {
	return leastSet(leastSet(atOnce, e.room()), float64(s.MaxConcurrency))
}

func (e *Estimate) room() float64 { return atLeastOne(e.Room) }

func (c *Curve) slots() float64 { return atLeastOne(c.Slots) }

// atLeastOne returns a number of requests, or zero if that is unknown.
func atLeastOne(requests Mean) float64 {
	if requests.Weight == 0 {
		return 0
	}
	return max(requests.Value(), 1)
}

func (e *Estimate) tokensPerStep() float64 { return cmp.Or(e.TokensPerStep.Value(), 1) }

// aim returns the mean seconds that a step should take, and whether targetTPOT had to be set aside.
func (e *Estimate) aim(s *model.Settings) (seconds float64, unmet bool) {
	light := e.Streams.Light
	least := leastSlowdown * light.Pace.Value()
	target := s.TargetTPOT.Seconds() * e.tokensPerStep()
	unmet = target > 0 && target < least && light.unloaded()
	if target == 0 || unmet {
		return aimShare * max(usualSlowdown*light.Pace.Value(), quickEnough), unmet
	}
	if light.unloaded() {
		return max(aimShare*target, least), false
	}
	return aimShare * target, false
}

// unloaded reports whether fewer requests could be no quicker.
func (p Point) unloaded() bool { return p.Load.Value() < 2 }

// wait returns what targetTTFT leaves for a wait, and whether it had to be set aside.
func (e *Estimate) wait(s *model.Settings) (_ time.Duration, unmet bool) {
	unloaded := e.FirstToken.Value()
	target := s.TargetTTFT.Seconds()
	unmet = target > 0 && target <= unloaded
	if target == 0 || unmet {
		target = usualWait + usualSlowdown*unloaded
	}
	return duration(target - unloaded), unmet
}

// A line gives the pace for a load. One with no slope says only what the pace has been.
type line struct{ load, pace, slope float64 }

func (c *Curve) line(aim float64) line {
	l := line{load: c.Light.Load.Value(), pace: c.Light.Pace.Value()}
	if l.pace*leastSlowdown > aim && !c.Light.unloaded() {
		l = line{} // It has never been seen to be quick. Its pace grows no faster than its load.
	}
	busy := c.Busy.Pace.Value()
	slowing := busy - l.pace
	if slowing <= knownShare*(aim-l.pace) { // So little may be chance.
		return line{pace: max(busy, l.pace)}
	}
	const leastSpan = 0.5
	l.slope = slowing / max(c.Busy.Load.Value()-l.load, leastSpan)
	return l
}

// loadAt returns zero if that is unknown.
func (l line) loadAt(pace float64) float64 {
	if l.slope <= 0 {
		return 0
	}
	return max(l.load+(pace-l.pace)/l.slope, 1)
}

func (l line) paceAt(load float64) float64 { return l.pace + l.slope*max(load-l.load, 0) }

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }
