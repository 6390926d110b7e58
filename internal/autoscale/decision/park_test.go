package decision

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rouse-scaler/rouse/internal/autoscale/lifecycle"
	"github.com/rouse-scaler/rouse/internal/autoscale/pool"
	"github.com/rouse-scaler/rouse/internal/model"
)

var (
	unasked = lifecycle.Servers{State: lifecycle.Unasked}
	awake   = lifecycle.Servers{State: lifecycle.Awake}
	asleep  = lifecycle.Servers{State: lifecycle.Asleep, Called: true}
)

func parks(remainder float64, servers lifecycle.Servers) trait {
	return func(m *Member) {
		m.ParkedGPUs = model.GPUs(remainder * 1000)
		m.Observed.Parkable = true
		m.Observed.Servers = servers
	}
}

// stages makes one decision, and returns the stored stage of each member that has one. At
// first the named members are parked, and the others serve.
func (tb *table) stages(parked ...string) stages {
	if tb.state == nil {
		tb.state = Entries{}
		for _, m := range tb.members {
			serving := lifecycle.State{Phase: lifecycle.Serving, ReadySince: start.Add(-time.Minute)}
			tb.state[m.ID] = Entry{serving, pool.Seat{Replicas: replicas{m.ID: 1}}}
		}
		for _, id := range parked {
			tb.state[id] = Entry{State: lifecycle.State{Phase: lifecycle.Parked}}
		}
	}
	tb.decide()
	got := stages{}
	for id, entry := range tb.state {
		if stage := entry.stored().Park; stage != "" {
			got[id] = stage
		}
	}
	return got
}

type stages = map[string]string

func TestParkedReplicaWakesOnlyOnItsOwnDevice(t *testing.T) {
	tb := twoCards(t).with("parked", on("0"), parks(0, asleep), asking).
		with("beside", on("0"), parks(0, awake), likely(9))
	assert.Equal(t, stages{"parked": "parked"}, tb.stages("parked"), "the other card is free, but of no use")
	assert.Equal(t, stages{"parked": "parked", "beside": "parking"}, tb.stages())
	tb.members[1].Observed.Servers = asleep
	assert.Equal(t, stages{"parked": "unparking", "beside": "parked"}, tb.stages())
}

func TestProcessThatIsStoppingKeepsItsDevice(t *testing.T) {
	leaving := func(m *Member) {
		m.Steps, m.Parts[0].Terminating, m.Parts[0].LeavingDevices = nil, 1, [][]string{{"0"}}
	}
	tb := twoCards(t).with("parked", on("0"), parks(0, asleep), asking).with("old", leaving)
	assert.Equal(t, stages{"parked": "parked"}, tb.stages("parked"))
	tb.members[1].Parts[0] = pool.Part{Name: "old", Pool: "main", GPUs: model.OneGPU}
	assert.Equal(t, stages{"parked": "unparking"}, tb.stages())
}

func TestNewLeaderTrustsNoRemainderUntilItHasAsked(t *testing.T) {
	tb := seated(t, 1).with("a", running(1), parks(0, unasked)).with("b", running(1), parks(0, asleep), asking)
	assert.Equal(t, stages{"a": "parked", "b": "parked"}, tb.stages("a", "b"))
	tb.members[0].Observed.Servers = awake
	assert.Equal(t, stages{"a": "parking", "b": "parked"}, tb.stages())
	tb.members[0].Observed.Servers = asleep
	assert.Equal(t, stages{"a": "parked", "b": "unparking"}, tb.stages())
}

func TestDroppedReplicaDelaysNoSwapUnlessItIsInTheWay(t *testing.T) {
	for remainder, want := range map[float64]string{0: "unparking", 0.1: "parked"} {
		tb := seated(t, 1).with("slept", running(1), parks(remainder, asleep)).
			with("b", running(1), parks(0, asleep), asking)
		tb.members[0].Observed.Parkable = false
		assert.Equal(t, stages{"slept": "dropped", "b": want}, tb.stages("slept", "b"))
	}
}

func TestRemainderThatWillNotGoIsNotWaitedFor(t *testing.T) {
	for name, paused := range map[string]bool{"it is paused": true, "it is never stopped": false} {
		t.Run(name, func(t *testing.T) {
			most := func(m *Member) { m.Parts[0].GPUs = 900 }
			tb := seated(t, 1).with("fixed", running(1), most, parks(0.1, asleep)).
				with("popular", running(1), most, parks(0.1, asleep), likely(9)).
				with("b", running(1), most, parks(0, asleep), asking)
			tb.members[0].Paused = paused
			got, want := tb.stages("fixed", "popular", "b"), "parked"
			if !paused {
				assert.Equal(t, stages{"fixed": "dropped", "popular": "parked", "b": "parked"}, got)
				tb.now = tb.now.Add(lifecycle.StopTimeout)
				got, want = tb.stages(), "dropped"
			}
			assert.Equal(t, stages{"fixed": want, "popular": "dropped", "b": "parked"}, got)
			tb.members[1].Parts[0].Running, tb.members[1].Observed.Servers = 0, lifecycle.Servers{}
			assert.Equal(t, stages{"fixed": want, "b": "unparking"}, tb.stages())
		})
	}
}

func TestPausedModelIsNotLeftAbandoned(t *testing.T) {
	tb := seated(t, 2).with("a", running(2), parks(0, asleep), asking)
	tb.members[0].Paused = true
	assert.Equal(t, stages{"a": "abandoned"}, tb.stages("a"), "someone has given it a second replica")
	tb.now = tb.now.Add(30 * time.Second)
	assert.Empty(t, tb.stages())
	assert.NotNil(t, tb.state["a"].Replicas)
}

func TestServerThatHasNotAnsweredHoldsUpNoOther(t *testing.T) {
	tb := seated(t, 2).with("slow", running(1), parks(0, unasked)).with("b", asking).with("c", asking)
	tb.state = Entries{}
	tb.decide()
	assert.Equal(t, lifecycle.Zero, tb.state["slow"].Phase)
	assert.Equal(t, lifecycle.Loading, tb.state["b"].Phase)
	assert.Equal(t, lifecycle.Queued, tb.state["c"].Phase, "the slow one may be awake")
}

func TestUnparkThatNoOneWaitsForGivesWay(t *testing.T) {
	forsaken := func(m *Member) { m.Active, m.Waiting = true, true }
	tb := seated(t, 1).with("a", running(1), parks(0, asleep), forsaken)
	assert.Equal(t, stages{"a": "unparking"}, tb.stages("a"))
	tb.with("b", asking)
	assert.Equal(t, replicas{"a": 1, "b": 0}, tb.after(60))
	assert.Equal(t, replicas{"a": 0, "b": 1}, tb.after(3))
}
