// Package autoscale turns demand into decisions on each workload's replicas, and carries
// them out. The arithmetic is in policy, the sharing of GPUs in pool, and a workload's
// phases in lifecycle. A caller that has its own clock, as the replay does, calls Allocate
// and Advance in place of Run.
package autoscale

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/rouse-scaler/rouse/internal/autoscale/decision"
	"github.com/rouse-scaler/rouse/internal/autoscale/lifecycle"
	"github.com/rouse-scaler/rouse/internal/autoscale/policy"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// A DemandSource knows the demand of all activators.
type DemandSource interface {
	Demand(m *catalog.Model, now time.Time) model.Demand
	// Loads returns what a model's pods have to do, and which of them all activators have drained.
	Loads(m *catalog.Model, now time.Time) lifecycle.Loads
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
	// Lessons may be nil, and nothing is then learned.
	Lessons Lessons
	// PodMetric returns the reading of a workload that has one.
	PodMetric func(*catalog.Workload) (policy.Reading, error)
	// Driver is nil if only KEDA changes the replicas. Servers may be nil if no workload has park.
	Driver  Driver
	Servers Servers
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

// A Listener is told of decisions. It gets a workload's at once when that may have
// changed, and each second while the workload has replicas or needs some.
type Listener interface {
	// Decided must not block.
	Decided(d Decision)
}

// A Sweep is one second's decisions. Those of dormant workloads are left out.
type Sweep struct {
	At        time.Time
	Table     *catalog.Table
	Decisions map[*catalog.Workload]Decision
}

// Outputs are where a running autoscaler sends its results. None may wait for I/O.
type Outputs struct {
	Listeners []Listener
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

	runner runner

	mu       sync.Mutex
	trends   map[model.Ref]*trend
	learners map[model.Ref]*learner
}

// New returns an autoscaler that acts on nothing until Run.
func New(cfg Config) *Autoscaler {
	a := &Autoscaler{
		Pools:      newPools(cfg),
		config:     cfg,
		popularity: map[model.Ref]*popularity{},
		trends:     map[model.Ref]*trend{},
		learners:   map[model.Ref]*learner{},
	}
	a.runner.runs = map[model.Ref]*run{}
	a.runner.ctx, a.runner.stop = context.WithCancel(context.Background())
	return a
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
	defer a.runner.close()
	var wg sync.WaitGroup
	defer wg.Wait()
	adopt := func(r decision.Record) { a.Pools.Adopt(r, time.Now()) }
	wg.Go(func() { a.config.Store.Run(ctx, adopt, a.Pools.poke) })
	wg.Go(func() { a.runPools(ctx, out.OnNotices) }) // It waits for the store, so it has its own goroutine.

	apply := func(d Decision) {
		a.carryOut(d)
		for _, listener := range out.Listeners {
			listener.Decided(d)
		}
	}
	sweep := Sweep{Table: a.config.Catalog.Table(), Decisions: map[*catalog.Workload]Decision{}}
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
		case <-sweep.Table.Replaced():
			a.sweep(&sweep, apply, false)
		case <-ticker.C:
			a.sweep(&sweep, apply, true)
			out.OnSweep(sweep)
		}
	}
}

func (a *Autoscaler) react(key model.Key, apply func(Decision)) {
	m := a.config.Catalog.Table().Model(key)
	if m == nil {
		return
	}
	if m.Pooled() {
		a.Pools.poke()
	}
	now := time.Now()
	demand := a.config.Demand.Demand(m, now)
	for _, w := range m.Scaled {
		apply(a.DecideFor(w, demand, now))
	}
}

// sweep decides for every workload. It sums each model's demand once, for that, the page's
// history and, if track is set, the model's trend.
func (a *Autoscaler) sweep(s *Sweep, apply func(Decision), track bool) {
	s.At = time.Now()
	s.Table = a.config.Catalog.Table()
	clear(s.Decisions)
	for m := range s.Table.Models() {
		if m.IsRole() {
			continue
		}
		demand := a.config.Demand.Demand(m, s.At)
		if track {
			a.Track(m, demand, s.At)
		}
		for _, w := range m.Scaled {
			a.sweepOne(s, w, demand, apply)
		}
	}
}

func (a *Autoscaler) sweepOne(s *Sweep, w *catalog.Workload, demand model.Demand, apply func(Decision)) {
	atRest := w.Status().Replicas == 0 && a.atRest(w)
	hasClaim := w.Settings.MinReplicas > 0 || w.Initial.Replicas > 0 || w.Group != nil || w.Orders.MayWake(s.At)
	neverUsed := demand.LastActive.IsZero() && demand.Batch.LastActive.IsZero()
	if atRest && neverUsed && !hasClaim {
		return // As most of a large catalog is.
	}
	d := a.DecideFor(w, demand, s.At)
	s.Decisions[w] = d
	if d.Replicas > 0 || !atRest {
		apply(d)
	}
}

// TableChanged is for catalog.Observer. Run sees the new table once it is in force.
func (*Autoscaler) TableChanged(*catalog.Table) {}

// StatusChanged has a workload's next step taken when its pods have changed.
func (a *Autoscaler) StatusChanged(w *catalog.Workload) { a.config.Changes.Add(w.SizedBy.Key) }

// Prune forgets the models and workloads that have left the catalog, and returns how many they were.
func (a *Autoscaler) Prune(time.Time) int {
	table := a.config.Catalog.Table()
	return a.pruneTrends(table) + a.runner.prune(table)
}
