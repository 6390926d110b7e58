package report

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// A warmup knows when reports may be missing: until every activator has had time
// to reach a new process, and again after the process was frozen.
type warmup struct {
	mu    sync.Mutex
	alive time.Time // When the process was last seen to run.
	until time.Time
}

// remaining returns for how long the reports should not yet be trusted.
func (w *warmup) remaining() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	if now.Sub(w.alive) > interval {
		w.until = now.Add(silence)
	}
	w.alive = now
	return max(w.until.Sub(now), 0)
}

// Run watches for freezes of this process until ctx ends.
func (g *Aggregator) Run(ctx context.Context) {
	if g.ExpectReports {
		wait.NonSlidingUntil(func() { g.warmup.remaining() }, interval/4, ctx.Done())
	}
}

// Settled reports whether every live activator has had time to report.
func (g *Aggregator) Settled() bool { return !g.ExpectReports || g.warmup.remaining() == 0 }

// Settle waits until Settled, which takes a few seconds at most. To answer
// sooner could shrink a busy model. To fail would engage KEDA's fallback,
// which wakes the sleeping ones.
func (g *Aggregator) Settle(ctx context.Context) error {
	for !g.Settled() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(g.warmup.remaining()):
		}
	}
	return nil
}
