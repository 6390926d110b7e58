package local

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/model/wait"
)

const (
	firstBackOff   = time.Second
	longestBackOff = time.Minute
	// stableAfter is how long a server must serve for earlier failures to be forgotten.
	stableAfter = 10 * time.Second
)

// A workload is an entry of the model file, and its processes. Its methods do
// no I/O and read no clock.
type workload struct {
	spec *catalog.Workload
	// removedAt is when it left the file, or zero. spec is then the last that was seen.
	removedAt time.Time

	pending    int        // The replicas that are wanted, and not yet started.
	replicas   []*replica // Oldest first.
	crowdedOut bool       // A replica is wanted or parked, but others' processes still have its GPUs.
	loadTime   time.Duration

	crashes
}

// crashes is what a workload remembers of its command's failures.
type crashes struct {
	failure  *failure
	failures int // In a row.
	backOff  time.Duration
	retryAt  time.Time
	down     bool // The last replica failed, and no other has been started.
}

func (w *workload) configure(spec *catalog.Workload, pools model.Pools, now time.Time) {
	if spec == nil || spec.Command == nil {
		w.pending = 0
		w.crowdedOut = false
		w.removedAt = cmp.Or(w.removedAt, now)
		return
	}
	if !spec.Command.Equal(w.spec.Command) {
		w.crashes = crashes{} // Whoever mends a command should not have to wait.
		w.loadTime = 0
	}
	w.spec = spec
	w.removedAt = time.Time{}
	for _, r := range w.replicas {
		r.outdated = !w.current(r, pools)
	}
}

// current reports whether a replica is as the file would have it now.
func (w *workload) current(r *replica, pools model.Pools) bool {
	was, is := &r.spec.Settings, &w.spec.Settings
	pool, _ := pools.Find(is.Pool)
	foreign := func(device string) bool { return !slices.Contains(pool.Devices, device) }
	sameDevices := (r.devices == nil) == (pool.Devices == nil) && !slices.ContainsFunc(r.devices, foreign)
	return r.spec.Command.Equal(w.spec.Command) && was.Pool == is.Pool && was.GPUs == is.GPUs && sameDevices
}

// running counts the replicas that are not being stopped.
func (w *workload) running() (n int) {
	for _, r := range w.replicas {
		if r.state != stopping {
			n++
		}
	}
	return n
}

// mayStart has a new replica wait for one that is on its way out, as that still holds its memory.
func (w *workload) mayStart(now time.Time) bool {
	leaving := len(w.replicas) - w.running()
	return w.pending > leaving && !now.Before(w.retryAt)
}

// inUse reports whether a replica serves, or is meant to.
func (r *replica) inUse() bool { return r.state != stopping && !r.outdated }

func (w *workload) loaded(r *replica, now time.Time) {
	if r.state == loading {
		r.state = serving
	}
	r.readyAt = now
	w.loadTime = now.Sub(r.started)
	w.failure = nil
}

// failed records a failure, and reports whether it counts. That of a replica
// which was to go anyway does not.
func (w *workload) failed(r *replica, f *failure, now time.Time) bool {
	counts := r.inUse() && w.removedAt.IsZero()
	r.state = stopping
	if !counts {
		return false
	}
	served := !r.readyAt.IsZero()
	if served && now.Sub(r.readyAt) >= stableAfter {
		w.failures = 0
	}
	w.backOff = min(firstBackOff<<min(w.failures, 10), longestBackOff)
	if served && w.failures == 0 {
		w.backOff = 0 // One crash is no reason to refuse anyone.
	}
	f.At = now
	w.failure = f
	w.failures++
	w.retryAt = now.Add(w.backOff)
	w.down = !slices.ContainsFunc(w.replicas, (*replica).inUse)
	if w.down {
		w.pending = 0 // Until the autoscaler has seen the failure.
	}
	return true
}

func (w *workload) forget(r *replica) {
	w.replicas = slices.DeleteFunc(w.replicas, func(other *replica) bool { return other == r })
	if r.dismissed && !r.readyAt.IsZero() {
		w.failures = 0
	}
}

// status describes the workload to the catalog.
func (w *workload) status(now time.Time) catalog.Status {
	s := catalog.Status{Down: w.down, CrowdedOut: w.crowdedOut}
	if w.failure != nil {
		s.Failure = &w.failure.Failure
	}
	for _, r := range w.replicas {
		r.describe(&s)
	}
	if w.spec.Command != nil {
		s.Revision = w.spec.Command.Revision()
	}
	s.Replicas = s.Counts.Running + w.pending
	s.Startup = w.startup(now)
	s.Startup.Usual = w.loadTime
	return s
}

func (r *replica) describe(s *catalog.Status) {
	switch {
	case r.devices == nil:
	case r.inUse():
		s.Devices = append(s.Devices, r.devices)
	default:
		s.LeavingDevices = append(s.LeavingDevices, r.devices)
	}
	if r.state == stopping {
		s.Counts.Terminating++
		return
	}
	s.Counts.Running++
	s.Newest = r.started
	s.Owned = append(s.Owned, catalog.OwnedPod{Name: r.name, Ready: r.state == serving, Outdated: r.outdated})
	if r.state == serving && !r.outdated {
		s.Counts.Ready++
		s.Pods = append(s.Pods, catalog.Pod{Name: r.name, Addr: r.addr, State: catalog.Ready, Local: true})
	}
}

// first returns the oldest replica that is in use, and in a state.
func (w *workload) first(in state) *replica {
	for _, r := range w.replicas {
		if r.state == in && !r.outdated {
			return r
		}
	}
	return nil
}

// startup says why a request would wait, if it had to.
func (w *workload) startup(now time.Time) catalog.Startup {
	if r := w.first(serving); r != nil {
		return catalog.Startup{Wait: wait.Wait{Cause: wait.Unreachable}, Since: r.readyAt}
	}
	if r := w.first(loading); r != nil {
		// A server that listens elsewhere looks no different from one that is slow to load.
		detail := fmt.Sprintf("it has yet to pass %s at %s, which is its %s",
			w.spec.Settings.ReadinessPath, r.addr, model.PortVariable)
		return catalog.Startup{Wait: wait.Wait{Cause: wait.Loading, Detail: detail}, Since: r.started}
	}
	why := wait.Wait{Cause: wait.Starting}
	switch {
	case w.failure != nil && now.Before(w.retryAt):
		why = wait.Wait{Cause: wait.CrashLoop, Note: w.failure.note, Detail: w.failure.Message, Permanent: true, BackOff: w.backOff}
	case w.crowdedOut:
		why.Cause = wait.Pool
	case len(w.replicas) > 0:
		why.Detail = "its last server has yet to finish its requests and exit"
	}
	return catalog.Startup{Wait: why}
}
