// Package local runs model servers as child processes, for "rouse serve". It stands in
// for Kubernetes: it starts, places and stops replicas as it is told, and shows them in the catalog.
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
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/park"
)

// removedInterval is how often the requests of an entry that has left the file are counted.
const removedInterval = 10 * time.Millisecond

// Config configures a Supervisor.
type Config struct {
	Catalog *catalog.Catalog
	// SetStatus writes to the catalog. The activator has seen the change when it returns.
	SetStatus func(model.Ref, catalog.Status)
	Activator *activator.Activator
	Servers   *park.Client
	// Check reports whether a server answers at all, and whether it is ready.
	Check func(ctx context.Context, addr string, s *model.Settings) (up, ready bool)
	// Output, if set, is given the servers' lines. It must not block.
	Output func(name, line string)
	Log    *zap.Logger
}

// A Supervisor runs the processes of each command.
type Supervisor struct {
	config  Config
	changes chan request
	events  chan event
	stopped chan struct{}

	// These belong to Run.
	workloads map[model.Ref]*workload
	started   int // Replicas so far.
	watching  sync.WaitGroup
}

// A request is a change for Run to make. done is closed once it is published.
type request struct {
	change func()
	done   chan struct{}
}

// New returns a supervisor that starts nothing until Run.
func New(cfg Config) *Supervisor {
	return &Supervisor{
		config:    cfg,
		changes:   make(chan request),
		events:    make(chan event),
		stopped:   make(chan struct{}),
		workloads: map[model.Ref]*workload{},
	}
}

// Run supervises until ctx ends. It then stops every process, whatever its
// requests, and returns when all have gone.
func (s *Supervisor) Run(ctx context.Context) {
	defer s.watching.Wait()
	defer close(s.stopped)
	s.watching.Go(func() { reapOrphans(ctx) })
	var asked request
	for {
		table := s.config.Catalog.Table()
		next := s.reconcile(ctx, table, asked, time.Now())
		asked = request{}
		var alarm <-chan time.Time
		if !next.IsZero() {
			alarm = time.After(time.Until(next))
		}
		select {
		case <-ctx.Done():
			return
		case e := <-s.events:
			s.record(e, time.Now())
		case asked = <-s.changes:
		case <-table.Replaced():
		case <-alarm:
		}
	}
}

// follow takes in the model file.
func (s *Supervisor) follow(table *catalog.Table, now time.Time) {
	for spec := range table.Workloads() {
		if spec.Command != nil && s.workloads[spec.Ref] == nil {
			s.workloads[spec.Ref] = &workload{spec: spec}
		}
	}
	for ref, w := range s.workloads {
		w.configure(table.Workload(ref), table.Pools(), now)
	}
	maps.DeleteFunc(s.workloads, func(_ model.Ref, w *workload) bool {
		return !w.removedAt.IsZero() && len(w.replicas) == 0
	})
}

// reconcile takes the next step for every workload, and returns when another
// may be due with no event to announce it.
func (s *Supervisor) reconcile(ctx context.Context, table *catalog.Table, asked request, now time.Time) time.Time {
	s.follow(table, now)
	if asked.change != nil {
		asked.change()
		defer close(asked.done)
	}

	var next time.Time
	workloads := s.largestFirst()
	for _, w := range workloads {
		due := w.retryAt
		if w.removedAt.IsZero() {
			s.giveRoom(ctx, w, table.Pools(), now)
		} else if s.retire(w, now) {
			due = now.Add(removedInterval)
		}
		if due.After(now) && (next.IsZero() || due.Before(next)) {
			next = due
		}
	}
	for _, w := range workloads {
		s.publish(w, now)
	}
	return next
}

// giveRoom lets those of a workload's processes start or wake that now fit.
func (s *Supervisor) giveRoom(ctx context.Context, w *workload, pools model.Pools, now time.Time) {
	w.crowdedOut = false
	for _, r := range w.replicas {
		switch {
		case r.asleep && !s.fitsAwake(w, r, pools):
			w.crowdedOut = true
		case r.onRoom != nil:
			r.asleep = false
			close(r.onRoom)
			r.onRoom = nil
		}
	}
	for w.mayStart(now) && !w.crowdedOut {
		devices, fits := s.place(w.spec, pools)
		w.crowdedOut = !fits
		if fits {
			s.start(ctx, w, devices, now)
		}
	}
}

// retire stops the processes of an entry that has left the file, and reports whether any
// is still at work. No request can reach them any more, so they need no drain.
func (s *Supervisor) retire(w *workload, now time.Time) (busy bool) {
	overdue := now.Sub(w.removedAt) >= w.spec.Settings.DrainTimeout && s.anyWaitsForRoom()
	for _, r := range w.replicas {
		if r.state != stopping && s.openRequests(r) > 0 && !overdue {
			busy = true
		} else {
			s.stop(r)
		}
	}
	return busy
}

func (s *Supervisor) anyWaitsForRoom() bool {
	for _, w := range s.workloads {
		m := s.config.Activator.Model(w.spec.Key())
		if w.crowdedOut && m != nil && m.Meter.Activity().Held > 0 {
			return true
		}
	}
	return false
}

func (s *Supervisor) stop(r *replica) {
	if r.state == stopping {
		return
	}
	s.config.Log.Info("stopping a server", zap.String("replica", r.name))
	r.state = stopping
	r.dismissed = true
	r.cancel()
}

func (s *Supervisor) publish(w *workload, now time.Time) {
	status := w.status(now)
	// A model that left the file and came back has lost its status, so compare with the catalog's.
	if w.removedAt.IsZero() && !reflect.DeepEqual(status, *w.spec.Status()) {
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

func (s *Supervisor) replicaAt(addr string) *replica {
	for _, w := range s.workloads {
		for _, r := range w.replicas {
			if r.addr == addr {
				return r
			}
		}
	}
	return nil
}

func (s *Supervisor) record(e event, now time.Time) {
	r := e.replica
	w := s.workloads[r.spec.Ref]
	log := s.config.Log.With(zap.String("replica", r.name))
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
