package scaler

import (
	"context"
	"time"

	"github.com/rouse-scaler/rouse/internal/activator"
	"github.com/rouse-scaler/rouse/internal/autoscale"
	"github.com/rouse-scaler/rouse/internal/autoscale/policy"
	"github.com/rouse-scaler/rouse/internal/autoscale/scrape"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/report"
)

// A Decider is a sizer fed with all that this process knows. KEDA, the metrics
// and the status all get their numbers from it.
type Decider struct {
	autoscale.Sizer // Its Source is the Decider itself.

	Catalog *catalog.Catalog
	Local   *activator.Activator // Nil in a scaler of its own.
	Ledger  *report.Ledger
	Warmup  *report.Warmup // Nil if no reports are expected.
	Scraper *scrape.Scraper
	Edges   *Edges
	Arbiter *autoscale.Arbiter // Nil if there can be no pools.
}

// ModelDemand implements autoscale.Source.
func (d *Decider) ModelDemand(o *catalog.Workload, now time.Time) model.Demand {
	demand := d.Ledger.Demand(o, now)
	if d.Local != nil {
		demand = demand.Plus(d.Local.Demand(o, now))
	}
	return demand
}

// Observe implements autoscale.Source.
func (d *Decider) Observe(o *catalog.Workload, now time.Time) policy.Observed {
	seen := policy.Observed{Initial: o.Initial}
	seen.Metric, _ = d.Scraper.Reading(o) // The status shows the error.
	if d.Local == nil && !d.Ledger.Heard() {
		// With no word from any activator, what was found is still all we know.
		seen.Initial.At = now
	}
	return seen
}

// Run keeps the models' trends until ctx ends.
func (d *Decider) Run(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		for o := range d.Catalog.Table().Models() {
			now := time.Now()
			if o.Leader == nil && d.Track(o, d.Demand(o, now), now) && len(o.Variants) > 1 {
				d.Edges.Notify(o.Key()) // The mix may now call for a variant that sleeps.
			}
		}
	}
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
