package pool

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rouse-scaler/rouse/internal/model"
)

func parks(remainder float64, server ServerState) trait {
	return func(m *Member) { m.Parkable, m.ParkedGPUs, m.Server = true, model.GPUs(remainder*1000), server }
}

// decide makes one decision from a state in which the named members are parked and the others serve.
func (tb *table) decide(parked ...string) map[string]ParkState {
	if tb.state == nil {
		tb.state = State{}
		for _, m := range tb.members {
			tb.state[m.ID] = Allocation{Replicas: map[string]int{m.ID: 1}, ReadySince: start.Add(-defaultMinStay)}
		}
		for _, id := range parked {
			tb.state[id] = Allocation{Park: Parked}
		}
	}
	for i := range tb.members {
		tb.members[i].Ready, tb.members[i].Drained = true, tb.state[tb.members[i].ID].Draining
	}
	tb.state = Allocate(model.Pools{{Name: "main", GPUs: tb.gpus, Devices: tb.devices, MaxParked: 4}}, tb.members, tb.state, tb.now)
	stages := map[string]ParkState{}
	for id, allocation := range tb.state {
		if allocation.Park != "" {
			stages[id] = allocation.Park
		}
	}
	return stages
}

type stages = map[string]ParkState

func TestParkedReplicaWakesOnlyOnItsOwnDevice(t *testing.T) {
	tb := twoCards(t).with("parked", on("0"), parks(0, Asleep), asking).with("beside", on("0"), parks(0, Awake), likely(9))
	assert.Equal(t, stages{"parked": Parked}, tb.decide("parked"), "the other card is free, but of no use")
	assert.Equal(t, stages{"parked": Parked, "beside": Parking}, tb.decide())
	tb.members[1].Server = Asleep
	assert.Equal(t, stages{"parked": Unparking, "beside": Parked}, tb.decide())
}

func TestProcessThatIsStoppingKeepsItsDevice(t *testing.T) {
	leaving := func(m *Member) {
		m.Steps, m.Parts[0].Terminating, m.Parts[0].LeavingDevices = nil, 1, [][]string{{"0"}}
	}
	tb := twoCards(t).with("parked", on("0"), parks(0, Asleep), asking).with("old", leaving)
	assert.Equal(t, stages{"parked": Parked}, tb.decide("parked"))
	tb.members[1].Parts[0] = Part{Name: "old", Pool: "main", GPUs: model.OneGPU}
	assert.Equal(t, stages{"parked": Unparking}, tb.decide())
}

func TestNewLeaderTrustsNoRemainderUntilItHasAsked(t *testing.T) {
	tb := seated(t, 1).with("a", running(1), parks(0, Unasked)).with("b", running(1), parks(0, Asleep), asking)
	assert.Equal(t, stages{"a": Parked, "b": Parked}, tb.decide("a", "b"))
	tb.members[0].Server = Awake
	assert.Equal(t, stages{"a": Parking, "b": Parked}, tb.decide())
	tb.members[0].Server = Asleep
	assert.Equal(t, stages{"a": Parked, "b": Unparking}, tb.decide())
}

func TestDroppedReplicaDelaysNoSwapUnlessItIsInTheWay(t *testing.T) {
	for remainder, want := range map[float64]ParkState{0: Unparking, 0.1: Parked} {
		tb := seated(t, 1).with("slept", running(1), parks(remainder, Asleep)).with("b", running(1), parks(0, Asleep), asking)
		tb.members[0].Parkable = false
		assert.Equal(t, stages{"slept": Dropped, "b": want}, tb.decide("slept", "b"))
	}
}

func TestRemainderThatWillNotGoIsNotWaitedFor(t *testing.T) {
	for name, paused := range map[string]bool{"it is paused": true, "it is never stopped": false} {
		t.Run(name, func(t *testing.T) {
			most := func(m *Member) { m.Parts[0].GPUs = 900 }
			tb := seated(t, 1).with("fixed", running(1), most, parks(0.1, Asleep)).
				with("popular", running(1), most, parks(0.1, Asleep), likely(9)).with("b", running(1), most, parks(0, Asleep), asking)
			tb.members[0].Paused = paused
			got, want := tb.decide("fixed", "popular", "b"), Parked
			if !paused {
				assert.Equal(t, stages{"fixed": Dropped, "popular": Parked, "b": Parked}, got)
				tb.now = tb.now.Add(surplusTimeout)
				got, want = tb.decide(), Dropped
			}
			assert.Equal(t, stages{"fixed": want, "popular": Dropped, "b": Parked}, got)
			tb.members[1].Parts[0].Running, tb.members[1].Server = 0, Silent
			assert.Equal(t, stages{"fixed": want, "b": Unparking}, tb.decide())
		})
	}
}

func TestPausedModelIsNotLeftAbandoned(t *testing.T) {
	tb := seated(t, 2).with("a", running(2), parks(0, Asleep), asking)
	tb.members[0].Paused = true
	assert.Equal(t, stages{"a": Abandoned}, tb.decide("a"), "someone has given it a second replica")
	tb.now = tb.now.Add(firstRetry)
	assert.Empty(t, tb.decide())
	assert.NotNil(t, tb.state["a"].Replicas)
}
