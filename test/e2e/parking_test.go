//go:build e2e

package e2e

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/fakemodel"
	"github.com/rouse-scaler/rouse/test/rig"
)

// installParking deploys models that share one card, and loads each in turn. The
// test fails if any of their servers is misused.
func installParking(t *testing.T, parkTime time.Duration, models ...string) onePool {
	t.Helper()
	f := install(t, rig.Config{Args: []string{"--pool=main=1", "--events"}})
	require.Len(t, f.Scalers, 2)
	require.Len(t, f.Activators, 2)
	t.Cleanup(func() { assert.Empty(t, shared.Card(f.Namespace).Misuses()) })
	for _, name := range models {
		require.NoError(t, f.Deploy(t.Context(), rig.Model{
			Name: name, LoadTime: time.Second, StopTime: poolStopTime, ParkTime: parkTime,
			Spec:     rig.Fields{"cooldownPeriod": 900},
			Settings: rig.Fields{"pool": "main", "park": "vllm", "minStay": 0, "maxWait": 0, "maxReplicas": 1},
		}))
		f.chat(name)
	}
	return onePool{fixture: f}
}

func (p onePool) podsSoFar(models ...string) (counts []int) {
	for _, name := range models {
		counts = append(counts, len(shared.PodStats(p.Namespace, name)))
	}
	return counts
}

func TestParkedModelsLoadOnlyOnce(t *testing.T) {
	t.Parallel()
	models := []string{"a", "b", "c"}
	p := installParking(t, 50*time.Millisecond, models...)
	wakes := func() (n int) {
		for _, name := range models {
			n += shared.Server(p.Namespace, name).Stats().Wakes
		}
		return n
	}
	// The clients overlap, so every swap meets open streams and new requests on both activators.
	var clients sync.WaitGroup
	for _, name := range slices.Repeat(models, 2) {
		clients.Go(func() {
			for wakes() < 50 && !t.Failed() {
				assert.NoError(t, p.Chat(t.Context(), rig.Request{Model: name, Tokens: 5}).Err)
			}
		})
	}
	clients.Wait()

	p.chat("c")
	letKEDAAct()
	assert.Equal(t, []int{1, 1, 1}, p.podsSoFar(models...))
	p.awaitState(status.Parked, "a", "b")
	p.awaitMetric(p.Scalers, "a", "rouse_desired_replicas", 1)
	p.eventually(func(c *assert.CollectT) {
		events := p.events(c, "a")
		assert.Contains(c, events, "Parked")
		assert.NotContains(c, events, "CannotWake")
	})
}

func TestParkingLosesNoRequestToAFault(t *testing.T) {
	t.Parallel()
	killLeaderWhen := func(model string, calls int) func(onePool, *rig.Process) {
		return func(p onePool, leader *rig.Process) {
			require.NoError(p.t, rig.Await(p.t.Context(), func() error {
				if shared.Server(p.Namespace, model).Stats().Managed < calls {
					return assert.AnError
				}
				return nil
			}))
			leader.Kill()
		}
	}
	// In each case b is awake, and gives way to a.
	for name, tc := range map[string]struct {
		before func(a, b *fakemodel.Server)
		during func(onePool, *rig.Process)
		pods   []int
	}{
		"leader killed in the sleep": {during: killLeaderWhen("b", 1), pods: []int{1, 1}},
		"leader killed in the wake":  {during: killLeaderWhen("a", 2), pods: []int{1, 1}},
		"a sleep that hangs":         {before: func(_, b *fakemodel.Server) { b.HangNextSleep() }, pods: []int{1, 2}},
		"a wake that fails":          {before: func(a, _ *fakemodel.Server) { a.FailWakes() }, pods: []int{2, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := installParking(t, 2*time.Second, "a", "b")
			leader := p.leader()
			if tc.before != nil {
				tc.before(shared.Server(p.Namespace, "a"), shared.Server(p.Namespace, "b"))
			}
			asked := []<-chan rig.Call{p.begin(t.Context(), rig.Request{Model: "a"}), p.begin(t.Context(), rig.Request{Model: "a"})}
			if tc.during != nil {
				tc.during(p, leader)
			}
			for _, call := range asked {
				require.NoError(t, (<-call).Err)
			}
			p.chat("b")
			assert.Equal(t, tc.pods, p.podsSoFar("a", "b"))
		})
	}
}

func TestParkedModelSurvivesItsOperators(t *testing.T) {
	t.Parallel()
	p := onePool{fixture: install(t, rig.Config{Activators: 1, Args: []string{"--pool=main=1"}}, rig.Model{
		Name: "a", StopTime: time.Second, LoadTime: 2 * time.Second, ParkTime: 50 * time.Millisecond, Spec: kedaDefaults,
		Settings: rig.Fields{"pool": "main", "park": "vllm", "maxReplicas": 1, "idleTimeout": "2s"},
	})}
	parkIt := func() {
		t.Helper()
		p.chat("a")
		p.awaitState(status.Parked, "a")
	}
	for _, command := range [][]string{{"delete", "pods", "--selector=app=a"}, {"rollout", "restart", "deployment/a"}} {
		t.Log(command)
		parkIt()
		p.kubectl(command...)
		p.awaitPods("a", 0)
		p.awaitState(status.Asleep, "a")
	}

	t.Log("a paused model is unparked for a request")
	parkIt()
	pods := p.podsSoFar("a")
	p.kubectl("annotate", "scaledobject", "a", "autoscaling.keda.sh/paused=true")
	letKEDAAct()
	p.awaitState(status.Parked, "a")
	p.chat("a")
	assert.Equal(t, pods, p.podsSoFar("a"))
}
