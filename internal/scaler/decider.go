package scaler

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rouse-scaler/rouse/internal/arbiter"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/fleet"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/policy"
	"github.com/rouse-scaler/rouse/internal/report"
	"github.com/rouse-scaler/rouse/internal/scrape"
)

// A Decider applies the policy to all that this process knows. KEDA, the
// metrics and the status all get their numbers from it.
type Decider struct {
	Catalog *catalog.Catalog
	Local   *fleet.Fleet // Nil in a scaler of its own.
	Ledger  *report.Ledger
	Warmup  *report.Warmup // Nil if no reports are expected.
	Scraper *scrape.Scraper
	Edges   *Edges
	Arbiter *arbiter.Arbiter // Nil if there can be no pools.

	mu    sync.Mutex
	peaks map[model.Key]*policy.Peak // Of the rate, for models with variants.
}

// Demand returns the demand of all activators for a live object's model. That
// of a role is its leader's.
func (d *Decider) Demand(o *catalog.Object, now time.Time) policy.Demand {
	o = o.Root().Primary()
	demand := d.Ledger.Demand(o, now)
	if d.Local != nil {
		demand = demand.Plus(d.Local.Demand(o, now))
	}
	return demand
}

// Decide returns the replicas of a live object, given its Demand.
func (d *Decider) Decide(o *catalog.Object, demand policy.Demand, now time.Time) policy.Decision {
	wish := d.Wish(o, demand, now)
	if o.Gang != nil {
		return d.Arbiter.Grant(o, wish)
	}
	return wish
}

// Wish is Decide before any pool has had its say.
func (d *Decider) Wish(o *catalog.Object, demand policy.Demand, now time.Time) policy.Decision {
	switch {
	case o.Leader != nil:
		return policy.Follow(&o.Settings, d.Wish(o.Leader, demand, now), d.observe(o, now), now)
	case len(o.Variants) > 1:
		return d.share(o.Primary(), demand, now)[slices.Index(o.Variants, o)]
	}
	return policy.Decide(&o.Settings, demand, d.observe(o, now), now)
}

func (d *Decider) observe(o *catalog.Object, now time.Time) policy.Observed {
	seen := policy.Observed{Inherited: o.Inherited}
	seen.Metric, _ = d.Scraper.Reading(o) // The status shows the error.
	if d.Local == nil && !d.Ledger.Heard() {
		// With no word from any activator, what was found is still all we know.
		seen.Inherited.At = now
	}
	return seen
}

func (d *Decider) share(primary *catalog.Object, demand policy.Demand, now time.Time) []policy.Decision {
	var found policy.Observed // The model was found running if any variant was.
	variants := make([]policy.Variant, len(primary.Variants))
	for i, o := range primary.Variants {
		census := o.Workload().Census
		v := policy.Variant{
			Settings: &o.Settings, Observed: d.observe(o, now), Ready: census.Ready,
			Stuck: census.Unschedulable > 0 || o.Unwakeable != nil || o.Invalid != nil, Room: census.Running - census.Unschedulable,
		}
		if o.Gang != nil {
			if seat := d.Arbiter.Seat(o.Gang); seat.Denied {
				v.Stuck, v.Room = true, seat.Replicas[o.Ref.Name]
			}
		}
		if inherited := v.Observed.Inherited; inherited.Replicas > 0 && inherited.At.After(found.Inherited.At) {
			found.Inherited = inherited
		}
		variants[i] = v
	}
	whole := policy.Decide(&primary.Settings, demand, found, now)
	d.mu.Lock()
	rate := max(whole.Reason.Rate, d.peaks[primary.Key()].Value())
	d.mu.Unlock()
	return policy.Share(whole, rate, variants, now)
}

// Run follows the rate of the models that have variants, until ctx ends.
func (d *Decider) Run(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case now := <-ticker.C:
			d.trackPeaks(now)
		}
	}
}

func (d *Decider) trackPeaks(now time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	peaks := map[model.Key]*policy.Peak{}
	for o := range d.Catalog.Table().Models() {
		if len(o.Variants) == 1 {
			continue
		}
		demand, peak, s := d.Demand(o, now), d.peaks[o.Key()], &o.Settings
		if demand.Arrivals == 0 && demand.Held == 0 && peak.Value() == 0 {
			continue
		} else if peak == nil {
			peak = &policy.Peak{}
		}
		peak.Add(float64(demand.Arrivals)/s.Window.Seconds(), now, s.Window)
		peaks[o.Key()] = peak
		d.Edges.Notify(o.Key()) // The mix may now call for a variant that sleeps.
	}
	d.peaks = peaks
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
