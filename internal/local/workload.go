package local

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/local/output"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/model/wait"
)

const (
	firstBackOff   = time.Second
	longestBackOff = time.Minute
	// stableAfter is how long a server must serve for earlier failures to be forgotten.
	stableAfter = 10 * time.Second
	// mostCrashes in a row, of servers that had been ready, are waited out. After more, requests are refused.
	mostCrashes = 3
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
	log        output.Log
	// lastGood is the entry of the last replica that became ready.
	lastGood *catalog.Workload

	crashes
}

// crashes is what a workload remembers of its command's failures.
type crashes struct {
	// lastFailure is also the failure, until a replica is ready again.
	failure, lastFailure *failure
	total                int
	failures             int // In a row.
	backOff              time.Duration
	retryAt              time.Time
	refuses              bool // Until retryAt.
	down                 bool // The last replica failed, and no other has been started.
	// standIn is an earlier entry, whose command runs since the present one has failed.
	standIn *catalog.Workload
}

// entry returns that whose command a new replica runs.
func (w *workload) entry() *catalog.Workload { return cmp.Or(w.standIn, w.spec) }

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
	if w.standIn != nil && !w.hasRoomFor(w.standIn) {
		w.standIn = nil
	}
	for _, r := range w.replicas {
		r.outdated = !w.current(r, pools) || !r.sickSince.IsZero()
	}
}

// current reports whether a replica is as the file would have it now.
func (w *workload) current(r *replica, pools model.Pools) bool {
	was, is := &r.spec.Settings, &w.spec.Settings
	pool, _ := pools.Find(is.Pool)
	foreign := func(device string) bool { return !slices.Contains(pool.Devices, device) }
	sameDevices := (r.devices == nil) == (pool.Devices == nil) && !slices.ContainsFunc(r.devices, foreign)
	return r.entry.Command.Equal(w.entry().Command) && was.Pool == is.Pool && was.GPUs == is.GPUs && sameDevices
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
	r.elsewhere = ""
	w.loadTime = now.Sub(r.started)
	w.lastGood = r.entry
	w.failure = nil
}

func (w *workload) remember(f *failure, now time.Time) {
	f.At = now
	w.failure = f
	w.lastFailure = f
	w.total++
}

// hasRoomFor reports whether an earlier entry's command fits in the room that the present one gets.
func (w *workload) hasRoomFor(earlier *catalog.Workload) bool {
	was, is := &earlier.Settings, &w.spec.Settings
	return was.Pool == is.Pool && was.GPUs <= is.GPUs
}

// goBack is for a replica that has failed to load. It reports whether the last good command takes its place.
func (w *workload) goBack(r *replica) bool {
	good := w.lastGood
	switch {
	case w.standIn != nil: // That fails too, so the file's may as well be tried.
		w.standIn = nil
		w.lastGood = nil
	case good != nil && !good.Command.Equal(r.entry.Command) && w.hasRoomFor(good):
		w.standIn = good
	}
	return w.standIn != nil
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
	if !served {
		f.Loading = max(now.Sub(r.started), time.Nanosecond)
	}
	w.remember(f, now)
	if !served && w.goBack(r) {
		w.pending++
		return true
	}
	if served && now.Sub(r.readyAt) >= stableAfter {
		w.failures = 0
	}
	w.backOff = min(firstBackOff<<min(w.failures, 10), longestBackOff)
	if served && w.failures == 0 {
		w.backOff = 0 // One crash is no reason to wait.
	}
	w.failures++
	w.refuses = !served || w.failures > mostCrashes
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
	s := catalog.Status{Down: w.down, CrowdedOut: w.crowdedOut, Failures: w.total}
	if w.failure != nil && w.standIn == nil {
		s.Failure = &w.failure.Failure
	}
	if w.lastFailure != nil {
		s.LastFailure = &w.lastFailure.Failure
	}
	if w.standIn != nil {
		s.Warnings = append(s.Warnings, "its edited command failed, so the last good one runs until the next edit")
	}
	for _, r := range w.replicas {
		r.describe(&s)
	}
	if w.spec.Command != nil {
		s.Revision = w.entry().Command.Revision()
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
	if r.engineErr != nil {
		const kept = "its room is kept until its container is known to have gone: "
		s.Warnings = append(s.Warnings, kept+r.engineErr.Error())
	}
	if r.state == stopping {
		s.Counts.Terminating++
		return
	}
	if r.elsewhere != "" {
		s.Warnings = append(s.Warnings, fmt.Sprintf(
			"its server listens on %s, but Rouse waits for it at %s, which is its %s",
			r.elsewhere, r.addr, model.PortVariable))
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
		detail := fmt.Sprintf("it has yet to pass %s at %s, which is its %s",
			w.spec.Settings.ReadinessPath, r.addr, model.PortVariable)
		return catalog.Startup{Wait: wait.Wait{Cause: wait.Loading, Detail: detail}, Since: r.started}
	}
	why := wait.Wait{Cause: wait.Starting}
	switch {
	case w.failure != nil && now.Before(w.retryAt):
		why = wait.Wait{Cause: wait.CrashLoop, Note: w.failure.note, Detail: w.failure.Message, BackOff: w.backOff}
		why.Permanent = w.refuses
	case w.crowdedOut:
		why.Cause = wait.Pool
	case len(w.replicas) > 0:
		why.Detail = "its last server has yet to finish its requests and exit"
	}
	return catalog.Startup{Wait: why}
}
