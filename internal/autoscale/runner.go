package autoscale

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rouse-scaler/rouse/internal/autoscale/lifecycle"
	"github.com/rouse-scaler/rouse/internal/autoscale/policy"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// A runner carries out the plans of every workload's lifecycle, and feeds the results back.
type runner struct {
	// ctx ends with Run. A task may also be started by a push to KEDA, and must outlive that.
	ctx   context.Context
	stop  context.CancelFunc
	tasks sync.WaitGroup

	// mu is also held while notices are published, so that no drain is taken for
	// confirmed while the notice that ends it is on its way.
	mu   sync.Mutex
	runs map[model.Ref]*run
}

// A run is all that a scaler keeps of one workload that is not at rest.
type run struct {
	machine    lifecycle.Machine
	drain, cut []string
	task       *Task
	// raisedAboveOne is when Rouse last gave it several replicas.
	raisedAboveOne time.Time

	// parking are the last settings that had park, so that a server can be woken after that is removed.
	parking *model.Settings

	parkWarning        string
	raiseErr, lowerErr error // Of the last write of each kind.
}

func (r *run) atRest() bool {
	return r.machine.AtRest() && r.parkWarning == "" && r.raiseErr == nil && r.lowerErr == nil
}

// carryOut takes a workload's next step in the background, and returns the task that is then under way.
func (a *Autoscaler) carryOut(d Decision) *Task {
	a.runner.mu.Lock()
	defer a.runner.mu.Unlock()
	if a.runner.ctx.Err() != nil {
		return nil
	}
	r, task := a.advance(d, time.Now())
	if task != nil {
		var ctx context.Context
		ctx, task.cancel = context.WithCancel(a.runner.ctx)
		a.runner.tasks.Go(func() {
			defer task.cancel()
			task.Do(ctx)
			task.Finish(time.Now())
		})
	}
	return r.task
}

// Advance is for a caller that has its own clock, and does not call Run. It takes a workload's
// next step, and returns the task that the caller must then do and finish, or nil.
func (a *Autoscaler) Advance(d Decision, now time.Time) *Task {
	a.runner.mu.Lock()
	defer a.runner.mu.Unlock()
	_, task := a.advance(d, now)
	return task
}

func (a *Autoscaler) advance(d Decision, now time.Time) (*run, *Task) {
	w := d.Workload
	r := a.runner.runs[w.Ref]
	if r == nil {
		r = new(run)
		a.runner.runs[w.Ref] = r
	}
	r.noteParking(w)

	plan := r.machine.Next(a.input(d, r, now), now)
	if !slices.Equal(plan.Drain, r.drain) || !slices.Equal(plan.Cut, r.cut) {
		r.drain = plan.Drain
		r.cut = plan.Cut
		a.Pools.poke()
	}
	if plan.Cancel {
		r.task.cancel()
	}
	if r.atRest() {
		delete(a.runner.runs, w.Ref)
	}
	if plan.Start.Kind == lifecycle.None {
		return r, nil
	}
	r.task = a.newTask(d, r, plan.Start)
	return r, r.task
}

func (r *run) noteParking(w *catalog.Workload) {
	if w.Settings.Park != "" {
		r.parking = &w.Settings
		return
	}
	r.parkWarning = ""
	if r.parking == nil || r.machine.State().OutOfService() {
		return
	}
	if state := r.machine.Servers(w.Status()).State; state == lifecycle.Absent || state == lifecycle.Awake {
		r.parking = nil
	}
}

func (a *Autoscaler) input(d Decision, r *run, now time.Time) lifecycle.Input {
	w := d.Workload
	in := lifecycle.Input{
		Name:   w.Scale.Name,
		Status: w.Status(),
		Loads:  func() lifecycle.Loads { return a.config.Demand.Loads(w.Model, now) },
		Rights: a.rights(w),
		// Until every activator has reported, a pod that seems idle may not be.
		Leading:      a.Pools.Leading() && a.config.Demand.Settled(),
		Parks:        r.parking != nil,
		DrainTimeout: w.Settings.DrainTimeout,
	}
	in.Need = a.need(d, in.Rights)
	if w.Group != nil {
		in.Decided = new(a.Pools.Entry(w.Group).State)
		in.DrainTimeout = w.Group.PoolSettings().DrainTimeout
		_, in.Awaited = a.Pools.patience(w.Group)
	}
	return in
}

func (a *Autoscaler) rights(w *catalog.Workload) lifecycle.Rights {
	if a.config.Driver == nil || !w.Scalable() {
		return lifecycle.Rights{}
	}
	return a.config.Driver.Rights(w)
}

func (a *Autoscaler) need(d Decision, rights lifecycle.Rights) lifecycle.Need {
	w := d.Workload
	oneOfSeveral := len(w.Model.Variants) > 1 && w.Group == nil
	return lifecycle.Need{
		Replicas:    d.Replicas,
		Least:       max(w.Settings.MinReplicaCount, d.Scheduled),
		LeastActive: w.Settings.MinActiveCount,
		Urgent:      a.urgent(d, rights),
		Spare:       d.Replicas == 0 && d.Reason.Activity.Awake() && oneOfSeveral,
		Held:        d.Demand.Held > 0,
	}
}

// urgent reports whether a workload's spare replicas are to go without waiting for any timer.
func (a *Autoscaler) urgent(d Decision, rights lifecycle.Rights) bool {
	w := d.Workload
	// Its cooldownPeriod can then be long enough to outlast an outage of the scalers.
	idledOut := !w.SizedBy.Settings.Resident && d.Replicas == 0 && d.Reason.Activity == policy.Idle
	switch {
	case d.Reason.Activity == policy.Slept, idledOut:
		return true
	case rights.Sole:
		return d.Replicas == 0 || w.Group != nil || w.Status().Replicas > w.Settings.MaxReplicas
	case w.Group == nil, d.Replicas >= w.Status().Counts.Running:
		return false
	}
	entry := a.Pools.Entry(w.Group)
	leaving := entry.Phase == lifecycle.Stopping || entry.HoldsRequests()
	return leaving || d.Reason.Basis == policy.ByPool || a.Pools.tight(a.config.Catalog.Table(), w.Settings.Pool)
}

// kedaLag is how far KEDA's cache of the workloads may be behind a write.
const kedaLag = time.Second

// AwaitRaise returns once KEDA can be told of a wake. It answers a push by writing 1 if its cache
// has the workload at 0, and so would take away all but one of the replicas just raised.
func (a *Autoscaler) AwaitRaise(ctx context.Context, d Decision) {
	w := d.Workload
	if min(d.Replicas, a.rights(w).RaiseTo) > w.Status().Replicas {
		task := a.carryOut(a.Decide(w, time.Now()))
		if task != nil && task.Kind == lifecycle.Raise {
			<-task.finished
		}
	}
	raisedAt := read(a, w, func(r *run) time.Time { return r.raisedAboveOne })
	if left := time.Until(raisedAt.Add(kedaLag)); left > 0 {
		select {
		case <-time.After(left):
		case <-ctx.Done():
		}
	}
}

// read returns something of a workload's run, or of a new one if it is at rest.
func read[T any](a *Autoscaler, w *catalog.Workload, get func(*run) T) T {
	a.runner.mu.Lock()
	defer a.runner.mu.Unlock()
	if r := a.runner.runs[w.Ref]; r != nil {
		return get(r)
	}
	return get(new(run))
}

func (a *Autoscaler) atRest(w *catalog.Workload) bool {
	a.runner.mu.Lock()
	defer a.runner.mu.Unlock()
	r := a.runner.runs[w.Ref]
	return r == nil || r.machine.AtRest()
}

// State returns a workload's phase, as this scaler knows it.
func (a *Autoscaler) State(w *catalog.Workload) lifecycle.State {
	if w.Group != nil {
		return a.Pools.Entry(w.Group).State
	}
	return read(a, w, func(r *run) lifecycle.State { return r.machine.State() })
}

// Floor returns the least number that KEDA may be told of a workload.
func (a *Autoscaler) Floor(d Decision) int {
	w := d.Workload
	rights := a.rights(w)
	need := a.need(d, rights)
	return read(a, w, func(r *run) int { return r.machine.Floor(w.Status(), need, rights) })
}

// ParkWarning says why a workload's servers cannot be parked, or is empty.
func (a *Autoscaler) ParkWarning(w *catalog.Workload) string {
	if w.Settings.Park == "" {
		return ""
	}
	return read(a, w, func(r *run) string { return r.parkWarning })
}

// RaiseErr returns the failure of the first workload whose last raise failed, or nil.
func (a *Autoscaler) RaiseErr() error { return a.firstErr(func(r *run) error { return r.raiseErr }) }

// LowerErr is RaiseErr for the writes of a scale-down.
func (a *Autoscaler) LowerErr() error { return a.firstErr(func(r *run) error { return r.lowerErr }) }

func (a *Autoscaler) firstErr(failure func(*run) error) error {
	a.runner.mu.Lock()
	defer a.runner.mu.Unlock()
	for w := range a.config.Catalog.Table().Workloads() {
		if r := a.runner.runs[w.Ref]; r != nil && failure(r) != nil {
			return fmt.Errorf("%s: %w", w.Ref, failure(r))
		}
	}
	return nil
}

func (r *runner) prune(table *catalog.Table) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := len(r.runs)
	maps.DeleteFunc(r.runs, func(ref model.Ref, _ *run) bool { return table.Workload(ref) == nil })
	return before - len(r.runs)
}

// close ends every task, and lets no other start.
func (r *runner) close() {
	r.mu.Lock()
	r.stop()
	r.mu.Unlock()
	r.tasks.Wait()
}
