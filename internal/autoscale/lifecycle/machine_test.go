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
