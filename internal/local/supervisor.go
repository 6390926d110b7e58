// Package local runs model servers as child processes, for "rouse serve". It is
// an actuator that makes its own pods, and tells the catalog of them.
//
// One goroutine, Supervisor.Run, owns all the state. Each replica has another,
// which follows its process and reports events.
package local

import (
	"context"
	"maps"
	"reflect"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/rouse-scaler/rouse/internal/activator"
	"github.com/rouse-scaler/rouse/internal/autoscale"
	"github.com/rouse-scaler/rouse/internal/autoscale/pool"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// drainInterval is how often a draining replica's requests are counted.
const drainInterval = 10 * time.Millisecond

// Config configures a Supervisor.
type Config struct {
	Catalog *catalog.Catalog
	// SetStatus writes to the catalog. The activator has seen the change when it returns.
	SetStatus func(model.Ref, catalog.Status)
	Activator *activator.Activator
	// Allocation returns the pools' latest decision, which may be newer than the last Apply.
	Allocation func(catalog.Group) pool.Allocation
	// Check reports whether a server answers at all, and whether it is ready.
	Check func(ctx context.Context, addr string, s *model.Settings) (up, ready bool)
	// Output, if set, is given the servers' lines. It must not block.
	Output func(name, line string)
	Log    *zap.Logger
}

// A Supervisor keeps as many processes of each command as the autoscaler decides.
type Supervisor struct {
	config  Config
	decided chan struct{}
	events  chan event

	mu        sync.Mutex
	decisions map[model.Ref]int // Those that Run has yet to see.

	// These belong to Run.
	workloads map[model.Ref]*workload
	started   int // Replicas so far.
	watching  sync.WaitGroup
}

// New returns a supervisor that starts nothing until Run.
func New(cfg Config) *Supervisor {
	return &Supervisor{
		config: cfg, decided: make(chan struct{}, 1), events: make(chan event),
		decisions: map[model.Ref]int{}, workloads: map[model.Ref]*workload{},
	}
}

// Apply is for autoscale.Actuator.
func (s *Supervisor) Apply(_ context.Context, d autoscale.Decision) {
	if d.Workload.Command == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.decisions[d.Workload.Ref] = d.Replicas
	select {
	case s.decided <- struct{}{}:
	default:
	}
}

// Run supervises until ctx ends. It then stops every process, whatever its
// requests, and returns when all have gone.
func (s *Supervisor) Run(ctx context.Context) {
	defer s.watching.Wait()
	s.watching.Go(func() { reapOrphans(ctx) })
	for {
		table, now := s.config.Catalog.Table(), time.Now()
		s.follow(table, now)
		var alarm <-chan time.Time
		if next := s.reconcile(ctx, table.Pools(), now); !next.IsZero() {
			alarm = time.After(time.Until(next))
		}
		select {
		case <-ctx.Done():
			return
		case e := <-s.events:
			s.record(e, time.Now())
		case <-s.decided:
		case <-table.Replaced():
		case <-alarm:
		}
	}
}

// follow takes in the model file and the latest decisions.
func (s *Supervisor) follow(table *catalog.Table, now time.Time) {
	for spec := range table.Workloads() {
		if spec.Command != nil && s.workloads[spec.Ref] == nil {
			s.workloads[spec.Ref] = &workload{spec: spec}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for ref, w := range s.workloads {
		w.configure(table.Workload(ref))
		if replicas, ok := s.decisions[ref]; ok {
			w.resize(replicas, now)
		}
	}
	clear(s.decisions)
	maps.DeleteFunc(s.workloads, func(_ model.Ref, w *workload) bool { return w.removed && len(w.replicas) == 0 })
}

// reconcile takes the next step for every workload, and returns when another
// may be due with no event to announce it.
func (s *Supervisor) reconcile(ctx context.Context, pools model.Pools, now time.Time) (next time.Time) {
	wakeAt := func(t time.Time) {
		if t.After(now) && (next.IsZero() || t.Before(next)) {
			next = t
		}
	}
	for _, w := range s.largestFirst() {
		w.chooseSurplus(pools)
		s.publish(w, now) // From here on, a draining replica gets no new request.
		for _, r := range w.replicas {
			if r.state == draining && s.openRequests(r) > 0 {
				wakeAt(now.Add(drainInterval))
			} else if r.state == draining {
				s.config.Log.Info("stopping a server", zap.String("replica", r.name))
				r.stop()
			}
		}
		w.crowdedOut = s.parked(w) && !s.fitsAwake(w, pools)
		for w.mayStart(now) && s.granted(w) && !w.crowdedOut {
			devices, fits := s.place(w.spec, pools)
			if w.crowdedOut = !fits; fits {
				s.start(ctx, w, devices, now)
			}
		}
		s.publish(w, now)
		wakeAt(w.retryAt)
	}
	return next
}

func (s *Supervisor) publish(w *workload, now time.Time) {
	// A model that left the file and came back has lost its status, so compare with the catalog's.
	if status := w.status(now); !w.removed && !reflect.DeepEqual(status, *w.spec.Status()) {
		s.config.SetStatus(w.spec.Ref, status)
	}
}

// openRequests asks every model, since a reload may have given the replica to another.
func (s *Supervisor) openRequests(r *replica) (n int) {
	for m := range s.config.Activator.Models() {
		n += m.Loads()[r.name].Open
	}
	return n
}

func (s *Supervisor) record(e event, now time.Time) {
	r := e.replica
	w, log := s.workloads[r.spec.Ref], s.config.Log.With(zap.String("replica", r.name))
	switch e.kind {
	case loaded:
		w.loaded(r, now)
		log.Info("a server is ready", zap.Duration("after", now.Sub(r.started).Round(time.Millisecond)))
	case failed:
		if !w.failed(r, e.failure, now) {
			return
		}
		log.Error("a command failed", zap.String("error", e.failure.Message), zap.Duration("backOff", w.backOff))
		s.publish(w, now)
		if m := s.config.Activator.Model(w.spec.Key()); m != nil && w.down {
			m.GiveUp()
		}
	case gone:
		w.forget(r)
		log.Info("a server has gone")
	}
}
