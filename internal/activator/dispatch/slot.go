package dispatch

import "time"

// A Slot is one request's share of a pod. It must be released once.
type Slot struct {
	Pod *Pod

	tenant   *tenant
	sequence uint64
	began    workMark
	gpuMark  float64
	// side is nil for batch work, and for a pod that had none at the time.
	side      *side
	sideBegan workMark
}

// IsVisit reports whether the slot came from Visit.
func (s Slot) IsVisit() bool { return s.tenant == nil }

func (d *Dispatcher[T]) occupy(p *Pod, r *Request, now time.Time) Slot {
	d.sequence++
	d.count(p, r.Batch, 1, now)
	owner := d.enter(r)
	owner.inFlight++
	d.changed(owner)
	slot := Slot{Pod: p, tenant: owner, sequence: d.sequence, began: d.work.mark(), gpuMark: p.gpu.each}
	if p.side != nil && !r.Batch {
		slot.side = p.side
		slot.sideBegan = p.side.begin(now)
	}
	return slot
}

// count adds requests to a pod, or takes them away.
func (d *Dispatcher[T]) count(p *Pod, batch bool, requests int, now time.Time) {
	d.work.advance(d.InFlight(), now)
	d.advanceGPUClock(p, now)
	d.interactivePeak(p, now)
	d.inFlight += requests
	p.open += requests
	if batch {
		d.batchInFlight += requests
		p.batch += requests
	}
}

// An Outcome is what a request has shown of its pod.
type Outcome int

// The outcomes.
const (
	Inconclusive Outcome = iota // The request was at fault, or its client left.
	Served
	Failed
	Dropped     // It failed, as the pod broke the connection.
	Unreachable // The pod took no connection. It must pass a check again.
	Unmeasured  // It was attached, and says nothing of the pod or of how long requests take.
)

// Release frees a slot, and reports whether the outcome got its pod ejected.
func (d *Dispatcher[T]) Release(s Slot, outcome Outcome, now time.Time) (ejected bool) {
	p := s.Pod
	if s.IsVisit() {
		p.visits--
		d.visits--
	} else {
		ejected = d.vacate(s, outcome, now)
	}
	// A server that is dying may still take connections, and the held requests would be lost on them.
	if outcome == Unreachable || outcome == Dropped && d.Len() > 0 && p.Passed() {
		d.Checked(p, Unchecked)
	}
	if p.state == Removed {
		d.updateStates()
	}
	return ejected
}

func (d *Dispatcher[T]) vacate(s Slot, outcome Outcome, now time.Time) (ejected bool) {
	p := s.Pod
	batch := s.tenant.batch
	d.charge(now)
	s.tenant.inFlight--
	d.changed(s.tenant)
	d.count(p, batch, -1, now)
	if p.open == 0 {
		p.EmptiedAt = now
	}

	switch outcome {
	case Served:
		p.failures, p.backOffUntil = 0, time.Time{}
		p.ServedAt = now
	case Failed, Dropped:
		before := d.Ejected(p)
		d.countFailure(s, now)
		ejected = !before && d.Ejected(p)
	default:
	}
	switch {
	case !batch: // The time of batch work sizes nothing.
		d.work.end(s.began, outcome)
	case outcome == Served:
		d.extendTrial(s, now)
	}
	if s.side != nil {
		s.side.end(s.sideBegan, outcome, now)
	}
	return ejected
}
