package dispatch

import "time"

// This file is outlier detection. A pod that fails at once always has the fewest
// open requests, and would get nearly all of them. So a pod that keeps failing
// backs off: it gets no request for a while, then one. A success ends that.
//
// A client's bad requests also end in 5xx on some servers. They fail on every
// pod, so a failure counts against a pod only while the others do better.
const (
	// A pod backs off after suspectAfter failures in a row, and twice as long
	// after each further one. From ejectAfter on, it is reported as ejected.
	suspectAfter, ejectAfter = 3, 5
	mostUnproven             = 7 // Failures that count without a comparison.
	firstBackOff             = 250 * time.Millisecond
	longestBackOff           = 30 * time.Second
)

// health is how a pod's recent requests have ended.
type health struct {
	failures     int // In a row.
	backOffUntil time.Time
	// These are readings of the dispatcher's sequence: when the pod was last given
	// a request, when one last failed, and when the failures in a row began.
	tried, failed, began uint64
}

func (h *health) suspect() bool { return h.failures >= suspectAfter }

func (h *health) backOff(now time.Time) {
	if h.suspect() {
		h.backOffUntil = now.Add(min(firstBackOff<<min(h.failures-suspectAfter, 10), longestBackOff))
	}
}

// replaceable reports whether a pod that is not suspect can take p's requests.
// If none can, p does not back off, so the last pod is never taken out.
func (ps pods) replaceable(p *Pod) bool {
	return ps.other(p, func(q *Pod) bool { return !q.suspect() })
}

func (d *Dispatcher[T]) backsOff(p *Pod, now time.Time) bool {
	return p.suspect() && now.Before(p.backOffUntil) && d.pods.replaceable(p)
}

// eligiblePods returns the pods of a side that may take a request now. The side "" is all of them.
func (d *Dispatcher[T]) eligiblePods(side string, r *Request, at occasion) []*Pod {
	d.eligible = d.eligible[:0]
	var lastResort *Pod
	for _, p := range d.pods {
		switch {
		case side != "" && p.Variant != side:
		case p.state != Serving || !d.hasRoom(p, r, at) || d.backsOff(p, at.now):
		case !p.suspect() || !d.pods.replaceable(p):
			d.eligible = append(d.eligible, p)
		case d.pods.other(p, func(q *Pod) bool { return q.tried > p.failed }):
			d.eligible = append(d.eligible, p)
		default:
			// No other pod has had a request since p failed. Under light traffic,
			// backing off alone would never send one elsewhere.
			lastResort = p
		}
	}
	if len(d.eligible) == 0 && lastResort != nil {
		d.eligible = append(d.eligible, lastResort)
	}
	return d.eligible
}

func (d *Dispatcher[T]) countFailure(s Slot, now time.Time) {
	p := s.Pod
	since := p.began
	if p.failures >= ejectAfter {
		since = p.failed // Compare only since its last failure: over a long back-off, any pod may fail once.
	}
	// A pod that is full cannot be tried, so the requests may be at fault. That
	// justifies a few seconds, and only while p would otherwise empty the queue.
	emptiesQueue := d.Len() > d.capped && p.failures < mostUnproven
	full := func(q *Pod) bool { return !d.hasRoom(q, &Request{Batch: d.batchIsNext()}, occasion{now: now}) }
	doesBetter := func(q *Pod) bool { return q.failed < since && (q.tried > p.failed || emptiesQueue && full(q)) }
	switch {
	case p.failures > 0 && s.sequence < p.failed:
		// Requests that were open together count as one.
	case p.failures > 0 && d.pods.other(p, doesBetter):
		p.failures++
	case p.failures > 0 && d.pods.other(p, func(q *Pod) bool { return q.failed < since }):
		// That pod has yet to be tried. The first back-off will send it a request.
		p.failures = max(p.failures, min(p.failures+1, suspectAfter))
	case p.failures < ejectAfter: // This is its first, or all the others fail too.
		// It keeps its turn. Otherwise, a client whose every second request is
		// bad would send all of those to the same one of two pods.
		p.failures, p.began, p.turn = 1, d.sequence+1, 0
	}
	d.sequence++
	p.failed = d.sequence
	p.backOff(now)
}

// Ejected reports whether a pod is left out for failing.
func (d *Dispatcher[T]) Ejected(p *Pod) bool {
	return p.failures >= ejectAfter && p.state == Serving && d.pods.replaceable(p)
}

// Healthiest returns the pod for a call that is no work and needs no slot, or nil.
func (d *Dispatcher[T]) Healthiest() (best *Pod) {
	for _, p := range d.pods {
		if p.state == Serving && !d.notice.Draining && (best == nil || p.failures < best.failures) {
			best = p
		}
	}
	return best
}
