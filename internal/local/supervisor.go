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
	"github.com/rouse-scaler/rouse/internal/local/output"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/park"
)

// removedInterval is how often the requests of an entry that has left the file are counted.
const removedInterval = 250 * time.Millisecond

// Config configures a Supervisor.
type Config struct {
	Catalog *catalog.Catalog
	// SetStatus writes to the catalog. The activator has seen the change when it returns.
	SetStatus func(model.Ref, catalog.Status)
	Activator *activator.Activator
	Servers   *park.Client
	// Probe returns the status of a GET of path at addr, or 0 if there is none.
	Probe func(ctx context.Context, addr, path string) int
	// ModelFile tells this supervisor's containers from those of others.
	ModelFile string
	// Output, if set, is given the servers' lines. It must not block.
	Output func(name, line string)
	Log    *zap.Logger
}

// A Supervisor runs the processes of each command.
type Supervisor struct {
	config  Config
	owner   string
	changes chan request
	events  chan event
	stopped chan struct{}

	// These belong to Run.
	workloads map[model.Ref]*workload
	started   int // Replicas so far.
	sweeps    map[engineKey]sweepState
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
		owner:     ownerOf(cfg.ModelFile),
		changes:   make(chan request),
		events:    make(chan event),
		stopped:   make(chan struct{}),
		workloads: map[model.Ref]*workload{},
		sweeps:    map[engineKey]sweepState{},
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
		var due <-chan time.Time
		if !next.IsZero() {
			due = time.After(time.Until(next))
		}
		select {
		case <-ctx.Done():
			return
		case e := <-s.events:
			s.record(e, time.Now())
		case asked = <-s.changes:
		case <-table.Replaced():
		case <-due:
		}
	}
}

// follow takes in the model file.
func (s *Supervisor) follow(table *catalog.Table, now time.Time) {
	for spec := range table.Workloads() {
		w := s.workloads[spec.Ref]
		if spec.Command == nil || w != nil && w.spec == spec {
			continue
		}
		s.sweep(spec.Command)
		if w == nil {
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

	next := alarm{now: now}
	workloads := s.largestFirst()
	for _, w := range workloads {
		next.add(w.retryAt)
		s.stopSick(w, &next)
		if w.removedAt.IsZero() {
			s.giveRoom(ctx, w, table.Pools(), now)
		} else if s.retire(w, now) {
			next.add(now.Add(removedInterval))
		}
	}
	for _, w := range workloads {
		s.publish(w, now)
	}
	return next.at
}

// An alarm is the earliest of some times that are yet to come.
type alarm struct{ now, at time.Time }

func (a *alarm) add(due time.Time) {
	if due.After(a.now) && (a.at.IsZero() || due.Before(a.at)) {
		a.at = due
	}
}

// stopSick ends the drain of a server that will not finish its requests.
func (s *Supervisor) stopSick(w *workload, next *alarm) {
	for _, r := range w.replicas {
		if r.sickSince.IsZero() {
			continue
		}
		due := r.sickSince.Add(sickDrain)
		next.add(due)
		if !due.After(next.now) {
			s.stop(r)
		}
	}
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
	for w.mayStart(now) && !w.crowdedOut && !s.isSweeping() {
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
		if r.state != stopping && s.useOf(r).open > 0 && !overdue {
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

// useOf asks every model, since a reload may have given the replica to another.
func (s *Supervisor) useOf(r *replica) (u use) {
	for m := range s.config.Activator.Models() {
		u.open += m.Loads()[r.name].Open
		if servedAt, emptiedAt := m.LastUse(r.name); !emptiedAt.IsZero() || !servedAt.IsZero() {
			u.servedAt, u.emptiedAt = servedAt, emptiedAt
		}
	}
	return u
}

// Log returns what a workload's replicas have printed, or nil if it has no command.
func (s *Supervisor) Log(ref model.Ref) (log *output.Log) {
	_ = s.change(ref, func(w *workload) { log = &w.log }) // One that has stopped has none.
	return log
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
	case misplaced:
		if r.elsewhere = e.elsewhere; e.elsewhere != "" {
			log.Warn("a server listens on another address than its own",
				zap.String("listens", e.elsewhere), zap.String("addr", r.addr))
		}
	case checked:
		if r.state == serving && r.add(e.check, s.useOf(r), now) {
			w.remember(&failure{r.explain(e.check.String(), r.readyAt, now), "its server stopped working"}, now)
			log.Error("a server keeps failing its check, and is replaced", zap.Stringer("error", e.check))
		}
	case loaded:
		w.loaded(r, now)
		log.Info("a server is ready", zap.Duration("after", now.Sub(r.started).Round(time.Millisecond)))
	case failed:
		if !w.failed(r, e.failure, now) {
			return
		}
		log.Error("a command failed", zap.String("error", e.failure.Message), zap.Duration("backOff", w.backOff),
			zap.Bool("backToLastGood", w.standIn != nil))
		s.publish(w, now)
		if m := s.config.Activator.Model(w.spec.Key()); m != nil && w.down {
			m.GiveUp()
		}
	case lingers:
		r.engineErr = e.engineErr
	case gone:
		w.forget(r)
		log.Info("a server has gone")
	}
}
