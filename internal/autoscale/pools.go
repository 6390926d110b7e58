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

// A change triggers a decision at once. These only detect that minStay or maxWait has passed.
const (
	calmInterval   = time.Second
	urgentInterval = 100 * time.Millisecond
)

// Pools is the decision in force on the GPU pools. One scaler, the leader, makes
// it and stores it; all of them answer from the store. It may be read from any goroutine.
type Pools struct {
	config  Config
	poked   chan struct{}
	failure atomic.Error // Of the last save.

	mu     sync.Mutex // Held to replace record.
	record atomic.Pointer[Record]
}

func newPools(cfg Config) *Pools { return &Pools{config: cfg, poked: make(chan struct{}, 1)} }

// poke has the decision reviewed. It never blocks.
func (p *Pools) poke() {
	select {
	case p.poked <- struct{}{}:
	default:
	}
}

func (a *Autoscaler) runPools(ctx context.Context, onNotices func(map[model.Key]model.Notice)) {
	for {
		table, interval := a.config.Catalog.Table(), calmInterval
		if a.Allocate(ctx, time.Now()) {
			interval = urgentInterval
		}
		onNotices(a.withDrains(a.Pools.notices(table, time.Now()), table, time.Now()))
		select {
		case <-ctx.Done():
			return
		case <-a.Pools.poked:
		case <-table.Replaced():
		case <-time.After(interval):
		}
	}
}

// Allocate makes one decision on the pools, if this process leads, and reports
// whether any model is waiting. It must not be called while Run runs.
func (a *Autoscaler) Allocate(ctx context.Context, now time.Time) (waiting bool) {
	table, last := a.config.Catalog.Table(), a.Pools.record.Load()
	members := a.members(table, now) // A follower too, to know their popularity when it takes over.
	if last == nil || !table.Loaded() || !a.Pools.Leading() || !a.config.Demand.Settled() {
		return false
	}
	if slices.ContainsFunc(members, func(m pool.Member) bool { return m.Unknown(last.Allocations[m.ID]) }) {
		return true
	}
	next := pool.Allocate(table.Pools(), members, last.Allocations, now)
	if !maps.EqualFunc(last.Allocations, next, pool.Allocation.Equal) {
		a.Pools.save(ctx, Record{Version: max(last.Version+1, now.UnixNano()), Allocations: next, Revision: last.Revision})
	}
	return slices.ContainsFunc(members, func(m pool.Member) bool {
		allocation := next[m.ID]
		return allocation.Position > 0 || allocation.Denied || allocation.Promised != nil || m.Waiting && now.Before(allocation.RetryAt)
	})
}

func (p *Pools) save(ctx context.Context, r Record) {
	saved, err := p.config.Store.Save(ctx, r)
	if before := p.failure.Swap(err); err == nil {
		p.Adopt(saved)
	} else if before == nil && ctx.Err() == nil {
		p.config.Log.Error("cannot store the pools' decision; their models keep their size", zap.Error(err))
	}
}

// Adopt makes a stored decision the one in force, unless a later one already is.
func (p *Pools) Adopt(next Record) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var last Record
	if r := p.record.Load(); r != nil {
		last = *r
	}
	if next.Version < last.Version {
		return
	}
	p.record.Store(&next)
	for group := range p.config.Catalog.Table().Groups() {
		before, after := last.Allocations[group.ID()], next.Allocations[group.ID()]
		name := group[0].Ref.Name
		changed := !maps.Equal(before.Replicas, after.Replicas) || before.Draining != after.Draining || before.Park != after.Park
		if changed {
			p.config.Log.Info("pool decision", zap.String("object", group.ID()),
				zap.Int("from", before.Replicas[name]), zap.Int("to", after.Replicas[name]), zap.Bool("draining", after.Draining),
				zap.String("park", string(after.Park)))
		}
		if changed || before.Evicted != after.Evicted || before.Denied != after.Denied {
			p.config.Changes.Add(group[0].Key())
		}
	}
	p.poke()
}

// Allocation returns a group's part in the decision. That of a nil group is empty.
func (p *Pools) Allocation(group catalog.Group) pool.Allocation {
	if r := p.record.Load(); r != nil && group != nil {
		return r.Allocations[group.ID()]
	}
	return pool.Allocation{}
}

// Grant turns a workload's desired size into what its pool, if it has one, allows.
func (p *Pools) Grant(w *catalog.Workload, desired policy.Decision) policy.Decision {
	if w.Group == nil {
		return desired
	}
	running, r := w.Status().Counts.Running, p.record.Load()
	if r == nil {
		return desired.Granted(running) // Until the store is read, it keeps its size.
	}
	allocation, decided := r.Allocations[w.Group.ID()]
	if !decided {
		return desired.Granted(min(running, desired.Replicas))
	} else if allocation.Park.KeepsReplica() {
		return desired.Park()
	}
	return desired.Granted(allocation.Replicas[w.Ref.Name])
}

// tight reports whether any model waits for a pool, or a further replica of one might not fit.
func (p *Pools) tight(t *catalog.Table, name string) bool {
	size, _ := t.Pools().Find(name)
	var taken, largest model.GPUs
	for group := range t.Groups() {
		allocation := p.Allocation(group)
		for _, w := range group {
			if w.Settings.Pool != name {
				continue
			} else if allocation.Position > 0 || allocation.Denied {
				return true
			}
			counts := w.Status().Counts
			taken += model.GPUs(max(counts.Running, allocation.Replicas[w.Ref.Name])+counts.Terminating) * w.Settings.GPUs
			if allocation.Park == pool.Parked {
				taken -= w.Settings.GPUs - w.Settings.ParkedGPUs
			}
			largest = max(largest, w.Settings.GPUs)
		}
	}
	return taken+largest > size.GPUs
}

// Leading reports whether this process makes the decisions.
func (p *Pools) Leading() bool { return p.config.Store.Leading() }

// Err says why no decision can be made, or is nil.
func (p *Pools) Err() error {
	err := p.config.Store.Err()
	if err == nil && p.Leading() {
		err = p.failure.Load()
	}
	if err != nil && len(p.config.Catalog.Table().Pools()) == 0 {
		return fmt.Errorf("this scaler cannot lead, so it records no Events and leaves scaling down to KEDA: %w", err)
	}
	if err != nil {
		return fmt.Errorf("the pools' models keep their size, and none can wake: %w", err)
	}
	return nil
}
