//go:build e2e

package e2e

import (
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/test/cluster"
	"github.com/rouse-scaler/rouse/test/rig"
)

// The timings of the pooled models.
const (
	poolLoadTime = 2 * time.Second
	poolStopTime = 2 * time.Second
	poolMinStay  = 2 * time.Second
	poolMaxWait  = 3 * time.Second
)

// A onePool is the default shape, with its two scalers, and a pool of one GPU.
type onePool struct {
	fixture
	gpu *cluster.GPUs
}

// installPool deploys sleeping models. The test fails if any pod is ever
// Pending for want of the GPU.
func installPool(t *testing.T, models ...string) onePool {
	t.Helper()
	p := installPoolWith(t, rig.Config{Args: []string{"--pool=main=1"}})
	require.Len(t, p.Scalers, 2)
	p.deploy(models...)
	return p
}

func installPoolWith(t *testing.T, cfg rig.Config) onePool {
	t.Helper()
	p := installOnOneGPU(t, cfg)
	t.Cleanup(func() { assert.Empty(t, p.gpu.Refused(), "pods that were Pending") })
	return p
}

// installOnOneGPU leaves it to the test to judge any pod that was Pending.
func installOnOneGPU(t *testing.T, cfg rig.Config) onePool {
	t.Helper()
	cfg.Args = append(cfg.Args, "--window=2s")
	f := install(t, cfg)
	return onePool{f, shared.LimitGPUs(f.Namespace, nil, 1)}
}

func (p onePool) deploy(models ...string) {
	p.t.Helper()
	for _, name := range models {
		require.NoError(p.t, p.Deploy(p.t.Context(), rig.Model{
			Name: name, GPUs: 1, LoadTime: poolLoadTime, StopTime: poolStopTime,
			Settings: rig.Fields{"pool": "main", "minStay": poolMinStay, "maxWait": poolMaxWait},
		}))
	}
}

// loads returns the model of every pod so far, in order.
func (p onePool) loads() []string {
	var names []string
	for _, claim := range p.gpu.Claims() {
		names = append(names, claim.App)
	}
	return names
}

// leader waits until exactly one scaler leads, and returns it.
func (p onePool) leader() *rig.Process {
	p.t.Helper()
	var leaders []*rig.Process
	p.eventually(func(c *assert.CollectT) {
		leaders = nil
		for _, scaler := range p.Scalers {
			if p.metrics(c, scaler, "")["rouse_pool_leader"] == 1 {
				leaders = append(leaders, scaler)
			}
		}
		assert.Equal(c, 1, len(leaders))
	})
	return leaders[0]
}

func TestPoolServesEachModelInOneGo(t *testing.T) {
	t.Parallel()
	p := installPool(t, "a", "b")
	var calls sync.WaitGroup
	for _, model := range []string{"a", "b", "a", "b", "a", "b"} {
		calls.Go(func() { assert.NoError(t, p.Chat(t.Context(), rig.Request{Model: model}).Err) })
	}
	calls.Wait()
	letKEDAAct()
	assert.ElementsMatch(t, []string{"a", "b"}, p.loads())
}

func TestPoolDrainsBusyModel(t *testing.T) {
	t.Parallel()
	for name, meddle := range map[string]func(onePool){
		"undisturbed": func(onePool) {},
		"leader killed in the drain": func(p onePool) {
			leader := p.leader()
			p.eventually(func(c *assert.CollectT) {
				got, err := leader.Model(p.t.Context(), "a")
				require.NoError(c, err)
				assert.Equal(c, status.Draining, got.State)
			})
			leader.Kill()
		},
		"leader killed in the stop": func(p onePool) {
			leader := p.leader()
			p.eventually(func(c *assert.CollectT) { assert.NotZero(c, p.gpu.Claims()[0].Deleted) })
			leader.Kill()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testDrain(t, meddle)
		})
	}
}

func testDrain(t *testing.T, meddle func(onePool)) {
	// The longest stream outlasts maxWait, and the poll that follows it.
	const longest = 10 * time.Second
	p := installPool(t, "a", "b")
	p.chat("a")
	long := p.begin(t.Context(), rig.Request{Model: "a", Tokens: int(longest / rig.TokenInterval)})
	p.awaitMetric(p.Scalers, "a", "rouse_requests_in_flight", 1)
	// These overlap, so the model would never be idle if left alone.
	stop := p.Load(t.Context(), rig.Request{Model: "a", Tokens: int(time.Second / rig.TokenInterval)}, 2)

	asked := p.begin(t.Context(), rig.Request{Model: "b"})
	meddle(p)
	b, a := <-asked, <-long
	require.NoError(t, b.Err)
	require.NoError(t, a.Err)
	require.NoError(t, stop().Err(), "what was held meanwhile is served afterwards")
	require.Equal(t, []string{"a", "b", "a"}, p.loads())

	claims := p.gpu.Claims()
	// The pod's grace period would hide a stream that Rouse had not waited for.
	assert.GreaterOrEqual(t, claims[0].Deleted.Sub(a.Sent), longest)
	assert.Zero(t, shared.Stats(p.Namespace, "a").Cancelled)
	assert.GreaterOrEqual(t, claims[1].Deleted.Sub(claims[1].Created), poolLoadTime+poolMinStay)
	// The slack is for an election and a busy machine. It is less than the default maxWait.
	const slack = 40 * time.Second
	assert.Less(t, b.FirstToken.Sub(b.Sent), poolMaxWait+longest+poolStopTime+poolLoadTime+slack)
}

func TestPoolKeepsResidentAcrossRestart(t *testing.T) {
	t.Parallel()
	p := installPool(t, "a", "b")
	a, b := p.watch("a"), p.watch("b")
	p.chat("a")
	// With its window empty, nothing but the pool keeps the model up.
	p.awaitMetric(p.Scalers, "a", "rouse_request_rate", 0)

	for _, scaler := range p.Scalers {
		scaler.Kill()
	}
	for _, scaler := range p.Scalers {
		require.NoError(t, scaler.Start(t.Context()))
	}
	p.leader()
	letKEDAAct()
	p.awaitMetric(p.Scalers, "a", "rouse_desired_replicas", 1)
	assert.Equal(t, []int{0, 1}, a.Sizes())
	assert.Equal(t, []int{0}, b.Sizes())

	t.Log("it still gives way")
	p.chat("b")
	assert.Equal(t, []string{"a", "b"}, p.loads())
}

func TestPoolKeepsItsLeaderWhenFlagsChange(t *testing.T) {
	t.Parallel()
	p := installPool(t, "a")
	history := p.watch("a")
	p.chat("a")
	p.awaitMetric(p.Scalers, "a", "rouse_request_rate", 0)
	lease := regexp.MustCompile(`rouse-pools-\w+`)
	first := lease.FindString(p.leader().Log())

	for _, scaler := range p.Scalers {
		scaler.Args = append(scaler.Args, "--namespace="+p.Namespace+","+newNamespace(t), "--claim=127.0.0.1,another")
		require.NoError(t, scaler.Restart(t.Context()))
		p.awaitMetric(p.Scalers, "a", "rouse_desired_replicas", 1)
		p.leader()
		assert.Equal(t, []string{first}, slices.Compact(lease.FindAllString(scaler.Log(), -1)))
	}
	assert.Equal(t, []int{0, 1}, history.Sizes())
}

func TestIdleReplicaCountGivesWayInAPool(t *testing.T) {
	t.Parallel()
	p := installPool(t, "b")
	require.NoError(t, p.Deploy(t.Context(), rig.Model{
		Name: "a", GPUs: 1, StopTime: poolStopTime,
		Settings: rig.Fields{"pool": "main", "minStay": 0}, Spec: rig.Fields{"idleReplicaCount": 0, "minReplicaCount": 1},
	}))
	p.chat("a")
	p.chat("b")
	assert.Equal(t, []string{"a", "b"}, p.loads())
}
