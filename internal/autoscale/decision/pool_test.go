package decision

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/autoscale/lifecycle"
	"github.com/rouse-scaler/rouse/internal/autoscale/pool"
	"github.com/rouse-scaler/rouse/internal/model"
)

var start = time.Unix(1_700_000_000, 0)

// A table is a pool whose pods come and go at once, as they are granted.
type table struct {
	t       *testing.T
	gpus    model.GPUs
	devices []string
	members []Member
	state   Entries
	now     time.Time
}

type trait func(*Member)

func wants(n, need int) trait {
	return func(m *Member) {
		m.Steps, m.Need = nil, need
		for i := range n {
			m.Steps = append(m.Steps, []int{i + 1})
		}
	}
}

func running(n int) trait             { return func(m *Member) { m.Parts[0].Running = n } }
func each(gpus float64) trait         { return func(m *Member) { m.Parts[0].GPUs = model.GPUs(gpus * 1000) } }
func priority(n int) trait            { return func(m *Member) { m.Priority = n } }
func likely(likelihood float64) trait { return func(m *Member) { m.Likelihood = likelihood } }
func surging(m *Member)               { m.Parts[0].Surge = 1 }
func pinned(m *Member)                { m.Pinned = 1 }
func busy(m *Member)                  { m.Active, m.Busy = true, true }
func asking(m *Member)                { m.Active, m.Busy, m.Waiting, m.Held = true, true, true, true }

func seated(t *testing.T, gpus float64) *table {
	return &table{t: t, gpus: model.GPUs(gpus * 1000), now: start}
}

func (tb *table) with(name string, traits ...trait) *table {
	var m Member
	m.Member = pool.Member{
		ID:      name,
		Parts:   []pool.Part{{Name: name, Pool: "main", GPUs: model.OneGPU}},
		Steps:   [][]int{{1}},
		MaxWait: time.Minute,
	}
	m.Observed.CallTimeout = time.Minute
	for _, trait := range traits {
		trait(&m)
	}
	tb.members = append(tb.members, m)
	return tb
}

// decide makes one decision. Every pod is ready unless the member says that it is loading, and
// a drain ends by the next decision.
func (tb *table) decide() {
	for i := range tb.members {
		m := &tb.members[i]
		o := &m.Observed
		o.Running = m.Parts[0].Running
		o.Terminating = m.Parts[0].Terminating
		o.Ready = o.Running > 0 && o.LoadTimeout == 0
		o.Wanted = len(m.Steps) > 0
		o.Fixed = m.Pinned > 0 || m.Paused
		o.Drain = lifecycle.Undrained
		if tb.state[m.ID].HoldsRequests() {
			o.Drain = lifecycle.Drained
		}
	}
	pools := model.Pools{{Name: "main", GPUs: tb.gpus, Devices: tb.devices, MaxParked: 4}}
	next := Next(pools, tb.members, tb.state, tb.now)

	// As on a change of leader, the state must survive being stored.
	data, err := json.Marshal(next)
	require.NoError(tb.t, err)
	var read Entries
	require.NoError(tb.t, json.Unmarshal(data, &read))
	tb.state = read.Resume(next, tb.now)
}

// after returns the replicas of each member once that many seconds have passed.
func (tb *table) after(seconds int) map[string]int {
	got := map[string]int{}
	for range seconds {
		tb.now = tb.now.Add(time.Second)
		tb.decide()
		for _, m := range tb.members {
			got[m.ID] = tb.state[m.ID].Replicas[m.ID]
			m.Parts[0].Running = got[m.ID]
		}
	}
	return got
}

func neverReady(m *Member) { m.Observed.LoadTimeout = time.Hour }

type replicas = map[string]int

func TestWhereRoomIsTakenFrom(t *testing.T) {
	for name, tc := range map[string]struct {
		table *table
		want  replicas
	}{
		"replicas beyond need go before idle models": {
			seated(t, 3).with("wide", wants(2, 1), running(2), busy).with("idle", running(1)).with("new", asking),
			replicas{"wide": 1, "idle": 1, "new": 1},
		},
		"idle models go before needed replicas": {
			seated(t, 3).with("wide", wants(2, 2), running(2), busy).with("idle", running(1)).with("new", asking),
			replicas{"wide": 2, "idle": 0, "new": 1},
		},
		"a first replica goes before anyone's second": {
			seated(t, 2).with("wide", wants(2, 2), running(2), busy, priority(9)).with("new", asking),
			replicas{"wide": 1, "new": 1},
		},
		"the least likely goes": {
			seated(t, 2).with("a", running(1), likely(2)).with("b", running(1), likely(1)).with("new", asking),
			replicas{"a": 1, "b": 0, "new": 1},
		},
		"no more is freed than is needed": {
			seated(t, 3).with("small", running(1), likely(1)).with("large", running(1), each(2), likely(2)).with("new", each(2), asking),
			replicas{"small": 1, "large": 0, "new": 1},
		},
		"a rollout takes an idle model's room": {
			seated(t, 3).with("rolling", running(1), busy, surging).with("a", running(1), likely(2)).with("b", running(1), likely(1)),
			replicas{"rolling": 1, "a": 1, "b": 0},
		},
		"a rollout's room is not given to a further replica": {
			seated(t, 2).with("rolling", wants(2, 2), running(1), busy, surging),
			replicas{"rolling": 1},
		},
		"a rollout takes no busy model's room": {
			seated(t, 2).with("rolling", running(1), surging, priority(9)).with("a", running(1), busy),
			replicas{"rolling": 1, "a": 1},
		},
		"fractions add up exactly": {
			seated(t, 0.3).with("a", each(0.1), asking).with("b", each(0.1), asking).with("c", each(0.1), asking),
			replicas{"a": 1, "b": 1, "c": 1},
		},
		"a pinned model stays, and blocks nobody": {
			seated(t, 2).with("pin", running(1), pinned).with("a-large", each(2), asking).with("b-small", asking),
			replicas{"pin": 1, "a-large": 0, "b-small": 1},
		},
		"a higher priority does not wait for a busy lower one": {
			seated(t, 1).with("low", running(1), busy).with("high", asking, priority(1)),
			replicas{"low": 0, "high": 1},
		},
		"equals share second replicas": {
			seated(t, 4).with("a", wants(4, 4), running(3), busy).with("b", wants(4, 4), running(1), busy),
			replicas{"a": 2, "b": 2},
		},
		"a wake size evicts nobody": {
			seated(t, 2).with("idle", running(1)).with("new", wants(2, 1), asking),
			replicas{"idle": 1, "new": 1},
		},
		"more is found running than fits": {
			seated(t, 2).with("a", wants(3, 3), running(3), busy).with("b", running(1), busy),
			replicas{"a": 1, "b": 1},
		},
	} {
		assert.Equal(t, tc.want, tc.table.after(10), name)
	}
}

func TestBusyModelIsNeverEvictedForALowerPriority(t *testing.T) {
	tb := seated(t, 1).with("high", running(1), busy, priority(1)).with("low", asking)
	assert.Equal(t, replicas{"high": 1, "low": 0}, tb.after(600))
	tb.members[0].Active, tb.members[0].Busy = false, false
	assert.Equal(t, replicas{"high": 0, "low": 1}, tb.after(3))
}

func TestSmallModelsCannotSlipPastALargeOne(t *testing.T) {
	tb := seated(t, 2).with("busy", running(1), busy).with("large", each(2), asking)
	tb.after(1)
	assert.Equal(t, replicas{"busy": 1, "large": 0, "small": 0}, tb.with("small", asking).after(59))
	assert.Equal(t, replicas{"busy": 0, "large": 1, "small": 0}, tb.after(3))
}

func TestShrinkingAPoolDrainsFirst(t *testing.T) {
	tb := seated(t, 2).with("a", running(1), busy).with("b", running(1), busy)
	tb.after(1)
	tb.gpus = model.OneGPU
	assert.Equal(t, replicas{"a": 1, "b": 1}, tb.after(1))
	assert.Equal(t, lifecycle.Draining, tb.state["b"].Phase)
	assert.Equal(t, replicas{"a": 1, "b": 0}, tb.after(1))
}

func TestMinStayFollowsTheLoadTime(t *testing.T) {
	tb := seated(t, 1).with("slow", func(m *Member) { m.MinStay = -1 }, running(1)).with("new", asking)
	loading := lifecycle.State{Phase: lifecycle.Loading, Since: start.Add(-99 * time.Second)}
	tb.state = Entries{"slow": {loading, pool.Seat{Replicas: replicas{"slow": 1}}}}
	assert.Equal(t, replicas{"slow": 1, "new": 0}, tb.after(100))
	assert.Equal(t, replicas{"slow": 0, "new": 1}, tb.after(3))
}

func TestPodThatWillNotGoIsWorkedAround(t *testing.T) {
	tb := seated(t, 2).with("stuck", func(m *Member) { m.Parts[0].Terminating = 1 }).with("idle", running(1)).with("new", asking)
	assert.Equal(t, replicas{"stuck": 0, "idle": 1, "new": 0}, tb.after(int(lifecycle.StopTimeout.Seconds())))
	assert.Equal(t, replicas{"stuck": 0, "idle": 0, "new": 1}, tb.after(5))
}

func TestMinStayOfAQuickModelIsFiveSeconds(t *testing.T) {
	quick := func(m *Member) {
		m.MinStay = -1
		m.UsualLoad = time.Second
	}
	tb := seated(t, 1).with("quick", quick, running(1)).with("new", asking)
	assert.Equal(t, replicas{"quick": 1, "new": 0}, tb.after(5))
	assert.Equal(t, replicas{"quick": 0, "new": 1}, tb.after(3))
}

func TestRetriesBackOff(t *testing.T) {
	tb := seated(t, 1).with("broken", asking, func(m *Member) { m.Observed.LoadTimeout = 10 * time.Second })
	var grants []int
	for second, had := 0, 0; second < 300; second++ {
		has := tb.after(1)["broken"]
		if has > had {
			grants = append(grants, second)
		}
		had = has
	}
	assert.Equal(t, []int{0, 40, 110, 240}, grants)
}

func TestLoadThatIsNotEndingGivesWay(t *testing.T) {
	forsaken := func(m *Member) { m.Active, m.Waiting = true, true }
	crashing := func(m *Member) { m.Observed.Crashing = true }
	usually := func(m *Member) { m.UsualLoad = 5 * time.Minute }
	for name, tc := range map[string]struct {
		traits []trait
		keeps  int // Seconds.
	}{
		"a crash loop at once":                      {[]trait{asking, crashing}, 1},
		"one that no one waits for after maxWait":   {[]trait{forsaken}, 60},
		"and so does one of a higher priority":      {[]trait{forsaken, priority(1)}, 60},
		"but not within its usual time":             {[]trait{forsaken, usually}, 300},
		"one that has clients only at its deadline": {[]trait{asking}, 3600},
	} {
		tb := seated(t, 1).with("a", append(tc.traits, running(1), neverReady)...).with("b", asking)
		assert.Equal(t, replicas{"a": 1, "b": 0}, tb.after(tc.keeps), name)
		assert.Equal(t, replicas{"a": 0, "b": 1}, tb.after(4), name)
		assert.Equal(t, replicas{"a": 0, "b": 1}, tb.after(20), name)
	}
}
