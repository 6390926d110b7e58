package report

import (
	"context"
	"sync"
	"time"
)

// A Warmup knows when a ledger may be missing reports: until every activator
// has had time to reach a new process, and again after the process was frozen.
type Warmup struct {
	mu    sync.Mutex
	alive time.Time // When the process was last seen to run.
	until time.Time
}

// Run keeps watch for freezes until ctx ends.
func (w *Warmup) Run(ctx context.Context) {
	ticker := time.NewTicker(interval / 4)
	defer ticker.Stop()
	for {
		w.Remaining()
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// Remaining returns how long the ledger should not yet be trusted.
func (w *Warmup) Remaining() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	if now.Sub(w.alive) > interval {
		w.until = now.Add(silence)
	}
	w.alive = now
	return max(w.until.Sub(now), 0)
}
