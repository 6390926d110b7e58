package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/catalog/file"
)

const (
	// probeInterval bounds how late a ready server is noticed. Nothing announces that.
	probeInterval = 15 * time.Millisecond
	// grace is the time between SIGTERM and SIGKILL. By then a server has no request.
	grace = 10 * time.Second
)

// A state is the stage of a replica's life. Only the supervisor's goroutine changes it.
type state int

const (
	loading  state = iota // It has not yet passed a check.
	serving               // The catalog lists it.
	stopping              // Its process group is being ended, and still holds its room.
)

// A replica is one run of a command.
type replica struct {
	// These never change.
	name, addr string
	spec       *catalog.Workload // As it was at the start.
	devices    []string
	started    time.Time
	cancel     context.CancelFunc

	state     state
	readyAt   time.Time
	dismissed bool // It was told to stop, and did not fail.
	outdated  bool // It is not as the file would have it now.

	// asleep is set from when its server has been parked until it has its room back.
	// onRoom, if set, is to be closed then.
	asleep bool
	onRoom chan struct{}
}

// An event is news of a replica's process. Its last is always gone.
type event struct {
	replica *replica
	kind    eventKind
	failure *failure
}

type eventKind int

const (
	loaded eventKind = iota
	failed
	gone
)

// A failure is what operators are told, and a note for clients.
type failure struct {
	catalog.Failure
	note string
}

// start adds a replica to a workload. ctx is the supervisor's.
func (s *Supervisor) start(ctx context.Context, w *workload, devices []string, now time.Time) {
	s.started++
	wanted, cancel := context.WithCancel(ctx)
	addr, err := s.freeAddr()
	r := &replica{name: fmt.Sprintf("%s-%d", w.spec.Ref.Name, s.started), addr: addr, spec: w.spec, devices: devices, started: now, cancel: cancel}
	w.replicas = append(w.replicas, r)
	w.pending--
	w.down = false

	report := func(kind eventKind, f *failure) {
		select {
		case s.events <- event{r, kind, f}:
		case <-ctx.Done():
		}
	}
	s.watching.Go(func() {
		defer report(gone, nil)
		defer cancel()
		if err == nil {
			err = s.run(wanted, r, report)
		}
		if err != nil {
			report(failed, &failure{catalog.Failure{Message: err.Error()}, "its server could not be started"})
		}
	})
}

// run follows a replica's process group from its start until it has gone. It
// returns an error only if there was no process.
func (s *Supervisor) run(wanted context.Context, r *replica, report func(eventKind, *failure)) error {
	args, env := expand(r.spec.Command, r.addr, r.devices, os.Environ())
	var err error
	if args[0], err = file.FindProgram(r.spec.Command); err != nil {
		return err
	}
	out := newOutput(r.spec.Ref.Name, s.config.Output)
	p, err := startProcess(args, env, out)
	if err != nil {
		return explainStart(err)
	}
	s.config.Log.Info("started a server", zap.String("replica", r.name), zap.Int("pid", p.pid), zap.String("addr", r.addr), zap.String("devices", strings.Join(r.devices, ",")))

	alive, cancel := context.WithCancel(wanted)
	defer cancel()
	defer context.AfterFunc(p.running, cancel)()
	err = s.awaitReady(alive, r)
	if err == nil {
		report(loaded, nil)
		<-alive.Done()
	}

	p.terminate(grace)
	switch {
	case wanted.Err() != nil:
	case errors.Is(err, context.DeadlineExceeded):
		message := fmt.Sprintf("it did not answer %s at %s within wakeTimeout", r.spec.Settings.ReadinessPath, r.addr)
		report(failed, &failure{catalog.Failure{Message: message, Output: out.lastLines()}, "its server was not ready within wakeTimeout"})
	default:
		p.awaitOutput()
		f := &failure{catalog.Failure{Message: p.exit.String(), Output: out.lastLines()}, "its server exited"}
		if p.exit.Exited() {
			f.ExitCode = new(p.exit.ExitCode())
		}
		if err != nil && p.exit.Success() {
			f.Message += ", before it was ready; a command must keep its server in the foreground"
		}
		report(failed, f)
	}
	p.wait()
	return nil
}

// awaitReady fails with DeadlineExceeded after the model's wakeTimeout.
func (s *Supervisor) awaitReady(ctx context.Context, r *replica) error {
	for ticks := time.Tick(probeInterval); ; {
		// A reload may mend readinessPath or wakeTimeout while the server loads.
		settings := &r.spec.Settings
		if w := s.config.Catalog.Table().Workload(r.spec.Ref); w != nil {
			settings = &w.Settings
		}
		limited, cancel := context.WithDeadline(ctx, r.started.Add(settings.WakeTimeout))
		_, ready := s.config.Check(limited, r.addr, settings)
		err := limited.Err()
		if cancel(); ready {
			return nil
		} else if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticks:
		}
	}
}
