package local

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/local/output"
	"github.com/rouse-scaler/rouse/internal/model"
)

// A run is the goroutine that follows one replica. Of that, it reads only what never changes.
type run struct {
	config  Config
	owner   string
	replica *replica
	log     *zap.Logger
	// supervising ends when Rouse shuts down. No event is taken after that.
	supervising context.Context
	events      chan<- event

	process *process
	engine  *engine // Nil unless it is a container.
	shown   *output.Throttle
	signs   signs
	readyAt time.Time
}

func (r *run) report(e event) {
	e.replica = r.replica
	select {
	case r.events <- e:
	case <-r.supervising.Done():
	}
}

func (r *run) fail(f catalog.Failure, note string) {
	r.report(event{kind: failed, failure: &failure{f, note}})
}

// follow returns when all that the command has started has gone. It fails only if there was no process.
func (r *run) follow(wanted context.Context) error {
	if err := r.start(); err != nil {
		return err
	}
	defer r.shown.Flush()
	alive, cancel := context.WithCancel(wanted)
	defer cancel()
	defer context.AfterFunc(r.process.running, cancel)()

	err := r.awaitReady(alive)
	if err == nil {
		r.readyAt = time.Now()
		r.report(event{kind: loaded})
		r.watchHealth(alive)
	}
	switch {
	case wanted.Err() != nil:
	case errors.Is(err, context.DeadlineExceeded):
		message := fmt.Sprintf("it did not answer %s at %s within wakeTimeout",
			r.settings().ReadinessPath, r.replica.addr)
		r.fail(r.replica.explain(message, r.readyAt, time.Now()), "its server was not ready within wakeTimeout")
	default:
		r.reportExit()
	}
	r.stop()
	return nil
}

func (r *run) start() error {
	replica := r.replica
	c := replica.entry.Command
	in, err := replica.invocation(c, withLabels(c, r.owner, replica.uniqueName))
	if err != nil {
		return err
	}
	if r.engine, err = engineOf(c, replica.variables); err != nil {
		return err
	}
	r.signs.ready = make(chan struct{}, 1)
	r.shown = output.NewThrottle(func(line string) {
		if r.config.Output != nil {
			r.config.Output(replica.spec.Ref.Name, line)
		}
	})
	if r.process, err = startProcess(in, output.NewWriter(r.printed)); err != nil {
		return explainStart(err)
	}
	r.log.Info("started a server", zap.Int("pid", r.process.pid),
		zap.String("addr", replica.addr), zap.String("devices", strings.Join(replica.devices, ",")))
	return nil
}

func (r *run) printed(line string) {
	r.replica.log.Add(r.replica.name, line)
	r.shown.Add(line)
	r.signs.read(line)
}

// latest returns the replica's entry as it is now, if that still has its command. So a
// reload may mend readinessPath or stopCommand while the server runs.
func (r *run) latest() *catalog.Workload {
	w := r.config.Catalog.Table().Workload(r.replica.spec.Ref)
	if w != nil && w.Command != nil && w.Command.Equal(r.replica.entry.Command) {
		return w
	}
	return r.replica.entry
}

func (r *run) settings() *model.Settings { return &r.latest().Settings }

func (r *run) reportExit() {
	r.process.awaitOutput()
	exit := r.process.exit
	f := r.replica.explain(exit.String(), r.readyAt, time.Now())
	if exit.Exited() {
		f.ExitCode = new(exit.ExitCode())
	}
	if r.readyAt.IsZero() && exit.Success() {
		f.Message += ", before it was ready; a command must keep its server in the foreground"
	}
	r.fail(f, "its server exited")
}

// leastGrace is what SIGTERM gets after a stopCommand, even one that has used up the stopTimeout.
const leastGrace = 2 * time.Second

// stop is for a replica that has failed too, since parts of it may be left.
func (r *run) stop() {
	c := r.latest().Command
	deadline := time.Now().Add(c.StopTimeout)
	neverRan := r.readyAt.IsZero() && r.process.running.Err() != nil
	if c.Stop != nil {
		r.runStopCommand(c, deadline)
		if soonest := time.Now().Add(leastGrace); deadline.Before(soonest) {
			deadline = soonest
		}
	}
	if killed := r.endProcess(deadline); killed {
		r.log.Warn("killed a server that had not stopped within its stopTimeout",
			zap.Duration("stopTimeout", c.StopTimeout))
	}
	if r.engine != nil {
		r.removeContainer(deadline, neverRan)
	}
}

func (r *run) runStopCommand(c *model.Command, deadline time.Time) {
	in, err := r.replica.invocation(c, c.Stop)
	if err == nil {
		err = runToEnd(in, deadline, r.printed)
	}
	if err != nil {
		r.log.Warn("a stopCommand failed", zap.Error(err))
	}
}

// endProcess has the engine kill a container at the deadline, since a client that runs under sudo is beyond SIGKILL.
func (r *run) endProcess(deadline time.Time) (killed bool) {
	ended := make(chan bool, 1)
	go func() { ended <- r.process.end(deadline) }()
	select {
	case killed = <-ended:
		return killed
	case <-time.After(time.Until(deadline)):
	}
	if r.engine != nil {
		_ = r.engine.remove(r.replica.uniqueName, deadline) // removeContainer makes sure.
	}
	<-ended
	return true
}

// removeContainer keeps the replica's room until the engine says that it has gone. It gives
// up at a shutdown, and if the command may have failed just because there is no engine.
func (r *run) removeContainer(deadline time.Time, neverRan bool) {
	const leastTries, firstWait, longestWait = 3, 100 * time.Millisecond, 5 * time.Second
	for tries := 1; ; tries++ {
		err := r.engine.remove(r.replica.uniqueName, deadline)
		if err == nil {
			return
		}
		if tries == leastTries {
			r.log.Warn("cannot make sure that a container has gone", zap.Error(err))
			r.report(event{kind: lingers, engineErr: err})
		}
		if tries >= leastTries && (neverRan || r.supervising.Err() != nil) {
			return
		}
		time.Sleep(min(firstWait<<min(tries-1, 10), longestWait))
	}
}
