package autoscale

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/atomic"
	"go.uber.org/zap"

	"github.com/rouse-scaler/rouse/internal/autoscale/decision"
	"github.com/rouse-scaler/rouse/internal/autoscale/lifecycle"
	"github.com/rouse-scaler/rouse/internal/autoscale/policy"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// A change triggers a decision at once. These only detect that a deadline has passed.
const (
	calmInterval   = time.Second
	urgentInterval = 100 * time.Millisecond
)

// restoreTime is how long a leader has to store a decision again that the store has lost.
const restoreTime = 30 * time.Second

// Pools is the decision in force on the GPU pools. One scaler, the leader, makes
// it and stores it; all of them answer from the store. It may be read from any goroutine.
type Pools struct {
	config  Config
	poked   chan struct{}
	failure atomic.Error // Of the last save.

	waits atomic.Pointer[waits]

	mu      sync.Mutex // Held to replace current, and for replaced.
	current atomic.Pointer[inForce]
	// replaced has the revisions that this scaler has written over, and that the store may yet deliver.
	replaced []string
}

// inForce is a decision that all scalers follow.
type inForce struct {
	decision.Record
	// lostAt is when the store was found to have lost it, by a deletion or a restore, or zero.
	lostAt time.Time
}

func newPools(cfg Config) *Pools { return &Pools{config: cfg, poked: make(chan struct{}, 1)} }

// poke has the decision reviewed, and the notices published. It never blocks.
func (p *Pools) poke() {
	select {
	case p.poked <- struct{}{}:
	default:
	}
}

func (a *Autoscaler) runPools(ctx context.Context, onNotices func(map[model.Key]model.Notice)) {
	for {
		table := a.config.Catalog.Table()
		interval := calmInterval
		if a.Allocate(ctx, time.Now()) {
			interval = urgentInterval
		}
		a.publish(onNotices, time.Now())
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
	table := a.config.Catalog.Table()
	last := a.Pools.current.Load()
	members, dormant := a.members(table, now) // A follower too, to know their popularity when it takes over.
	if last == nil || !table.Loaded() || !a.config.Demand.Settled() {
		return false
	}
	if !a.Pools.Leading() {
		a.Pools.waits.Store(new(waitsOf(members, last.Entries)))
		return false
	}

	next := decision.Next(table.Pools(), members, last.Entries, now)
	for _, id := range dormant {
		if history, ok := last.Entries[id]; ok {
			next[id] = history
		}
	}
	a.Pools.waits.Store(new(waitsOf(members, next)))
	record := decision.Record{Version: last.Version, Entries: next, Revision: last.Revision}
	if !last.lostAt.IsZero() || !next.StoredAs(last.Entries) {
		record.Version = max(last.Version+1, now.UnixNano())
		a.Pools.save(ctx, record)
	} else {
		a.Pools.refine(last, record)
	}
	return slices.ContainsFunc(members, func(m decision.Member) bool {
		e := next[m.ID]
		return e.Position > 0 || e.Denied || e.Promised != nil || m.Waiting && e.BacksOff(now)
	})
}

func (p *Pools) save(ctx context.Context, r decision.Record) {
	saved, err := p.config.Store.Save(ctx, r)
	before := p.failure.Swap(err)
	if err != nil && before == nil && ctx.Err() == nil {
		p.config.Log.Error("cannot store the pools' decision; their models keep their size", zap.Error(err))
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	current := p.current.Load()
	switch {
	case err != nil:
		p.replaced = nil
	case current.Revision == r.Revision && saved.Revision != r.Revision:
		p.replaced = append(p.replaced, r.Revision)
		p.install(saved)
	case saved.Version >= current.Version: // The store was quicker to tell of it.
		p.install(saved)
	}
}

// refine takes in the changes of phase that the store would not show.
func (p *Pools) refine(last *inForce, r decision.Record) {
	samePhase := func(a, b decision.Entry) bool { return a.State == b.State }
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.current.Load() == last && !maps.EqualFunc(last.Entries, r.Entries, samePhase) {
		p.install(r)
	}
}

// Adopt takes in what the store holds. That is one of these:
//   - a record that this scaler has already written over, which is ignored;
//   - the decision in force, or a later one;
//   - an older one or none, after a restore or a deletion. The decision in force then
//     stays for restoreTime, in which the leader stores it again.
func (p *Pools) Adopt(r decision.Record, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	current := p.current.Load()
	if current == nil {
		r.Entries = r.Entries.Resume(nil, now)
		p.install(r)
		return
	}
	if slices.Contains(p.replaced, r.Revision) {
		return
	}
	p.replaced = nil

	notRestored := !current.lostAt.IsZero() && now.Sub(current.lostAt) >= restoreTime
	if r.Version > current.Version || notRestored {
		r.Entries = r.Entries.Resume(current.Entries, now)
		p.install(r)
		return
	}
	kept := *current
	kept.Revision = r.Revision
	kept.lostAt = time.Time{}
	if r.Version < current.Version {
		kept.lostAt = cmp.Or(current.lostAt, now)
	}
	p.current.Store(&kept)
	p.poke()
}

// install makes a decision the one in force. The caller holds the mutex.
func (p *Pools) install(r decision.Record) {
	table := p.config.Catalog.Table()
	var last decision.Entries
	if before := p.current.Swap(&inForce{Record: r}); before != nil {
		last = before.Entries
	}
	for group := range table.Groups() {
		p.announce(group, last[group.ID()], r.Entries[group.ID()])
	}
	p.poke()
}

func (p *Pools) announce(group catalog.Group, before, after decision.Entry) {
	root := group[0]
	resized := !maps.Equal(before.Replicas, after.Replicas)
	if resized || before.Phase != after.Phase {
		p.config.Log.Info("pool decision",
			zap.String("object", group.ID()),
			zap.Int("from", before.Replicas[root.Ref.Name]),
			zap.Int("to", after.Replicas[root.Ref.Name]),
			zap.Stringer("phase", after.Phase),
			zap.String("cause", string(after.Cause)))
	}
	if resized || before.Phase != after.Phase || before.Cause != after.Cause || before.Denied != after.Denied {
		p.config.Changes.Add(root.Key())
	}
}

// Entry returns a group's part in the decision. That of a nil group is empty.
func (p *Pools) Entry(group catalog.Group) decision.Entry {
	if current := p.current.Load(); current != nil && group != nil {
		return current.Entries[group.ID()]
	}
	return decision.Entry{}
}

// Grant turns a workload's desired size into what its pool, if it has one, allows.
func (p *Pools) Grant(w *catalog.Workload, desired policy.Decision) policy.Decision {
	if w.Group == nil {
		return desired
	}
	running := w.Status().Counts.Running
	entry := p.Entry(w.Group)
	switch {
	case p.current.Load() == nil: // Until the store is read, it keeps its size.
		return desired.Granted(running, policy.ByNoDecision)
	case entry.KeepsParked():
		return desired.Park()
	case entry.Phase == lifecycle.Zero:
		return desired.Granted(min(running, desired.Replicas), whyNoRoom(entry, desired))
	}
	return desired.Granted(entry.Replicas[w.Ref.Name], whyNoRoom(entry, desired))
}

func whyNoRoom(e decision.Entry, desired policy.Decision) policy.Basis {
	switch {
	case e.Position > 0:
		return policy.ByNoRoom
	case !e.RetryAt.IsZero():
		return policy.ByBackOff
	case desired.Waking:
		return policy.ByNoDecision
	}
	return policy.ByNoWake
}

// tight reports whether any model waits for a pool, or a further replica of one might not fit.
func (p *Pools) tight(t *catalog.Table, name string) bool {
	size, _ := t.Pools().Find(name)
	var taken, largest model.GPUs
	for w := range t.Workloads() {
		if w.Settings.Pool != name {
			continue
		}
		entry := p.Entry(w.Group)
		if entry.Position > 0 || entry.Denied {
			return true
		}
		counts := w.Status().Counts
		pods := max(counts.Running, entry.Replicas[w.Ref.Name]) + counts.Terminating
		taken += model.GPUs(pods) * w.Settings.GPUs
		if entry.Phase == lifecycle.Parked {
			taken -= w.Settings.GPUs - w.Settings.ParkedGPUs
		}
		largest = max(largest, w.Settings.GPUs)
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
	switch {
	case err == nil:
		return nil
	case len(p.config.Catalog.Table().Pools()) == 0:
		return fmt.Errorf("this scaler cannot lead, so it records no Events and leaves scaling down to KEDA: %w", err)
	}
	return fmt.Errorf("the pools' models keep their size, and none can wake: %w", err)
}
