package local

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/local/output"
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
	name string
	variables
	spec *catalog.Workload // As it was at the start.
	// entry has its command. It is spec, unless the command of that has failed and an earlier one stands in.
	entry   *catalog.Workload
	log     *output.Log
	started time.Time
	cancel  context.CancelFunc

	state     state
	readyAt   time.Time
	dismissed bool // It was told to stop, and did not fail.
	outdated  bool // It is not as the file would have it now, or is sick.
	// elsewhere says where it listens, while that is not where it should.
	elsewhere string
	// engineErr says why its container is not known to have gone.
	engineErr error
	health

	// asleep is set from when its server has been parked until it has its room back.
	// onRoom, if set, is to be closed then.
	asleep bool
	onRoom chan struct{}
}

// An event is news of a replica's process. Its last is always gone.
type event struct {
	replica   *replica
	kind      eventKind
	failure   *failure
	check     check
	elsewhere string
	engineErr error
}

type eventKind int

const (
	misplaced eventKind = iota
	loaded
	checked
	failed
	lingers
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
	r := &replica{
		name:      fmt.Sprintf("%s-%d", w.spec.Ref.Name, s.started),
		variables: variables{addr: addr, uniqueName: uniqueName(w.spec.Ref.Name), devices: devices},
		spec:      w.spec,
		entry:     w.entry(),
		log:       &w.log,
		started:   now,
		cancel:    cancel,
	}
	w.replicas = append(w.replicas, r)
	w.pending--
	w.down = false

	run := &run{config: s.config, owner: s.owner, replica: r, supervising: ctx, events: s.events}
	run.log = s.config.Log.With(zap.String("replica", r.name))
	sweepsFirst := s.sweeps[engineKeyOf(r.entry.Command)] == sweepFailed
	s.watching.Go(func() {
		defer run.report(event{kind: gone})
		defer cancel()
		if sweepsFirst {
			s.removeLeftovers(r.entry.Command)
		}
		if err == nil {
			err = run.follow(wanted)
		}
		if err != nil {
			run.fail(catalog.Failure{Message: err.Error()}, "its server could not be started")
		}
	})
}

// explain returns a failure with what the replica has printed.
func (r *replica) explain(message string, readyAt, now time.Time) catalog.Failure {
	const shownLines = 20
	// A server that has been at work may have printed errors that it has got over.
	since := readyAt
	if longAgo := now.Add(-time.Minute); !readyAt.IsZero() && longAgo.After(readyAt) {
		since = longAgo
	}
	lines := r.log.Of(r.name, time.Time{})
	return catalog.Failure{
		Message: message,
		Cause:   output.Cause(r.log.Of(r.name, since)),
		Output:  lines[max(len(lines)-shownLines, 0):],
	}
}
