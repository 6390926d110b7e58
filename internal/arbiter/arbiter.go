// Package arbiter runs the pool allocator against the live catalog. One scaler
// decides, and stores its decision; all of them answer KEDA from the store.
package arbiter

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/policy"
	"github.com/rouse-scaler/rouse/internal/pool"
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
	Demand func(*catalog.Object, time.Time) policy.Demand
	Wish   func(*catalog.Object, policy.Demand, time.Time) policy.Decision
	// Settled reports whether the demand is known.
	Settled func() bool
	// OnGrant is told of a model whose replicas changed, and OnHolds of what the
	// activators must now know. Neither may block.
	OnGrant func(model.Key)
	OnHolds func(map[model.Key]model.Hold)
	Log     *zap.Logger
}

// An Arbiter may be read from any goroutine.
type Arbiter struct {
	Config
	poked   chan struct{}
	failure atomic.Pointer[error] // Of the last save.

	mu     sync.Mutex // Held to replace record.
	record atomic.Pointer[Record]

	// These belong to Run.
	popularity map[string]float64
	sampled    time.Time
}

// New returns an arbiter that does nothing until Run.
func New(cfg Config) *Arbiter { return &Arbiter{Config: cfg, poked: make(chan struct{}, 1)} }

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
	wg.Go(func() { a.Store.Run(ctx, a.adopt, a.Poke) })
	for {
		table, interval := a.Catalog.Table(), calmInterval
		if a.decide(ctx, table) {
			interval = urgentInterval
		}
		a.OnHolds(a.holds(table))
		select {
		case <-ctx.Done():
			return
		case <-a.poked:
		case <-table.Superseded():
		case <-time.After(interval):
		}
	}
}

// decide reports whether any model is waiting.
func (a *Arbiter) decide(ctx context.Context, table *catalog.Table) bool {
	// A follower tracks popularity too, to have it when it takes over.
	now, last := time.Now(), a.record.Load()
	members := a.members(table, now)
	if last == nil || !table.Loaded() || !a.Store.Leading() || !a.Settled() {
		return false
	}
	next := Record{Version: max(last.Version+1, now.UnixNano()), Seats: pool.Allocate(table.Pools(), members, last.Seats, now), revision: last.revision}
	if !sameSeats(last.Seats, next.Seats) {
		saved, err := a.Store.Save(ctx, next)
		if before := a.failure.Swap(&err); err == nil {
			a.adopt(saved)
		} else if (before == nil || *before == nil) && ctx.Err() == nil {
			a.Log.Error("cannot store the pools' decision; their models keep their size", zap.Error(err))
		}
	}
	return slices.ContainsFunc(members, func(m pool.Member) bool { return next.Seats[m.ID].Turn > 0 })
}

func sameSeats(a, b pool.State) bool {
	// As they would be stored: a time that was read back has lost its clock reading.
	first, _ := json.Marshal(a)
	second, _ := json.Marshal(b)
	return len(a)+len(b) == 0 || bytes.Equal(first, second)
}

// adopt makes a stored decision the one in force, unless a later one already is.
func (a *Arbiter) adopt(next Record) {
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
	for gang := range a.Catalog.Table().Gangs() {
		before, after := last.Seats[id(gang)], next.Seats[id(gang)]
		name := gang[0].Ref.Name
		if from, to := before.Replicas[name], after.Replicas[name]; from != to || before.Draining != after.Draining {
			a.Log.Info("pool decision", zap.String("object", id(gang)), zap.Int("from", from), zap.Int("to", to), zap.Bool("draining", after.Draining))
			a.OnGrant(gang[0].Key())
		}
	}
	a.Poke()
}

// Seat returns a gang's standing in the decision in force.
func (a *Arbiter) Seat(gang catalog.Gang) pool.Seat {
	if r := a.record.Load(); r != nil {
		return r.Seats[id(gang)]
	}
	return pool.Seat{}
}

// Grant turns what an object in a gang wishes for into what KEDA is told.
func (a *Arbiter) Grant(o *catalog.Object, wish policy.Decision) policy.Decision {
	running := o.Workload().Census.Running
	r := a.record.Load()
	if r == nil {
		return wish.Granted(running) // Unknown is not zero.
	}
	seat, decided := r.Seats[id(o.Gang)]
	if !decided {
		return wish.Granted(min(running, wish.Replicas))
	}
	return wish.Granted(seat.Replicas[o.Ref.Name])
}

// Err says why no decision can be made, or is nil.
func (a *Arbiter) Err() error {
	err := a.Store.Err()
	if last := a.failure.Load(); err == nil && last != nil && a.Store.Leading() {
		err = *last
	}
	if err != nil {
		return fmt.Errorf("the pools' models keep their size, and none can wake: %w", err)
	}
	return nil
}
