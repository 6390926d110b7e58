package local

import (
	"fmt"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/autoscale/policy"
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
	spec    *catalog.Workload
	removed bool // It has left the file, and spec is the last that was seen.

	want       int
	need       policy.Peak
	replicas   []*replica // Oldest first.
	crowdedOut bool       // A replica is wanted or parked, but others' processes still have its GPUs.
	loadTime   time.Duration

	setback
}

// A setback is what a workload remembers of its command's failures.
type setback struct {
	failure  *failure
	failures int // In a row.
	backOff  time.Duration
	retryAt  time.Time
	down     bool // The last replica failed, and no other has been started.
}

func (w *workload) configure(spec *catalog.Workload) {
	if w.removed = spec == nil || spec.Command == nil; w.removed {
		w.want = 0
		return
	}
	if !spec.Command.Equal(w.spec.Command) {
		w.setback, w.loadTime = setback{}, 0 // Whoever mends a command should not have to wait.
	}
	w.spec = spec
}

// resize takes a decision. Outside a pool, a further replica stays for idleTimeout
// after it was last needed, as an HPA would keep it, so that it does not flap.
func (w *workload) resize(replicas int, now time.Time) {
	if w.removed {
		return
	}
	if replicas == 0 || w.spec.Group != nil {
		w.need = policy.Peak{}
	}
	w.need.Add(float64(replicas), now, w.spec.Settings.IdleTimeout)
	w.want = min(int(w.need.Value()), w.spec.Settings.MaxReplicas)
}

// current reports whether a replica is as the file would have it now.
func (w *workload) current(r *replica, pools model.Pools) bool {
	was, is := r.spec, w.spec
	pool, _ := pools.Find(is.Settings.Pool)
	return was.Command.Equal(is.Command) && was.Settings.Pool == is.Settings.Pool && was.Settings.GPUs == is.Settings.GPUs &&
		(r.devices == nil) == (pool.Devices == nil) && !slices.ContainsFunc(r.devices, func(id string) bool { return !slices.Contains(pool.Devices, id) })
}

// chooseSurplus keeps the oldest replicas that are current, and drains the rest.
// One that is wanted again while it drains goes back to work.
func (w *workload) chooseSurplus(pools model.Pools) {
	kept := 0
	for _, r := range w.replicas {
		switch {
		case r.state == stopping:
		case kept == w.want || !w.current(r, pools):
			r.state = draining
		case r.readyAt.IsZero():
			r.state, kept = loading, kept+1
		default:
			r.state, kept = serving, kept+1
		}
	}
}

// mayStart counts the replicas that are on their way out, as they still hold their memory.
func (w *workload) mayStart(now time.Time) bool {
	return len(w.replicas) < w.want && !now.Before(w.retryAt)
}

func (w *workload) loaded(r *replica, now time.Time) {
	r.readyAt, w.loadTime, w.failure = now, now.Sub(r.started), nil
}

// failed records a failure, and reports whether it counts. That of a replica
// which was to go anyway does not.
func (w *workload) failed(r *replica, f *failure, now time.Time) bool {
	counts := r.state < draining
	if r.state = stopping; !counts {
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
	w.failure, w.failures, w.retryAt = f, w.failures+1, now.Add(w.backOff)
	if w.down = !slices.ContainsFunc(w.replicas, func(r *replica) bool { return r.state < draining }); w.down {
		w.resize(0, now) // Until the autoscaler has seen the failure.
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
		if r.state >= draining && r.devices != nil {
			s.LeavingDevices = append(s.LeavingDevices, r.devices)
		}
		if r.state == stopping {
			s.Counts.Terminating++
			continue
		}
		s.Counts.Running++
		s.Newest = r.started
		if r.state < draining && r.devices != nil {
			s.Devices = append(s.Devices, r.devices)
		}
		if r.state == serving {
			s.Counts.Ready++
			s.Pods = append(s.Pods, catalog.Pod{Name: r.name, Addr: r.addr, State: catalog.Ready, Local: true})
		}
	}
	s.Replicas, s.Startup = max(w.want, s.Counts.Running), w.startup(now)
	s.Startup.Usual = w.loadTime
	return s
}

// startup says why a request would wait, if it had to.
func (w *workload) startup(now time.Time) catalog.Startup {
	if i := slices.IndexFunc(w.replicas, func(r *replica) bool { return r.state == serving }); i >= 0 {
		return catalog.Startup{Wait: wait.Wait{Cause: wait.Unreachable}, Since: w.replicas[i].readyAt}
	}
	if i := slices.IndexFunc(w.replicas, func(r *replica) bool { return r.state == loading }); i >= 0 {
		// A server that listens elsewhere looks no different from one that is slow to load.
		detail := fmt.Sprintf("it has yet to pass %s at %s, which is its %s", w.spec.Settings.ReadinessPath, w.replicas[i].addr, model.PortVariable)
		return catalog.Startup{Wait: wait.Wait{Cause: wait.Loading, Detail: detail}, Since: w.replicas[i].started}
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
