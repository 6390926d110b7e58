package dispatch

import (
	"cmp"
	"time"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// A Target is a pod, with the settings of its variant.
type Target struct {
	catalog.Pod
	Settings *model.Settings
}

// A Lease is one request's place on a pod.
type Lease struct {
	Target
	gate     *Gate
	pod      *pod
	since    time.Time
	sequence uint64
}

// An Outcome is what a request has shown of its pod.
type Outcome int

// The outcomes.
const (
	Inconclusive Outcome = iota // The request was at fault, or its client left.
	Served
	Failed
	Unreachable // The pod took no connection. It must pass a check again.
)

// lease returns nil if no pod can take a request now.
func (g *Gate) lease() *Lease {
	now := time.Now()
	p := g.pick(now)
	if p == nil {
		return nil
	}
	g.turn = max(g.turn, p.turn)
	p.turn = g.turn + 1/p.capacity()
	g.count(now)
	g.sequence++
	g.leased++
	p.open++
	p.tried = g.sequence
	p.rest(now)
	return &Lease{Target: p.target(), gate: g, pod: p, since: now, sequence: g.sequence}
}

// pick returns the least loaded pod that has room and is not resting, or nil.
func (g *Gate) pick(now time.Time) *pod {
	var best, lastResort *pod
	for _, p := range g.pods {
		choice := &best
		if p.suspect() && g.hasSoundPod() {
			if now.Before(p.restsUntil) {
				continue
			}
			if g.awaitsComparison(p) {
				choice = &lastResort
			}
		}
		if p.usable() && g.hasRoom(p) && (*choice == nil || p.before(*choice)) {
			*choice = p
		}
	}
	return cmp.Or(best, lastResort)
}

// Release gives the place back, and reports whether the outcome got the pod
// ejected. It must be called once.
func (l *Lease) Release(outcome Outcome) (ejected bool) {
	g, p, now := l.gate, l.pod, time.Now()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.count(now)
	g.leased--
	p.open--
	if outcome == Failed || outcome == Unreachable {
		g.work.Forget(now.Sub(l.since))
	} else {
		g.work.Finish()
	}

	switch outcome {
	case Served:
		p.failures, p.restsUntil = 0, time.Time{}
	case Failed:
		before := g.ejected(p)
		g.countFailure(p, l.sequence, now)
		ejected = !before && g.ejected(p)
	case Unreachable:
		p.passed = false
	case Inconclusive:
	}
	if g.queue.Len() > 0 || !p.usable() || g.paused {
		g.settle()
	}
	return ejected
}

// Any returns a pod for a call that is no work for it, and so needs no room.
func (g *Gate) Any() (_ Target, ok bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	var best *pod
	for _, p := range g.pods {
		if p.usable() && !g.paused && (best == nil || p.failures < best.failures) {
			best = p
		}
	}
	if best == nil {
		return Target{}, false
	}
	return best.target(), true
}
