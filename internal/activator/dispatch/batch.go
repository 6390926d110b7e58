package dispatch

import (
	"slices"
	"time"
)

// This file finds the room that is left for batch work. That is what a pod runs at once, less
// the most that interactive requests have lately taken of it, and less some headroom for more.

const (
	// A peak of interactive requests counts for between one and two of peakPeriod.
	peakPeriod = 15 * time.Second
	// One slot in headroomShare is kept free, and at least one.
	headroomShare = 8
	// trialStep is the time that the scalers need to see that a pod is full, and to say so.
	trialStep = 2 * time.Second
	// announceTime is how long the activators may take to hear of each other's batch work.
	announceTime = 2500 * time.Millisecond
)

// A peak is the most requests that a pod has had of late.
type peak struct {
	period        time.Time
	current, last int
}

// note adds a reading, and returns the peak.
func (p *peak) note(requests int, now time.Time) int {
	switch age := now.Sub(p.period); {
	case age >= 2*peakPeriod:
		*p = peak{period: now}
	case age >= peakPeriod:
		*p = peak{period: p.period.Add(peakPeriod), last: p.current}
	}
	p.current = max(p.current, requests)
	return max(p.current, p.last)
}

// A trial is the batch work that a pod gets while no one knows what it can take. It grows step by step,
// until the pod shows a limit. A step lasts until all its requests have ended, since the slow ones tell the most.
type trial struct {
	further  int // Beyond the first request.
	since    time.Time
	sequence uint64 // The dispatcher's, when the step began.
	ended    int    // Of the requests that were sent after that.
}

// interactivePeak includes the requests of the other activators.
func (d *Dispatcher[T]) interactivePeak(p *Pod, now time.Time) int {
	theirs := d.peers.Pods[p.Addr] - d.peers.BatchPods[p.Addr]
	return p.peak.note(p.open-p.batch+theirs, now)
}

// slots returns the requests that a pod runs with none waiting or slowed, or zero if that is unknown.
func (d *Dispatcher[T]) slots(p *Pod) int {
	return leastSet(p.Settings.MaxConcurrency, p.AtOnce, d.ServerSlots) * p.Size()
}

// hasSpareRoom reports whether a pod may be sent more batch work.
func (d *Dispatcher[T]) hasSpareRoom(p *Pod, now time.Time) bool {
	slots := d.slots(p)
	if slots == 0 {
		return p.batch <= p.trial.further
	}
	wanted := d.interactivePeak(p, now)
	headroom := (slots + headroomShare - 1) / headroomShare
	spare := slots - wanted - headroom
	if wanted == 0 {
		spare = max(spare, 1) // Or a pod with one slot would never do any.
	}
	// Activators split that by their batch work. They round down, so as to leave the headroom.
	mine := max(d.batchInFlight+d.batchHeld, 1)
	part := max(spare*mine/(mine+d.peers.BatchOpen), 1)
	if now.Before(d.batchAnnounced()) {
		part = 1 // The others may be taking the same room.
	}
	return p.batch < part && p.batch+d.peers.BatchPods[p.Addr] < spare
}

// batchAnnounced returns when every activator knows of this one's batch work, or the zero time if that is no matter.
func (d *Dispatcher[T]) batchAnnounced() time.Time {
	if !d.HasPeers || d.batchSince.IsZero() {
		return time.Time{}
	}
	return d.batchSince.Add(announceTime)
}

// extendTrial is for when a pod has served a batch request. It takes small steps while they could slow anyone.
func (d *Dispatcher[T]) extendTrial(s Slot, now time.Time) {
	p := s.Pod
	size := p.trial.further + 1
	if s.sequence > p.trial.sequence {
		p.trial.ended++
	}
	filled := d.batchHeld > 0 && p.batch >= p.trial.further
	shown := p.trial.ended >= size && now.Sub(p.trial.since) >= trialStep
	if d.slots(p) > 0 || !filled || !shown {
		return
	}
	step := (size + 1) / 2
	if d.interactivePeak(p, now) > 0 {
		step = max(size/4, 1)
	}
	p.trial = trial{further: p.trial.further + step, since: now, sequence: d.sequence}
}

// peakEnds returns when held batch work may next find more room on a pod, or the zero time.
func (d *Dispatcher[T]) peakEnds(p *Pod, now time.Time) time.Time {
	if d.batchHeld == 0 || d.interactivePeak(p, now) == 0 {
		return time.Time{}
	}
	return p.peak.period.Add(peakPeriod)
}

// leastSet returns the lowest of some limits, of which zero stands for none.
func leastSet(limits ...int) int {
	limits = slices.DeleteFunc(limits, func(limit int) bool { return limit == 0 })
	if len(limits) == 0 {
		return 0
	}
	return slices.Min(limits)
}
