package autoscale

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/rouse-scaler/rouse/internal/autoscale/lifecycle"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/catalog/file"
	"github.com/rouse-scaler/rouse/internal/model"
)

// A deployment has the pods a, b and c, a running autoscaler, and activators that
// confirm a drain at once.
type deployment struct {
	*Autoscaler
	catalog *catalog.Catalog

	mu       sync.Mutex
	pods     []catalog.OwnedPod
	open     map[string]int
	need     int
	draining []string
	follower bool
	refusal  error
	rolling  bool
	// While the controller is stalled, a write of the replicas removes no pod.
	stalled  bool
	replicas int
	raises   []int
}

var (
	ref   = model.Ref{Namespace: "default", Name: "m"}
	pools = model.Pools{{Name: "full", GPUs: 3 * model.OneGPU}, {Name: "roomy", GPUs: 9 * model.OneGPU}}
)

func pooledIn(pool string) func(*catalog.Spec) {
	return func(s *catalog.Spec) {
		s.Settings.Pool, s.Settings.GPUs, s.Scale.Down.Stabilization = pool, model.OneGPU, time.Hour
	}
}

func withDeployment(t *testing.T, change func(*catalog.Spec), test func(*deployment)) {
	synctest.Test(t, func(t *testing.T) {
		d := &deployment{catalog: catalog.New(zap.NewNop()), need: 3, open: map[string]int{"a": 1}}
		d.pods = []catalog.OwnedPod{{Name: "a", Ready: true}, {Name: "b", Ready: true}, {Name: "c", Ready: true}}
		settings, err := model.Parse(nil, model.Target{Name: "m"}, byRate())
		require.NoError(t, err)
		spec := catalog.Spec{Ref: ref, Settings: settings, Scale: catalog.Scale{Resource: "deployments", Down: model.ScaleDown{ToZero: true, Some: model.ByCost}}}
		if change != nil {
			change(&spec)
		}
		d.Autoscaler = New(Config{
			Catalog: d.catalog, Demand: d, Driver: d,
			Changes: model.NewChanges(), Store: election{d: d}, Log: zap.NewNop(),
		})
		d.catalog.Subscribe(d.Autoscaler)
		d.catalog.Replace(catalog.Content{Entries: []catalog.Entry{{Spec: spec, Status: d.status()}}, Pools: pools})
		go d.Run(t.Context(), Outputs{OnSweep: func(Sweep) {}, OnNotices: func(n map[model.Key]model.Notice) {
			d.mu.Lock()
			defer d.mu.Unlock()
			d.draining = n[key("m")].DrainingPods
		}})
		d.after(time.Minute, func() {})
		test(d)
	})
}

type election struct {
	Alone
	d *deployment
}

func (e election) Leading() bool {
	e.d.mu.Lock()
	defer e.d.mu.Unlock()
	return !e.d.follower
}

func (*deployment) Known() bool   { return true }
func (*deployment) Settled() bool { return true }

func (d *deployment) Demand(*catalog.Model, time.Time) model.Demand {
	d.mu.Lock()
	defer d.mu.Unlock()
	demand := model.Demand{Arrivals: 30 * d.need}
	for _, n := range d.open {
		demand.InFlight += n
	}
	return demand
}

func (d *deployment) Loads(*catalog.Model, time.Time) map[string]model.PodLoad {
	d.mu.Lock()
	defer d.mu.Unlock()
	loads := map[string]model.PodLoad{}
	for _, p := range d.pods {
		loads[p.Name] = model.PodLoad{Open: d.open[p.Name], Draining: slices.Contains(d.draining, p.Name)}
	}
	return loads
}

func (d *deployment) status() catalog.Status {
	s := catalog.Status{Replicas: len(d.pods), Rolling: d.rolling, Owned: slices.Clone(d.pods), Counts: catalog.PodCounts{Running: len(d.pods)}}
	for _, p := range d.pods {
		s.Pods = append(s.Pods, catalog.Pod{Name: p.Name})
	}
	return s
}

func (*deployment) Rights(w *catalog.Workload) lifecycle.Rights {
	if w.Paused {
		return lifecycle.Rights{}
	}
	return lifecycle.Rights{RaiseTo: w.Scale.MaxReplicas, ScaleDown: w.Scale.Down, Sole: w.Command != nil}
}

func (d *deployment) Raise(_ context.Context, _ *catalog.Workload, to int) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.raises = append(d.raises, to)
	return d.refusal
}

func (d *deployment) Mark(_ context.Context, _ *catalog.Workload, pod string, marked bool) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.refusal == nil {
		d.pods[slices.IndexFunc(d.pods, func(p catalog.OwnedPod) bool { return p.Name == pod })].Marked = marked
		d.catalog.SetStatus(ref, d.status())
	}
	return d.refusal
}

// Lower removes the marked pods, and then the first, which is the busy one.
func (d *deployment) Lower(_ context.Context, _ *catalog.Workload, a lifecycle.Action) (bool, error) {
	to := a.To
	d.mu.Lock()
	defer d.mu.Unlock()
	d.replicas = to
	for len(d.pods) > to && !d.stalled {
		i := max(slices.IndexFunc(d.pods, func(p catalog.OwnedPod) bool { return p.Marked }), 0)
		d.pods = slices.Delete(d.pods, i, i+1)
	}
	d.catalog.SetStatus(ref, d.status())
	return true, nil
}

func (d *deployment) Replicas(context.Context, *catalog.Workload) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.replicas, nil
}

// An outcome is the pods that are left, those that are being drained, and what KEDA is told.
type outcome struct {
	pods, draining string
	told           int
}

// after makes a change, and returns the outcome some time later.
func (d *deployment) after(pause time.Duration, change func()) (o outcome) {
	d.mu.Lock()
	change()
	d.mu.Unlock()
	time.Sleep(pause)
	synctest.Wait()
	decision := d.Decide(d.catalog.Table().Workload(ref), time.Now())
	o.told = max(decision.Replicas, d.Floor(decision))
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, p := range d.pods {
		if o.pods += p.Name; p.Marked {
			o.pods += "*"
		}
	}
	for _, name := range d.draining {
		o.draining += name
	}
	return o
}

const settled = 10 * time.Second

func TestIdlePodsGoAndStayDrainedUntilTheActivatorsKnow(t *testing.T) {
	withDeployment(t, nil, func(d *deployment) {
		assert.Equal(t, outcome{"a", "bc", 1}, d.after(3*time.Second, func() { d.need = 1 }))
		assert.Equal(t, outcome{"a", "", 1}, d.after(settled, func() {}))
	})
}

func TestStreamThatNeverEndsKeepsOnlyItsOwnPod(t *testing.T) {
	withDeployment(t, nil, func(d *deployment) {
		assert.Equal(t, outcome{"ab", "a", 2}, d.after(time.Hour, func() { d.need, d.open["b"] = 1, 2 }))
		assert.Equal(t, outcome{"ab", "", 3}, d.after(settled, func() { d.need = 3 }), "demand has returned")
		assert.Equal(t, outcome{"b", "", 1}, d.after(settled, func() { d.need, d.open["a"] = 1, 0 }))
	})
}

func TestPoolDoesNotWriteOffAPodWhoseRequestsCanBeCut(t *testing.T) {
	withDeployment(t, pooledIn("full"), func(d *deployment) {
		busy := func() { d.need, d.open = 1, map[string]int{"a": 1, "b": 1, "c": 2} }
		assert.Equal(t, "ab", d.after(lifecycle.StopTimeout, busy).draining)
		assert.Zero(t, d.Pools.Entry(d.catalog.Table().Workload(ref).Group).OverSince)
	})
}

func TestLeaderThatIsReplacedLeavesNothingBehind(t *testing.T) {
	withDeployment(t, nil, func(d *deployment) {
		assert.Equal(t, "ab", d.after(settled, func() { d.need, d.open = 1, map[string]int{"a": 1, "b": 1, "c": 2} }).draining)
		assert.Equal(t, outcome{"abc", "", 3}, d.after(settled, func() { d.follower = true }))
		require.NoError(t, d.Mark(context.Background(), nil, "b", true)) // As a leader does just before it crashes.
		assert.Equal(t, outcome{"abc", "", 3}, d.after(settled, func() { d.follower, d.need = false, 3 }))
	})
}

func TestScaleDownThatCannotBeMadeIsLeftToTheHPA(t *testing.T) {
	for name, fault := range map[string]func(*deployment){
		"no leader": func(d *deployment) { d.follower = true },
		"no right":  func(d *deployment) { d.refusal = errors.New("forbidden") },
	} {
		withDeployment(t, nil, func(d *deployment) {
			assert.Equal(t, 3, d.after(settled, func() { d.need = 1; fault(d) }).told, name)
			assert.Equal(t, 1, d.after(settled, func() {}).told, name)
			assert.Equal(t, d.refusal, errors.Unwrap(d.LowerErr()), name)
		})
	}
}

func TestScaleDownKeepsToTheObject(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*catalog.Spec)
		want   outcome
	}{
		"its minimum":                            {func(s *catalog.Spec) { s.Settings.MinReplicaCount = 2 }, outcome{"ac", "", 2}},
		"a pause":                                {func(s *catalog.Spec) { s.Paused = true }, outcome{"abc", "", 1}},
		"another trigger":                        {func(s *catalog.Spec) { s.Scale.Down = model.ScaleDown{} }, outcome{"abc", "", 1}},
		"its stabilization":                      {func(s *catalog.Spec) { s.Scale.Down.Stabilization = 2 * time.Minute }, outcome{"abc", "", 3}},
		"its stabilization, in a pool with room": {pooledIn("roomy"), outcome{"abc", "", 3}},
		"no stabilization in a full pool":        {pooledIn("full"), outcome{"a", "", 1}},
		"an HPA that would undo it": {
			leftToHPA, outcome{"ab*c*", "bc", 1},
		},
	} {
		withDeployment(t, tc.change, func(d *deployment) {
			assert.Equal(t, tc.want, d.after(time.Minute, func() { d.need = 1 }), name)
		})
	}
}

func leftToHPA(s *catalog.Spec) {
	s.Scale.Down.ByHPA = true
	s.Scale.Down.Stabilization = 5 * time.Minute
}

func TestHPAIsNotToldOfAPodThatIsStillBusy(t *testing.T) {
	withDeployment(t, leftToHPA, func(d *deployment) {
		busy := func() { d.need, d.open = 1, map[string]int{"a": 2, "b": 1} }
		assert.Equal(t, outcome{"abc*", "bc", 2}, d.after(time.Hour, busy))
		assert.Equal(t, outcome{"ab*c*", "bc", 1}, d.after(settled, func() { delete(d.open, "b") }))
	})
}

func TestModelSleepsAtItsOwnIdleTimeout(t *testing.T) {
	stated := func(s *catalog.Spec) {
		s.Settings.Resident = false
		s.Scale.Down.Stabilization = time.Hour
	}
	withDeployment(t, stated, func(d *deployment) {
		assert.Equal(t, outcome{"", "", 0}, d.after(settled, func() { d.need, d.open = 0, nil }))
	})
}

func TestIdleModelIsLeftToKEDAUnlessItWasPutToSleep(t *testing.T) {
	withDeployment(t, func(s *catalog.Spec) { s.Scale.Down.Some = model.NoRemoval }, func(d *deployment) {
		assert.Equal(t, outcome{"abc", "", 0}, d.after(time.Minute, func() { d.need, d.open = 0, nil }))
		w := d.catalog.Table().Workload(ref)
		spec := w.Spec
		spec.Orders.SleptAt = time.Now()
		d.catalog.Replace(catalog.Content{Entries: []catalog.Entry{{Spec: spec, Status: *w.Status()}}})
		assert.Equal(t, outcome{"", "", 0}, d.after(settled, func() {}))
	})
}

func TestRemovedPodsStayDrainedUntilTheReplicasCoverThemAgain(t *testing.T) {
	withDeployment(t, nil, func(d *deployment) {
		d.after(settled, func() { d.need, d.stalled = 1, true })
		assert.Equal(t, outcome{"ab*c*", "bc", 3}, d.after(time.Minute, func() { d.need = 3 }))
		assert.Equal(t, outcome{"abc", "", 3}, d.after(settled, func() { d.replicas = 3 }))
	})
}

func TestDrainThatNoOneActsOnEnds(t *testing.T) {
	withDeployment(t, func(s *catalog.Spec) { s.Scale.Down.ByHPA = true }, func(d *deployment) {
		assert.Equal(t, "bc", d.after(settled, func() { d.need = 1 }).draining)
		assert.Equal(t, outcome{"abc", "", 1}, d.after(2*time.Minute, func() {}))
	})
}

func TestStalledDescentBeginsAgain(t *testing.T) {
	withDeployment(t, leftToHPA, func(d *deployment) {
		assert.Equal(t, outcome{"abc", "", 2}, d.after(time.Hour, func() { d.need = 2 }))
		busy := func() { d.need, d.open = 1, map[string]int{"a": 1, "b": 1, "c": 1} }
		assert.Equal(t, outcome{"abc", "ab", 3}, d.after(time.Hour, busy), "the need has fallen further")
	})
	withDeployment(t, nil, func(d *deployment) {
		d.after(time.Hour, func() { d.need, d.follower, d.open = 1, true, map[string]int{"a": 1, "b": 1, "c": 1} })
		assert.Equal(t, outcome{"abc", "ab", 3}, d.after(time.Hour, func() { d.follower = false }), "a leader is back")
	})
}

func TestEndOfARolloutIsNoStall(t *testing.T) {
	withDeployment(t, nil, func(d *deployment) {
		roll := func(rolling bool) {
			d.rolling = rolling
			d.catalog.SetStatus(ref, d.status())
		}
		assert.Equal(t, outcome{"abc", "", 3}, d.after(5*time.Minute, func() { d.need = 1; roll(true) }))
		assert.Equal(t, 3, d.after(settled, func() { d.follower = true; roll(false) }).told)
	})
}

func upTo(replicas int) func(*catalog.Spec) {
	return func(s *catalog.Spec) { s.Scale.MaxReplicas = replicas }
}

func TestRaiseKeepsToTheMaximumAndFightsNoOwner(t *testing.T) {
	withDeployment(t, upTo(5), func(d *deployment) {
		d.after(4*time.Second, func() { d.need = 9 })
		d.mu.Lock()
		defer d.mu.Unlock()
		assert.Equal(t, []int{5, 5}, d.raises)
	})
}

func TestFailedRaiseLastsAsLongAsItsObject(t *testing.T) {
	withDeployment(t, upTo(5), func(d *deployment) {
		d.after(settled, func() { d.need, d.refusal = 4, errors.New("forbidden") })
		assert.Zero(t, d.Prune(time.Now()))
		require.ErrorContains(t, d.RaiseErr(), "default/m: forbidden")
		d.catalog.Replace(catalog.Content{})
		assert.NoError(t, d.RaiseErr())
		assert.Positive(t, d.Prune(time.Now()))
	})
}

func TestPushWaitsUntilKEDACanSeeARaise(t *testing.T) {
	withDeployment(t, upTo(5), func(d *deployment) {
		d.after(0, func() { d.need = 4 })
		began := time.Now()
		d.AwaitRaise(context.Background(), d.Decide(d.catalog.Table().Workload(ref), began))
		assert.Equal(t, kedaLag, time.Since(began))
	})
}

// always is a schedule that is on.
type always time.Duration

func (a always) Next(t time.Time) time.Time { return t.Add(time.Duration(a)) }

func TestPausedModelsScheduleTakesNoRoom(t *testing.T) {
	for paused, want := range map[bool]int{false: 1, true: 0} {
		withAutoscaler(t, Alone{}, sharedGPU, func(f *fixture) {
			content, err := file.Parse([]byte(sharedGPU), byRate())
			require.NoError(t, err)
			b := &content.Entries[1]
			b.PausedOut, b.Orders.Schedules = paused, []model.Schedule{{Start: always(2 * time.Hour), End: always(time.Hour), Replicas: 1}}
			f.config.Catalog.Replace(content)
			synctest.Wait()
			assert.Equal(t, want, f.Decide(f.config.Catalog.Table().Workload(b.Ref), time.Now()).Replicas)
		})
	}
}

func TestSoleDriverKeepsAFurtherReplicaForItsWindowButNotTheLast(t *testing.T) {
	sole := func(s *catalog.Spec) {
		s.Command = new(model.Command)
		s.Scale.Down = model.ScaleDown{ToZero: true, Some: model.ByName, Stabilization: time.Minute}
	}
	withDeployment(t, sole, func(d *deployment) {
		assert.Len(t, d.after(55*time.Second, func() { d.need = 2 }).pods, 3)
		assert.Len(t, d.after(settled, func() {}).pods, 2)
		assert.Empty(t, d.after(settled, func() { d.need, d.open = 0, nil }).pods)
	})
}
