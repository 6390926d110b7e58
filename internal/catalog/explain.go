package catalog

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/model/wait"
)

// A RefusalError is a cause for WakeErr or Missing that is not a mistake in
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
	LoadTime time.Duration // As in model.Demand.
	// Notice is what the pools say of the model.
	Notice model.Notice
}

// TrafficOf returns as much of the model's Traffic as its demand shows.
func (m *Model) TrafficOf(d model.Demand, now time.Time) Traffic {
	t := Traffic{Held: d.Held, Wanted: d.Held > 0 || d.Batch.Waking, LoadTime: d.LoadTime}
	if d.Waking(m.Settings, now) {
		t.Wanted, t.Waking = true, now.Sub(d.WakeStarted)
	}
	return t
}

const (
	// kedaLag is far longer than KEDA takes to act on what it has been told.
	kedaLag = 5 * time.Second
	// endpointLag is the time that a ready pod may take to reach its Service's
	// endpoints, and to pass Rouse's check.
	endpointLag = 3 * time.Second
)

// Explain says why the requests for a live model wait, or would. Clients, status
// and metrics all have their answer from here.
func (m *Model) Explain(t Traffic, now time.Time) wait.Wait {
	switch {
	case t.Serving && t.Held > 0:
		return wait.Wait{Cause: wait.Busy}
	case t.Serving:
		return wait.Wait{}
	case m.Refusal() != nil:
	case t.Notice.Note != "":
		return wait.Wait{Cause: wait.Pool, Note: t.Notice.Note, Usual: t.Notice.UnparkTime}
	case t.Notice.Parked && t.Wanted:
		return wait.Wait{Cause: wait.Unparking, Usual: t.Notice.UnparkTime}
	case t.Notice.Parked, t.Notice.Draining && !t.Wanted:
		return wait.Wait{} // Its pods are ready, and are left alone on purpose.
	}
	// While some variant has replicas, those at zero may simply not be wanted.
	some := slices.ContainsFunc(m.Variants, func(w *Workload) bool { return w.Status().Replicas > 0 })
	var soonest wait.Wait
	for _, w := range m.Variants {
		unwanted := w.Status().Replicas == 0 && (some || w.Retired())
		if why := w.explain(t, now); !unwanted && (soonest.Cause == "" || why.EndsBefore(soonest)) {
			soonest = why
		}
	}
	soonest.Permanent = m.Refusal() != nil
	if !t.Wanted && soonest.Cause.Routine() {
		return wait.Wait{}
	}
	return soonest
}

func (w *Workload) explain(t Traffic, now time.Time) wait.Wait {
	s := w.Status()
	why := s.Startup.Wait
	why.Usual, why.Elapsed = cmp.Or(why.Usual, t.LoadTime), t.Waking
	switch {
	case w.WakeErr != nil:
		return Refused(w.WakeErr)
	case s.Static:
		why.Cause = wait.Loading
	case why.Cause == wait.Loading:
		why.Elapsed = max(now.Sub(s.Startup.Since), 0)
	case why.Cause == wait.Unreachable && (t.Loading || now.Sub(s.Startup.Since) < max(endpointLag, why.Usual)):
		// A pod with no readinessProbe is ready before it has loaded.
		why.Cause, why.Detail = wait.Loading, ""
	case why.Cause != "":
	// In the remaining cases, only the Service's endpoints can be seen.
	case s.Ready() > 0:
		why.Cause = wait.Unreachable
	case len(s.Pods) > 0:
		why.Cause = wait.Loading
	case s.Replicas == 0 && t.Waking > w.PollInterval+kedaLag:
		why.Cause = wait.KEDANotReacting
		why.Detail = cmp.Or(s.Problems.Autoscaler, "the workload is still at 0; check that KEDA's operator runs, and reaches the trigger's scalerAddress")
	default:
		why.Cause = wait.Starting
	}
	return why
}

// Refused returns the wait of a model that err keeps from waking.
func Refused(err error) wait.Wait {
	if refusal, ok := errors.AsType[RefusalError](err); ok {
		return refusal.Wait
	}
	return wait.Wait{Cause: wait.Misconfigured, Note: err.Error(), Permanent: true}
}

// Refusal says why no variant of the model can be woken, or is nil.
func (m *Model) Refusal() error {
	wanted := func(w *Workload) bool { return !w.Retired() }
	if slices.ContainsFunc(m.Variants, func(w *Workload) bool { return wanted(w) && !w.CannotWake() }) {
		return nil
	}
	first := m.Variants[slices.IndexFunc(m.Variants, wanted)]
	if first.WakeErr != nil {
		return first.WakeErr
	}
	return RefusalError{first.Status().Startup.Wait}
}
