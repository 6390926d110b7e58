package autoscale

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/rouse-scaler/rouse/internal/autoscale/lifecycle"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/park"
	"github.com/rouse-scaler/rouse/internal/podclient"
)

const (
	// raiseTimeout is short, since a push to KEDA waits for the write.
	raiseTimeout = time.Second
	writeTimeout = 5 * time.Second
	// leastCallTimeout is the time for a call to a model that loads quickly, or whose load time is unknown.
	leastCallTimeout = 30 * time.Second
)

// A Task is an action that has been started.
type Task struct {
	lifecycle.Action

	autoscaler *Autoscaler
	workload   *catalog.Workload
	run        *run
	parking    *model.Settings
	timeout    time.Duration
	cancel     func()
	finished   chan struct{}

	result    lifecycle.Result
	cancelled bool
}

func (a *Autoscaler) newTask(d Decision, r *run, action lifecycle.Action) *Task {
	t := &Task{
		Action:     action,
		autoscaler: a,
		workload:   d.Workload,
		run:        r,
		parking:    r.parking,
		timeout:    writeTimeout,
		cancel:     func() {},
		finished:   make(chan struct{}),
	}
	switch {
	case t.Kind == lifecycle.Raise:
		t.timeout = raiseTimeout
	case t.Kind == lifecycle.Unpark && t.parking.Park.UnparkIsLoad():
		t.timeout = d.Workload.Settings.WakeTimeout
	case t.Kind.CallsServers():
		t.timeout = a.callTimeout(d.Workload, d.Demand)
	}
	return t
}

// callTimeout bounds a call to a workload's servers by what the alternative costs, which is to load it again.
func (a *Autoscaler) callTimeout(w *catalog.Workload, demand model.Demand) time.Duration {
	return min(max(2*a.LoadTime(w, demand), leastCallTimeout), w.Settings.WakeTimeout)
}

func (t *Task) log() *zap.Logger {
	return t.autoscaler.config.Log.With(zap.Stringer("object", t.workload.Ref))
}

// Do makes the task's calls, and returns when they have ended.
func (t *Task) Do(ctx context.Context) {
	limited, cancel := context.WithTimeout(ctx, t.timeout)
	defer cancel()
	t.result = t.do(limited)
	t.cancelled = ctx.Err() != nil
}

func (t *Task) do(ctx context.Context) (r lifecycle.Result) {
	driver := t.autoscaler.config.Driver
	servers := t.autoscaler.config.Servers
	switch t.Kind {
	case lifecycle.Raise:
		r.Err = driver.Raise(ctx, t.workload, t.To)
	case lifecycle.Mark:
		r.Err = t.mark(ctx)
	case lifecycle.Lower:
		r.Lowered, r.Err = driver.Lower(ctx, t.workload, t.Action)
	case lifecycle.Recount:
		r.Replicas, r.Err = driver.Replicas(ctx, t.workload)
	case lifecycle.Ask:
		return t.ask(ctx)
	case lifecycle.Park:
		return t.change(ctx, servers.Park, lifecycle.Asleep)
	case lifecycle.Unpark:
		return t.change(ctx, servers.Unpark, lifecycle.Awake)
	case lifecycle.None:
	}
	return r
}

func (t *Task) mark(ctx context.Context) error {
	for _, pod := range slices.Concat(t.Unmark, t.Pods) {
		marked := slices.Contains(t.Pods, pod)
		if err := t.autoscaler.config.Driver.Mark(ctx, t.workload, pod, marked); err != nil {
			return err
		}
	}
	return nil
}

// ask finds the servers' state. One that is asleep or lacks the routes stands for all.
func (t *Task) ask(ctx context.Context) lifecycle.Result {
	state := lifecycle.Silent
	for _, pod := range t.Servers {
		asleep, err := t.autoscaler.config.Servers.Asleep(ctx, park.ServerAt(pod.Addr, t.parking))
		_, unsupported := errors.AsType[park.UnsupportedError](err)
		switch {
		case unsupported:
			return lifecycle.Result{Servers: lifecycle.Unsupported, Err: err}
		case asleep:
			state = lifecycle.Asleep
		case err == nil && state == lifecycle.Silent:
			state = lifecycle.Awake
		}
	}
	return lifecycle.Result{Servers: state}
}

// change has call bring each server to a state.
func (t *Task) change(
	ctx context.Context, call func(context.Context, park.Server) error, to lifecycle.ServerState,
) lifecycle.Result {
	began := time.Now()
	reached := false
	var err error
	for _, pod := range t.Servers {
		err = call(ctx, park.ServerAt(pod.Addr, t.parking))
		if t.workload.Status().Static && podclient.Unreachable(err) {
			continue // Not every endpoint of a model file has a server.
		}
		reached = err == nil
		if !reached {
			break
		}
	}
	if !reached {
		return lifecycle.Result{Servers: lifecycle.Failed, Err: err}
	}
	t.log().Info(t.verb()+"ed a server", zap.Duration("after", time.Since(began).Round(time.Millisecond)))
	return lifecycle.Result{Servers: to}
}

func (t *Task) verb() string {
	if t.Kind == lifecycle.Park {
		return "park"
	}
	return "unpark"
}

// Finish gives the result of Do to the workload's lifecycle.
func (t *Task) Finish(now time.Time) {
	a := t.autoscaler
	a.runner.mu.Lock()
	defer a.runner.mu.Unlock()
	defer close(t.finished)
	if t.cancelled {
		t.result.Servers = lifecycle.Unasked
	} else {
		t.noteResult()
	}
	if t.Kind == lifecycle.Raise && t.To > 1 && t.result.Err == nil {
		t.run.raisedAboveOne = now
	}
	t.run.task = nil
	if t.run.machine.Finish(t.result, now) {
		a.config.Changes.Add(t.workload.SizedBy.Key)
	}
}

// noteResult keeps what the status shows of a failure. It logs one that is new.
func (t *Task) noteResult() {
	r := t.run
	err := t.result.Err
	switch t.Kind {
	case lifecycle.Raise:
		if err != nil && r.raiseErr == nil {
			t.log().Warn("cannot scale directly; KEDA and the HPA will, more slowly", zap.Error(err))
		}
		r.raiseErr = err
	case lifecycle.Ask:
		t.noteAnswer()
	case lifecycle.Park, lifecycle.Unpark:
		r.parkWarning = ""
		if err != nil {
			t.log().Warn("cannot "+t.verb()+" a server, so it is stopped", zap.Error(err))
			r.parkWarning = fmt.Sprintf("it was stopped when it failed to %s: %v", t.verb(), err)
		}
	default:
		if err != nil && r.lowerErr == nil {
			t.log().Warn("cannot scale down directly; KEDA and the HPA will, and may remove a busy pod", zap.Error(err))
		}
		r.lowerErr = err
	}
}

func (t *Task) noteAnswer() {
	const noEffect = "park has no effect: "
	r := t.run
	switch t.result.Servers {
	case lifecycle.Unsupported:
		warning := noEffect + t.result.Err.Error()
		if warning != r.parkWarning {
			t.log().Warn(warning)
		}
		r.parkWarning = warning
	case lifecycle.Awake, lifecycle.Asleep:
		if strings.HasPrefix(r.parkWarning, noEffect) {
			r.parkWarning = ""
		}
	default:
	}
}
