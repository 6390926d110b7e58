package dispatch

import (
	"slices"
	"time"
)

// A pod that fails at once always has the fewest open requests, and would get
// nearly all of them. So a pod that keeps failing is given rests, in which it
// gets none. After each it gets one request, and a success ends the matter.
//
// A client's bad requests also end in 5xx on some servers. They fail on every
// pod, so a failure counts against a pod only while the others do better.
const (
	// restAfter failures in a row, a pod takes its first rest. Each further one
	// is twice as long. From ejectAfter on, the pod is reported as ejected.
	restAfter, ejectAfter = 3, 5
	firstRest             = 250 * time.Millisecond
	longestRest           = 30 * time.Second
)

// A record is how a pod's recent requests have ended.
type record struct {
	failures   int // In a row.
	restsUntil time.Time
	// These are readings of the gate's sequence: when the pod was last given a
	// request, when one last failed, and when the failures in a row began.
	tried, failed, began uint64
}

func (r *record) suspect() bool { return r.failures >= restAfter }

func (r *record) rest(now time.Time) {
	if r.suspect() {
		r.restsUntil = now.Add(min(firstRest<<min(r.failures-restAfter, 10), longestRest))
	}
}

// hasSoundPod reports whether some pod can take a suspect one's requests. If
// none can, no pod rests: so the last pod is never taken out.
func (g *Gate) hasSoundPod() bool {
	return slices.ContainsFunc(g.pods, func(p *pod) bool { return p.usable() && !p.suspect() })
}

// others reports whether a usable pod other than p passes a test.
func (g *Gate) others(p *pod, test func(*pod) bool) bool {
	return slices.ContainsFunc(g.pods, func(q *pod) bool { return q != p && q.usable() && test(q) })
}

// awaitsComparison reports whether p is suspect, and no other pod has had a
// request since it failed. Under light traffic, p's rests alone would not send
// a request elsewhere.
func (g *Gate) awaitsComparison(p *pod) bool {
	return p.suspect() && !g.others(p, func(q *pod) bool { return q.tried > p.failed })
}

// countFailure records the failure of a request that p was given at tried.
func (g *Gate) countFailure(p *pod, tried uint64, now time.Time) {
	since := p.began
	if p.failures >= ejectAfter {
		since = p.failed // Its rests are now long enough for any pod to have a stray failure.
	}
	switch {
	case p.failures > 0 && tried < p.failed:
		// Requests that were open together count as one.
	case p.failures > 0 && g.others(p, func(q *pod) bool { return q.failed < since && q.tried > p.failed }):
		p.failures++
	case p.failures > 0 && g.others(p, func(q *pod) bool { return q.failed < since }):
		// That pod has yet to be tried, which a first rest will see to.
		p.failures = max(p.failures, min(p.failures+1, restAfter))
	case p.failures < ejectAfter: // This is its first, or all the others fail too.
		// It keeps its turn. Otherwise, a client whose every second request is
		// bad would send all of those to the same one of two pods.
		p.failures, p.began, p.turn = 1, g.sequence+1, 0
	}
	g.sequence++
	p.failed = g.sequence
	p.rest(now)
}

// Ejected returns the addresses of the pods that are left out for failing.
func (g *Gate) Ejected() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	var addrs []string
	for _, p := range g.pods {
		if g.ejected(p) {
			addrs = append(addrs, p.Addr)
		}
	}
	return addrs
}

func (g *Gate) ejected(p *pod) bool { return p.failures >= ejectAfter && p.usable() && g.hasSoundPod() }

// settleAfterRest has the queue looked at again when the next rest ends.
func (g *Gate) settleAfterRest(now time.Time) {
	if g.restEnds != nil {
		g.restEnds.Stop()
	}
	var next time.Time
	for _, p := range g.pods {
		if p.restsUntil.After(now) && (next.IsZero() || p.restsUntil.Before(next)) {
			next = p.restsUntil
		}
	}
	if !next.IsZero() && g.queue.Len() > 0 {
		g.restEnds = time.AfterFunc(next.Sub(now), func() {
			g.mu.Lock()
			defer g.mu.Unlock()
			g.settle()
		})
	}
}
