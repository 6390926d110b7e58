package local

import (
	"context"
	"errors"
	"slices"

	"github.com/rouse-scaler/rouse/internal/autoscale/lifecycle"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/park"
)

// This file makes a Supervisor an autoscale.Driver, and its autoscale.Servers.

var errStopped = errors.New("the supervisor has stopped")

// do has Run make a change, and returns once the catalog shows it.
func (s *Supervisor) do(change func()) error {
	done := make(chan struct{})
	select {
	case s.changes <- request{change, done}:
		<-done
		return nil
	case <-s.stopped:
		return errStopped
	}
}

func (s *Supervisor) change(ref model.Ref, change func(*workload)) error {
	return s.do(func() {
		if w := s.workloads[ref]; w != nil && w.removedAt.IsZero() {
			change(w)
		}
	})
}

// Rights are all there are, for an entry that has a command.
func (*Supervisor) Rights(w *catalog.Workload) lifecycle.Rights {
	if w.Command == nil {
		return lifecycle.Rights{}
	}
	// A further replica stays for idleTimeout after it was last needed, so that it does not flap.
	down := model.ScaleDown{ToZero: true, Some: model.ByName, Stabilization: w.Settings.IdleTimeout}
	return lifecycle.Rights{RaiseTo: w.Settings.MaxReplicas, ScaleDown: down, Sole: true}
}

// Raise has processes started as soon as they have room.
func (s *Supervisor) Raise(_ context.Context, spec *catalog.Workload, to int) error {
	return s.change(spec.Ref, func(w *workload) { w.pending = max(w.pending, to-w.running()) })
}

// Lower stops the processes that it is given, and no others.
func (s *Supervisor) Lower(_ context.Context, spec *catalog.Workload, a lifecycle.Action) (bool, error) {
	err := s.change(spec.Ref, func(w *workload) {
		for _, r := range w.replicas {
			if slices.Contains(a.Pods, r.name) {
				s.stop(r)
			}
		}
		w.pending = max(min(w.pending, a.To-w.running()), 0)
	})
	return err == nil, err
}

// Mark has nothing to do, as Lower names the processes.
func (*Supervisor) Mark(context.Context, *catalog.Workload, string, bool) error { return nil }

// Replicas are those of the catalog, which is never behind.
func (*Supervisor) Replicas(_ context.Context, w *catalog.Workload) (int, error) {
	return w.Status().Replicas, nil
}

// changeAt makes a change to the replica at an address, if that is one of the supervisor's.
func (s *Supervisor) changeAt(addr string, change func(*replica)) error {
	return s.do(func() {
		if r := s.replicaAt(addr); r != nil {
			change(r)
		}
	})
}

// calling has a replica count as busy, until done is called.
func (s *Supervisor) calling(addr string) (done func()) {
	var called *replica
	_ = s.changeAt(addr, func(r *replica) { // Once the supervisor has stopped, nothing counts.
		called = r
		r.calls++
	})
	return func() {
		if called != nil {
			_ = s.do(func() { called.calls-- })
		}
	}
}

// Asleep counts a server in full again if it turns out to be awake.
func (s *Supervisor) Asleep(ctx context.Context, server park.Server) (bool, error) {
	asleep, err := s.config.Servers.Asleep(ctx, server)
	if err != nil || asleep {
		return asleep, err
	}
	return false, s.changeAt(server.Addr, func(r *replica) { r.asleep = false })
}

// Park frees a server's room once it is asleep.
func (s *Supervisor) Park(ctx context.Context, server park.Server) error {
	defer s.calling(server.Addr)()
	if err := s.config.Servers.Park(ctx, server); err != nil {
		return err
	}
	return s.changeAt(server.Addr, func(r *replica) { r.asleep = true })
}

// Unpark first takes the server's room back. Its pool has granted that, but the
// file may have been edited since, and the room gone to a process that the pool does not know.
func (s *Supervisor) Unpark(ctx context.Context, server park.Server) error {
	var hasRoom chan struct{}
	err := s.changeAt(server.Addr, func(r *replica) {
		hasRoom = make(chan struct{})
		r.onRoom = hasRoom
	})
	if err != nil {
		return err
	}
	if hasRoom != nil {
		select {
		case <-hasRoom:
		case <-ctx.Done():
			return errors.Join(ctx.Err(), s.changeAt(server.Addr, func(r *replica) { r.onRoom = nil }))
		}
	}
	defer s.calling(server.Addr)()
	return s.config.Servers.Unpark(ctx, server)
}
