//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/test/rig"
)

// kedaDefaults leaves KEDA no chance to be the one that stops a model.
var kedaDefaults = rig.Fields{"pollingInterval": 30, "cooldownPeriod": 300}

// wide is a model that has so many replicas while it is in use, whatever its load.
func wide(replicas int) rig.Model {
	return rig.Model{Name: "llama", StopTime: time.Second, Settings: rig.Fields{"minReplicasOnWake": replicas, "capacityRPS": 100, "idleTimeout": "1h"}}
}

// hold opens a stream that lasts until it is ended, and then requires that nothing
// else ended it. It returns once the model has so many requests on its pods.
func (f fixture) hold(model string, inFlight int) (end func()) {
	f.t.Helper()
	ctx, cancel := context.WithCancel(f.t.Context())
	ended := f.begin(ctx, rig.Request{Model: model, Tokens: rig.Endless})
	f.eventually(func(c *assert.CollectT) {
		sum := 0
		for _, activator := range f.Activators {
			m, err := activator.Model(ctx, model)
			require.NoError(c, err)
			sum += m.InFlight
		}
		assert.Equal(c, inFlight, sum)
	})
	return func() {
		f.t.Helper()
		cancel()
		require.ErrorIs(f.t, (<-ended).Err, context.Canceled)
	}
}

// scalersView returns a model's status in the first scaler that answers.
func (f fixture) scalersView(t require.TestingT, model string) (m status.Model) {
	var err error
	for _, scaler := range f.Scalers {
		if m, err = scaler.Model(f.t.Context(), model); err == nil {
			break
		}
	}
	require.NoError(t, err)
	return m
}

// awaitServing requires that every activator comes to send to so many of a model's pods.
func (f fixture) awaitServing(model string, pods int) {
	f.t.Helper()
	f.awaitMetric(f.Activators, model, "rouse_ready_pods", float64(pods))
}

func (f fixture) awaitPods(model string, pods int) {
	f.t.Helper()
	f.eventually(func(c *assert.CollectT) {
		names, err := f.Kubectl(f.t.Context(), "", "get", "pods", "--selector=app="+model, "--output=name")
		require.NoError(c, err)
		assert.Len(c, strings.Fields(names), pods)
	})
}

func TestScaleDownTakesTheIdlePodsAndWaitsForTheBusy(t *testing.T) {
	inBothShapes(t, func(t *testing.T, shape rig.Shape) {
		f := install(t, rig.Config{Shape: shape, Activators: 1}, wide(4))
		f.chat("llama")
		f.awaitServing("llama", 4)
		history := f.watch("llama")
		endFirst, endSecond := f.hold("llama", 1), f.hold("llama", 2)

		require.NoError(t, f.ApplyScaledObject(t.Context(), wide(1)))
		f.awaitPods("llama", 2)
		f.awaitServing("llama", 1)
		letKEDAAct()
		assert.Len(t, f.scalersView(t, "llama").DrainingPods, 1)

		endFirst()
		f.awaitPods("llama", 1)
		f.chat("llama")
		endSecond()
		assert.IsDecreasing(t, history.Sizes())
	})
}

const frozenSlice = `
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: frozen, labels: {kubernetes.io/service-name: llama}}
addressType: IPv4
ports: [{name: http, port: 8000}]
endpoints: %s
`

func TestRemovedPodGetsNoRequestsWhileTheEndpointsLag(t *testing.T) {
	t.Parallel()
	m := wide(2)
	m.StopTime = time.Minute
	f := install(t, rig.Config{Activators: 1}, m)
	f.chat("llama")
	var endpoints string
	f.eventually(func(c *assert.CollectT) {
		var err error
		endpoints, err = f.Kubectl(t.Context(), "", "get", "endpointslices", "--output=jsonpath={.items[0].endpoints}")
		require.NoError(c, err)
		assert.Equal(c, 2, strings.Count(endpoints, `"ready":true`))
	})
	f.apply(fmt.Sprintf(frozenSlice, endpoints)) // No controller updates this copy.
	f.awaitServing("llama", 2)

	require.NoError(t, f.ApplyScaledObject(t.Context(), wide(1)))
	f.awaitScale(deployments, sizes{"llama": 1})
	letKEDAAct()
	endFirst, endSecond := f.hold("llama", 1), f.hold("llama", 2) // Two pods would take one each.
	f.eventually(func(c *assert.CollectT) {
		var open []int
		for _, stats := range shared.PodStats(f.Namespace, "llama") {
			open = append(open, stats.Open)
		}
		assert.ElementsMatch(c, []int{0, 2}, open)
	})
	endFirst()
	endSecond()
}

func TestDrainIsUndoneWhenDemandReturnsUnderANewLeader(t *testing.T) {
	t.Parallel()
	// Only with a pool does a metric tell the leader.
	p := onePool{fixture: install(t, rig.Config{Activators: 1, Args: []string{"--pool=unused=1"}}, wide(2))}
	p.chat("llama")
	p.awaitServing("llama", 2)
	history := p.watch("llama")
	endFirst, endSecond := p.hold("llama", 1), p.hold("llama", 2)
	require.NoError(t, p.ApplyScaledObject(t.Context(), wide(1)))
	p.awaitServing("llama", 1)

	p.leader().Kill()
	p.awaitServing("llama", 2)
	p.awaitServing("llama", 1)
	require.NoError(t, p.ApplyScaledObject(t.Context(), wide(2)))
	p.awaitServing("llama", 2)
	endFirst()
	endSecond()
	assert.Equal(t, []int{2}, history.Sizes())
}

func TestStatefulSetDrainsItsHighestOrdinal(t *testing.T) {
	t.Parallel()
	f := install(t, rig.Config{Activators: 1})
	f.create(example(t, "statefulset.yaml").hurry())
	keep := func(replicas string) {
		f.kubectl("annotate", "--overwrite", "scaledobject/granite",
			"rouse/wake-until=2100-01-01T00:00:00Z", "rouse/wake-replicas="+replicas)
	}
	keep("2")
	f.awaitServing("granite", 2)
	endFirst, endSecond := f.hold("granite", 1), f.hold("granite", 2)

	keep("1")
	f.eventually(func(c *assert.CollectT) {
		assert.Equal(c, []string{"granite-1"}, f.scalersView(c, "granite").DrainingPods)
	})
	letKEDAAct()
	f.awaitScale(statefulSets, sizes{"granite": 2})
	endFirst()
	endSecond()
	f.awaitScale(statefulSets, sizes{"granite": 1})
}

func TestPoolTakesAModelsIdlePodAndThenItsLast(t *testing.T) {
	t.Parallel()
	p := installPoolWith(t, rig.Config{Activators: 2, Args: []string{"--pool=main=2"}})
	p.gpu.Add(1)
	pooled := func(name string, replicas int) rig.Model {
		return rig.Model{
			Name: name, GPUs: 1, StopTime: time.Second, Spec: kedaDefaults,
			Settings: rig.Fields{"pool": "main", "minStay": 0, "capacityRPS": 100, "minReplicasOnWake": replicas},
		}
	}
	require.NoError(t, p.Deploy(t.Context(), pooled("a", 2), pooled("b", 1), pooled("c", 1)))
	p.chat("a")
	p.awaitServing("a", 2)
	endA := p.hold("a", 1)

	endB := p.hold("b", 1)
	p.awaitPods("a", 1)
	endA()

	p.chat("c")
	p.awaitPods("a", 0)
	endB()
	assert.Empty(t, p.scalersView(t, "a").Warnings)
}
