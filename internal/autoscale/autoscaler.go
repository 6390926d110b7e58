// Package autoscale turns demand into decisions on each workload's replicas, and
// hands them to actuators. The arithmetic is in policy, and the sharing of GPUs
// in pool. Outside Run it reads no clock, so the replay uses it too.
package autoscale

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/rouse-scaler/rouse/internal/autoscale/policy"
	"github.com/rouse-scaler/rouse/internal/autoscale/pool"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// A DemandSource knows the demand of all activators.
type DemandSource interface {
	Demand(m *catalog.Model, now time.Time) model.Demand
	// Known reports whether any activator has been heard from, and Settled
	// whether all of them have had time to be.
	Known() bool
	Settled() bool
}

// Config configures an Autoscaler.
type Config struct {
	Catalog *catalog.Catalog
	Demand  DemandSource
	// Changes has the models that need a decision at once. The autoscaler adds to it too.
	Changes *model.Changes
	// PodMetric returns the reading of a workload that has one.
	PodMetric func(*catalog.Workload) (policy.Reading, error)
	// Servers says whether a workload's servers are parked. It may be nil if none has park.
	Servers func(*catalog.Workload) pool.ServerState
	// Store keeps the pools' decision.
	Store Store
	Log   *zap.Logger
}

// A Decision is the replicas that a workload should have, and the demand that led to it.
type Decision struct {
	policy.Decision
	Workload *catalog.Workload
	Demand   model.Demand
}

// An Actuator carries out decisions. It gets a workload's at once when that may
// have changed, and each second while the workload has replicas or needs some.
// Apply must not block. Until the DemandSource is Settled a decision may be too
// low, so an actuator must not lower a workload before then.
type Actuator interface {
	Apply(ctx context.Context, d Decision)
}

// A Sweep is one second's decisions. Those of dormant workloads are left out.
type Sweep struct {
	At        time.Time
	Table     *catalog.Table
	Decisions map[*catalog.Workload]Decision
}

// Outputs are where a running autoscaler sends its results. None may wait for I/O.
type Outputs struct {
	Actuators []Actuator
	// OnSweep must not keep the sweep's map.
	OnSweep func(Sweep)
	// OnNotices is told what the activators must know of pools and drains.
	OnNotices func(map[model.Key]model.Notice)
}

// An Autoscaler may be asked for decisions from any goroutine.
type Autoscaler struct {
	Pools *Pools

	config     Config
	popularity map[model.Ref]*popularity // Belongs to the caller of Allocate.

	mu     sync.Mutex
	trends map[model.Key]*trend
	drains map[model.Ref]drain
}

// New returns an autoscaler that acts on nothing until Run.
func New(cfg Config) *Autoscaler {
	return &Autoscaler{
		Pools: newPools(cfg), config: cfg,
		popularity: map[model.Ref]*popularity{}, trends: map[model.Key]*trend{}, drains: map[model.Ref]drain{},
	}
}

// Decide returns the decision for a live workload, from the demand of this moment.
func (a *Autoscaler) Decide(w *catalog.Workload, now time.Time) Decision {
	return a.DecideFor(w, a.config.Demand.Demand(w.SizedBy, now), now)
}

// DecideFor is Decide for a caller that has the demand of w.SizedBy.
func (a *Autoscaler) DecideFor(w *catalog.Workload, demand model.Demand, now time.Time) Decision {
	return Decision{a.Pools.Grant(w, a.Desired(w, demand, now)), w, demand}
}

// Run decides until ctx ends: for a model that changes at once, and for all each second.
func (a *Autoscaler) Run(ctx context.Context, out Outputs) {
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { a.config.Store.Run(ctx, a.Pools.Adopt, a.Pools.poke) })
	wg.Go(func() { a.runPools(ctx, out.OnNotices) }) // It waits for the store, so it has its own goroutine.

	apply := func(d Decision) {
		for _, actuator := range out.Actuators {
			actuator.Apply(ctx, d)
		}
	}
	sweep := Sweep{Decisions: map[*catalog.Workload]Decision{}}
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-a.config.Changes.Ready():
			for _, key := range a.config.Changes.Take() {
				a.react(key, apply)
			}
		case <-ticker.C:
			a.sweep(&sweep, apply)
			out.OnSweep(sweep)
		}
	}
}

func (a *Autoscaler) react(key model.Key, apply func(Decision)) {
	m, now := a.config.Catalog.Table().Model(key), time.Now()
	if m == nil {
		return
	}
	if m.Pooled() {
		a.Pools.poke()
	}
	demand := a.config.Demand.Demand(m, now)
	for _, w := range m.Scaled {
		apply(a.DecideFor(w, demand, now))
	}
}

// sweep sums each model's demand once, for its trend, the actuators and the page's history.
func (a *Autoscaler) sweep(s *Sweep, apply func(Decision)) {
	s.At, s.Table = time.Now(), a.config.Catalog.Table()
	clear(s.Decisions)
	for m := range s.Table.Models() {
		if m.IsRole() {
			continue
		}
		demand := a.config.Demand.Demand(m, s.At)
		a.Track(m, demand, s.At)
		for _, w := range m.Scaled {
			replicas := w.Status().Replicas
			// Most of a large catalog has no pod, no request and no other claim to one.
			if replicas == 0 && demand.LastActive.IsZero() && w.Settings.MinReplicas == 0 && w.Initial.Replicas == 0 && w.Group == nil && !w.Orders.MayWake(s.At) {
				continue
			}
			d := a.DecideFor(w, demand, s.At)
			if s.Decisions[w] = d; d.Replicas+replicas > 0 {
				apply(d)
			}
		}
	}
}

// TableChanged is for catalog.Observer. The next sweep sees the new table.
func (*Autoscaler) TableChanged(*catalog.Table) {}

// StatusChanged reacts to pods that may shift demand to another variant, free room
// in a pool, be the next step of a scale-down, or show that a command has failed.
func (a *Autoscaler) StatusChanged(w *catalog.Workload) {
	if w.Settings.NeedsPodCounts() || w.Group != nil || w.Scale.Down.Some != model.NoRemoval || w.Command != nil {
		a.config.Changes.Add(w.SizedBy.Key)
	}
}
