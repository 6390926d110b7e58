package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

var epoch = time.Unix(1_700_000_000, 0)

// pooled returns the input for a workload of a pool, which has one pod with so many requests.
func pooled(state State, open int) Input {
	return Input{
		Status: &catalog.Status{
			Replicas: 1,
			Counts:   catalog.PodCounts{Running: 1, Ready: 1},
			Owned:    []catalog.OwnedPod{{Name: "p", Ready: true}},
			Pods:     []catalog.Pod{{Name: "p", State: catalog.Ready}},
		},
		Loads:        func() Loads { return Loads{"p": {Open: open, Draining: true}} },
		Need:         Need{Replicas: 1},
		Rights:       Rights{ScaleDown: model.ScaleDown{ToZero: true}},
		Leading:      true,
		Decided:      &state,
		DrainTimeout: time.Minute,
	}
}

func TestDrainTimeoutRunsOnlyWhileSomeoneWaits(t *testing.T) {
	var m Machine
	in := pooled(State{Phase: Draining, Cause: Evicted}, 1)
	cutAt := func(after time.Duration) []string { return m.Next(in, epoch.Add(after)).Cut }
	assert.Empty(t, cutAt(0))
	assert.Empty(t, cutAt(time.Hour))

	in.Awaited = true
	assert.Empty(t, cutAt(2*time.Hour))
	assert.Empty(t, cutAt(2*time.Hour+time.Minute-1))
	assert.Equal(t, []string{"p"}, cutAt(2*time.Hour+time.Minute))

	in.Need.Held = true
	for _, phase := range []Phase{Parked, Unparking} {
		in.Decided = &State{Phase: phase}
		assert.Empty(t, cutAt(3*time.Hour), "calls by id may reach a server that is %v", phase)
	}
}

func TestWriteIsNotRepeatedUntilTheCatalogShowsSomethingNew(t *testing.T) {
	var m Machine
	in := pooled(State{Phase: Stopping, Cause: Evicted}, 0)
	in.Need = Need{Urgent: true}
	in.Parks = true
	started := map[Kind]int{}
	for range 100 {
		action := m.Next(in, epoch).Start
		if action.Kind != None {
			started[action.Kind]++
			m.Finish(Result{Servers: Awake}, epoch)
		}
	}
	assert.Equal(t, map[Kind]int{Lower: 1, Ask: 1}, started)
}

func TestDrainTimeoutOutlastsAChangeOfLeader(t *testing.T) {
	var m Machine
	in := pooled(State{Phase: Draining, Cause: Evicted}, 1)
	in.Awaited = true
	in.Leading = false
	m.Next(in, epoch)
	assert.Empty(t, m.Next(in, epoch.Add(time.Minute)).Cut)
	in.Leading = true
	assert.Equal(t, []string{"p"}, m.Next(in, epoch.Add(time.Minute)).Cut)
}

func TestUnparkThatIsNoLongerWantedGivesWay(t *testing.T) {
	unparking := Observed{Running: 1, Servers: Servers{State: Asleep}}
	next := Step(State{Phase: Unparking}, unparking, Grant{Room: true, Yield: true}, epoch)
	assert.Equal(t, State{Phase: Stopping, Cause: Unwanted, Since: epoch}, next)
}

// deployed returns the input for a Deployment in no pool, whose pods are idle and confirm any drain.
func deployed(replicas, need int, pods ...catalog.OwnedPod) Input {
	s := &catalog.Status{Replicas: replicas, Owned: pods}
	s.Counts = catalog.PodCounts{Running: max(replicas, len(pods)), Ready: len(pods)}
	loads := Loads{"service": {Draining: true}}
	for _, p := range pods {
		s.Pods = append(s.Pods, catalog.Pod{Name: p.Name, State: catalog.Ready})
		loads[p.Name] = model.PodLoad{Draining: true}
	}
	return Input{
		Status:  s,
		Loads:   func() Loads { return loads },
		Need:    Need{Replicas: need, Urgent: true},
		Rights:  Rights{ScaleDown: model.ScaleDown{ToZero: true, Some: model.ByCost}},
		Leading: true,
	}
}

var (
	keptPod   = catalog.OwnedPod{Name: "kept", Ready: true}
	markedPod = catalog.OwnedPod{Name: "marked", Ready: true, Marked: true}
)

func TestMarkedPodStaysDrainedOnceAnyoneHasLoweredTheReplicas(t *testing.T) {
	sparePod := catalog.OwnedPod{Name: "spare", Ready: true}
	for name, tc := range map[string]struct {
		need    int
		leading bool
	}{
		"demand has returned": {need: 3, leading: true},
		"a follower":          {need: 1},
	} {
		var m Machine
		in := deployed(2, tc.need, keptPod, markedPod, sparePod)
		in.Leading = tc.leading
		plan := m.Next(in, epoch)
		assert.Equal(t, []string{"marked"}, plan.Drain, name)
		assert.Equal(t, None, plan.Start.Kind, name)
	}
}

func TestBusyPodGoesOnDrainingWhileAMarkedOneIsRemoved(t *testing.T) {
	var m Machine
	for _, replicas := range []int{3, 2} {
		in := deployed(replicas, 1, keptPod, markedPod, catalog.OwnedPod{Name: "busy", Ready: true})
		in.Loads()["busy"] = model.PodLoad{Open: 1, Draining: true}
		in.Loads()["kept"] = model.PodLoad{Open: 2}
		assert.Equal(t, []string{"busy", "marked"}, m.Next(in, epoch).Drain, "%d replicas", replicas)
	}
}

func TestMarkedPodServesAgainIfTheReplicasCoverIt(t *testing.T) {
	rollingOut := deployed(1, 1, keptPod, markedPod)
	rollingOut.Status.Rolling = true
	for name, in := range map[string]Input{
		"they were raised":        deployed(2, 2, keptPod, markedPod),
		"another pod was deleted": deployed(1, 1, markedPod),
		"a rollout has a surge":   rollingOut,
	} {
		var m Machine
		m.Next(deployed(1, 1, keptPod, markedPod), epoch)
		plan := m.Next(in, epoch)
		assert.NotContains(t, plan.Drain, "marked", name)
		assert.Equal(t, []string{"marked"}, plan.Start.Unmark, name)
	}
}

func TestStatefulSetIsLoweredWhileAPodHasNoAddress(t *testing.T) {
	var m Machine
	in := deployed(1, 1, catalog.OwnedPod{Name: "s-0", Ready: true}, catalog.OwnedPod{Name: "s-1"})
	in.Name = "s"
	in.Rights.Some = model.ByOrdinal
	assert.Equal(t, []string{"s-1"}, m.Next(in, epoch).Drain)
	in.Status.Owned[1].Marked = true
	assert.Equal(t, Lower, m.Next(in, epoch).Start.Kind)
}

func TestServiceStaysDrainedAfterItsLastPod(t *testing.T) {
	viaService := func(in Input) Input {
		in.Status.Service = catalog.Pod{Name: "service", Addr: "service:80"}
		return in
	}
	var m Machine
	assert.Contains(t, m.Next(viaService(deployed(1, 0, keptPod)), epoch).Drain, "service")
	asleep := viaService(deployed(0, 0))
	assert.Contains(t, m.Next(asleep, epoch).Drain, "service")
	assert.Empty(t, m.Next(asleep, epoch.Add(removalLag)).Drain)

	t.Log("a new pod is used at once")
	m.Next(viaService(deployed(1, 0, keptPod)), epoch)
	m.Next(asleep, epoch)
	woken := viaService(deployed(1, 1, catalog.OwnedPod{Name: "new", Ready: true}))
	assert.NotContains(t, m.Next(woken, epoch).Drain, "service")
}
