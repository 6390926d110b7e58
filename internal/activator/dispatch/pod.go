package dispatch

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/rouse-scaler/rouse/internal/activator/probe"
	"github.com/rouse-scaler/rouse/internal/catalog"
)

// How often a pod is checked while requests wait for one, and otherwise.
const (
	urgentInterval = 100 * time.Millisecond
	calmInterval   = time.Second
)

// A pod is the gate's view of one address. The gate's mutex guards it.
type pod struct {
	catalog.Pod
	Group
	record
	listed  bool // The catalog still has it.
	leaving bool // Its variant is giving up its room in a pool.
	passed  bool // Its last check was good, and no dial has failed since.
	loading bool // It answered its last check, but not well.
	open    int
	turn    float64 // Grows with each request, and less so the more capacity it has.

	interval time.Duration // Between checks.
	cancel   func()        // Ends the checks; nil if none are running.
	nudge    chan struct{} // Cuts a pause between checks short.
}

func (p *pod) usable() bool { return p.listed && p.passed && !p.leaving }

func (p *pod) target() Target { return Target{p.Pod, p.Settings} }

func (p *pod) capacity() float64 { return cmp.Or(p.Settings.CapacityRPS, 1) * float64(p.Size()) }

// before prefers the pod that is less loaded for its capacity. Equals take
// turns, in proportion to their capacity.
func (p *pod) before(other *pod) bool {
	return cmp.Or(cmp.Compare(float64(p.open)*other.capacity(), float64(other.open)*p.capacity()), cmp.Compare(p.turn, other.turn)) < 0
}

func (p *pod) stopChecking() {
	if p.cancel != nil {
		p.cancel()
		p.cancel = nil
	}
}

// schedule starts, stops or paces the checks of p. starved means that requests
// are held and no pod is ready.
func (g *Gate) schedule(p *pod, starved bool) {
	needed := !p.passed || p.Workload.Static
	if !p.Ready {
		// Ahead of the kubelet, Rouse's check is the only one there is.
		needed = p.passed || starved && p.Settings.EarlyRelease
	}
	if !p.listed || !needed {
		p.stopChecking()
		return
	}

	was := p.interval
	p.interval = calmInterval
	if !p.passed && g.queue.Len() > 0 {
		p.interval = urgentInterval
	}
	switch {
	case p.cancel == nil:
		ctx, cancel := context.WithCancel(context.Background())
		p.cancel = cancel
		g.checks.Go(func() { g.keepChecking(ctx, p) })
	case p.interval < was:
		select {
		case p.nudge <- struct{}{}:
		default:
		}
	}
}

func (g *Gate) keepChecking(ctx context.Context, p *pod) {
	for {
		g.mu.Lock()
		addr, path := p.Addr, p.Settings.ReadinessPath
		g.mu.Unlock()

		status := g.hooks.Check(ctx, addr, path)

		g.mu.Lock()
		if ctx.Err() == nil {
			before, passes := p.passed, probe.Passes(status, p.Settings)
			p.passed = passes && (p.Ready || status < http.StatusMultipleChoices)
			p.loading = status > 0 && !passes
			if p.passed && !before {
				g.hooks.Passed(p.target())
			}
			g.settle()
		}
		interval := p.interval
		g.mu.Unlock()

		select {
		case <-ctx.Done():
			return
		case <-p.nudge:
		case <-time.After(interval):
		}
	}
}
