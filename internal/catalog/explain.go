package catalog

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/model/wait"
)

// A Startup is how far a workload has come: the state of the pod that is
// nearest to serving. Its Wait is zero if there is no pod to be seen.
type Startup struct {
	wait.Wait
	// Since is when that pod began to load or, if it is ready, became so.
	Since time.Time
}

// Problems say what is wrong with the objects that a model depends on.
type Problems struct{ Workload, Service, Autoscaler string }

// A RefusalError is a cause for Unwakeable or Missing that is not a mistake in
// the model's objects.
type RefusalError struct{ wait.Wait }

func (e RefusalError) Error() string { return e.Message() }

// Paused returns the error for a model that someone keeps at zero.
func Paused(note string) error {
	return RefusalError{wait.Wait{Cause: wait.Paused, Note: note, Permanent: true}}
}

// Traffic is what a model's requests add to the catalog's knowledge of it.
type Traffic struct {
	// Serving is set if requests get a pod, now or when one has room.
	Serving bool
	// Loading is set if a pod answers Rouse's check, but is not ready.
	Loading bool
	Held    int
	// Wanted is set if the model should have a pod, and Waking says for how long
	// it has lacked one.
	Wanted   bool
	Waking   time.Duration
	LoadTime time.Duration // That of the last wake.
	PoolNote string
}

// TrafficOf returns as much of o's Traffic as its demand shows.
func TrafficOf(d model.Demand, o *Workload, now time.Time) Traffic {
	t := Traffic{Held: d.Held, Wanted: d.Held > 0, LoadTime: d.LoadTime}
	if d.Waking(&o.Settings, now) {
		t.Wanted, t.Waking = true, now.Sub(d.WakeStarted)
	}
	return t
}

const (
	// reaction is far longer than KEDA takes to act on what it has been told.
	reaction = 5 * time.Second
	// settling is the time that a ready pod may take to reach its Service's
	// endpoints, and to pass Rouse's check.
	settling = 3 * time.Second
)

// Explain says why the requests for o's model wait, or would. Clients, status
// and metrics all have their answer from here.
func (o *Workload) Explain(t Traffic, now time.Time) wait.Wait {
	switch {
	case !o.Live():
		return Refused(o.Problem())
	case t.Serving && t.Held > 0:
		return wait.Wait{Cause: wait.Busy, Detail: o.Status().Problems.Workload}
	case t.Serving:
		return wait.Wait{}
	case t.PoolNote != "" && o.Refusal() == nil:
		return wait.Wait{Cause: wait.Pool, Note: t.PoolNote}
	}
	// A variant at zero may be one that is not asked for, if another is.
	some := slices.ContainsFunc(o.Variants, func(v *Workload) bool { return v.Status().Replicas > 0 })
	var nearest wait.Wait
	for _, v := range o.Variants {
		if w := v.startup(t, now); (!some || v.Status().Replicas > 0) && (nearest.Cause == "" || w.EndsBefore(nearest)) {
			nearest = w
		}
	}
	nearest.Permanent = o.Refusal() != nil
	if !t.Wanted && nearest.Cause.Routine() {
		return wait.Wait{}
	}
	return nearest
}

func (o *Workload) startup(t Traffic, now time.Time) wait.Wait {
	w := o.Status()
	found := w.Startup.Wait
	found.Usual, found.Elapsed = cmp.Or(found.Usual, t.LoadTime), t.Waking
	switch {
	case o.WakeErr != nil:
		return Refused(o.WakeErr)
	case w.Static:
		found.Cause = wait.Loading
	case found.Cause == wait.Loading:
		found.Elapsed = max(now.Sub(w.Startup.Since), 0)
	case found.Cause == wait.Unreachable && (t.Loading || now.Sub(w.Startup.Since) < max(settling, found.Usual)):
		// A pod with no readinessProbe is ready before it has loaded.
		found.Cause, found.Detail = wait.Loading, ""
	case found.Cause != "":
	// From here on, no pod is to be seen but through the Service.
	case w.Ready() > 0:
		found.Cause = wait.Unreachable
	case len(w.Pods) > 0:
		found.Cause = wait.Loading
	case w.Replicas == 0 && t.Waking > o.PollInterval+reaction:
		found.Cause = wait.KEDANotReacting
		found.Detail = cmp.Or(w.Problems.Autoscaler, "the workload is still at 0; check that KEDA's operator runs, and reaches the trigger's scalerAddress")
	default:
		found.Cause = wait.Starting
	}
	return found
}

// Refused returns the wait of a model that err keeps from waking.
func Refused(err error) wait.Wait {
	if refusal, ok := errors.AsType[RefusalError](err); ok {
		return refusal.Wait
	}
	return wait.Wait{Cause: wait.Misconfigured, Note: err.Error(), Permanent: true}
}

// CannotWake reports whether o will get no pod until someone mends something.
func (o *Workload) CannotWake() bool { return o.WakeErr != nil || o.Status().Startup.Permanent }

// Refusal says why no variant of the model can be woken, or is nil.
func (o *Workload) Refusal() error {
	for _, v := range o.Variants {
		if !v.CannotWake() {
			return nil
		}
	}
	if startup := o.Status().Startup; o.WakeErr == nil && startup.Permanent {
		return RefusalError{startup.Wait}
	}
	return o.WakeErr
}
