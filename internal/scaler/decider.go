package scaler

import (
	"context"
	"time"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/fleet"
	"github.com/rouse-scaler/rouse/internal/policy"
	"github.com/rouse-scaler/rouse/internal/report"
)

// A Decider applies the policy to all the demand that this process knows of.
// KEDA, the metrics and the status all get their numbers from it.
type Decider struct {
	Local  *fleet.Fleet // Nil in a scaler of its own.
	Ledger *report.Ledger
	Warmup *report.Warmup // Nil if no reports are expected.
}

// Decide returns a live model's demand and the replicas that it calls for.
func (d *Decider) Decide(o *catalog.Object, now time.Time) (policy.Demand, policy.Decision) {
	demand, inherited := d.Ledger.Demand(o, now), o.Inherited
	if d.Local != nil {
		demand = demand.Plus(d.Local.Demand(o, now))
	} else if !d.Ledger.Heard() {
		// With no word from any activator, what was found is still all we know.
		inherited.At = now
	}
	return demand, policy.Decide(&o.Settings, demand, inherited, now)
}

// Settled reports whether every live activator has had time to report.
func (d *Decider) Settled() bool { return d.Warmup == nil || d.Warmup.Remaining() == 0 }

// Settle waits until Settled, which takes a few seconds at most. To answer
// sooner could shrink a busy model. To fail would engage KEDA's fallback,
// which wakes the sleeping ones.
func (d *Decider) Settle(ctx context.Context) error {
	for !d.Settled() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(d.Warmup.Remaining()):
		}
	}
	return nil
}
