package autoscale

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/atomic"
	"go.uber.org/zap"

	"github.com/rouse-scaler/rouse/internal/autoscale/policy"
	"github.com/rouse-scaler/rouse/internal/autoscale/pool"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// Edges drive the decisions. These only let minStay and maxWait run out.
const (
	calmInterval   = time.Second
	urgentInterval = 100 * time.Millisecond
)

// Config configures an Arbiter.
type Config struct {
	Catalog *catalog.Catalog
	Store   Store
	// Demand and Wish say what an object would get if room were no matter.
	Demand func(*catalog.Workload, time.Time) model.Demand
	Wish   func(*catalog.Workload, model.Demand, time.Time) policy.Decision
	// Settled reports whether the demand is known.
	Settled func() bool
	// OnChange is told of a model whose standing changed, and OnHolds of what the
	// activators must now know. Neither may block.
	OnChange func(model.Key)
	OnHolds  func(map[model.Key]model.PoolNotice)
	Log      *zap.Logger
}

// An Arbiter may be read from any goroutine.
type Arbiter struct {
	Config
	poked   chan struct{}
	failure atomic.Error // Of the last save.

	mu     sync.Mutex // Held to replace record.
	record atomic.Pointer[Record]

	// These belong to Run.
	popularity map[model.Ref]*popularity
}

// New returns an arbiter that does nothing until Run.
func New(cfg Config) *Arbiter {
	return &Arbiter{Config: cfg, poked: make(chan struct{}, 1), popularity: map[model.Ref]*popularity{}}
}

// Poke has the decision reviewed. It never blocks.
func (a *Arbiter) Poke() {
	select {
	case a.poked <- struct{}{}:
	default:
	}
}

// Run decides, whenever this process leads, until ctx ends.
func (a *Arbiter) Run(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { a.Store.Run(ctx, a.Adopt, a.Poke) })
	for {
		table, interval := a.Catalog.Table(), calmInterval
		if a.Decide(ctx, time.Now()) {
			interval = urgentInterval
		}
		a.OnHolds(a.holds(table))
		select {
		case <-ctx.Done():
			return
		case <-a.poked:
		case <-table.Replaced():
		case <-time.After(interval):
		}
	}
}

// Decide makes one decision, if this process leads, and reports whether any
// model is waiting. It must not be called while Run runs.
func (a *Arbiter) Decide(ctx context.Context, now time.Time) bool {
	// A follower tracks popularity too, to have it when it takes over.
	table, last := a.Catalog.Table(), a.record.Load()
	members := a.members(table, now)
	if last == nil || !table.Loaded() || !a.Store.Leading() || !a.Settled() {
		return false
	}
	next := Record{Version: max(last.Version+1, now.UnixNano()), Allocations: pool.Allocate(table.Pools(), members, last.Allocations, now), Revision: last.Revision}
	if !maps.EqualFunc(last.Allocations, next.Allocations, pool.Allocation.Equal) {
		saved, err := a.Store.Save(ctx, next)
		if before := a.failure.Swap(err); err == nil {
			a.Adopt(saved)
		} else if before == nil && ctx.Err() == nil {
			a.Log.Error("cannot store the pools' decision; their models keep their size", zap.Error(err))
		}
	}
	return slices.ContainsFunc(members, func(m pool.Member) bool {
		allocation := next.Allocations[m.ID]
		return allocation.Position > 0 || allocation.Denied || allocation.Promised != nil || m.Waiting && now.Before(allocation.RetryAt)
	})
}

// Adopt makes a stored decision the one in force, unless a later one already is.
func (a *Arbiter) Adopt(next Record) {
	a.mu.Lock()
	defer a.mu.Unlock()
	var last Record
	if r := a.record.Load(); r != nil {
		last = *r
	}
	if next.Version < last.Version {
		return
	}
	a.record.Store(&next)
	for group := range a.Catalog.Table().Groups() {
		before, after := last.Allocations[id(group)], next.Allocations[id(group)]
		name := group[0].Ref.Name
		changed := !maps.Equal(before.Replicas, after.Replicas) || before.Draining != after.Draining
		if changed {
			a.Log.Info("pool decision", zap.String("object", id(group)),
				zap.Int("from", before.Replicas[name]), zap.Int("to", after.Replicas[name]), zap.Bool("draining", after.Draining))
		}
		if changed || before.Evicted != after.Evicted || before.Denied != after.Denied {
			a.OnChange(group[0].Key())
		}
	}
	a.Poke()
}

// Allocation returns a group's standing in the decision in force.
func (a *Arbiter) Allocation(group catalog.Group) pool.Allocation {
	if r := a.record.Load(); r != nil {
		return r.Allocations[id(group)]
	}
	return pool.Allocation{}
}

// Grant turns what an object in a group wishes for into what KEDA is told.
func (a *Arbiter) Grant(o *catalog.Workload, wish policy.Decision) policy.Decision {
	running := o.Status().Counts.Running
	r := a.record.Load()
	if r == nil {
		return wish.Granted(running) // Unknown is not zero.
	}
	allocation, decided := r.Allocations[id(o.Group)]
	if !decided {
		return wish.Granted(min(running, wish.Replicas))
	}
	return wish.Granted(allocation.Replicas[o.Ref.Name])
}

// Err says why no decision can be made, or is nil.
func (a *Arbiter) Err() error {
	err := a.Store.Err()
	if err == nil && a.Store.Leading() {
		err = a.failure.Load()
	}
	if err != nil {
		return fmt.Errorf("the pools' models keep their size, and none can wake: %w", err)
	}
	return nil
}
