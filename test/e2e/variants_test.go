//go:build e2e

package e2e

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/test/rig"
)

// In variants.yaml, an L4 takes one request a second and costs 2. An A100 takes
// four and costs 5.

func TestVariantsRunTheCheapestMix(t *testing.T) {
	t.Parallel()
	f := install(t, small("--window=4s"))
	f.create(example(t, "variants.yaml").hurry())
	f.awaitSleep("chat-l4", "chat-a100")

	// Each step adds to the load, so that the rate never dips.
	var stops []func() rig.Calls
	var sent float64
	for _, step := range []struct {
		rps      float64
		l4, a100 int
	}{{0.5, 1, 0}, {1.5, 2, 0}, {3.5, 0, 1}, {4.5, 1, 1}} {
		t.Logf("%v requests a second", step.rps)
		stops, sent = append(stops, f.load("chat", step.rps-sent)), step.rps
		f.awaitScale(deployments, sizes{"chat-l4": step.l4, "chat-a100": step.a100})
		f.awaitMetric(f.Activators, "chat", "rouse_ready_pods", float64(step.l4+step.a100))
	}
	for _, stop := range stops {
		require.NoError(t, stop().Err())
	}
	assert.NotZero(t, shared.Stats(f.Namespace, "chat-l4").Completed)
	assert.NotZero(t, shared.Stats(f.Namespace, "chat-a100").Completed)
	f.awaitSleep("chat-l4", "chat-a100")
}

func TestVariantThatIsNoLongerNeededFinishesItsStreams(t *testing.T) {
	t.Parallel()
	f := install(t, small("--window=4s"))
	f.create(example(t, "variants.yaml").hurry())
	f.awaitSleep("chat-l4", "chat-a100")
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	ended := f.begin(ctx, rig.Request{Model: "chat", Tokens: rig.Endless})
	f.eventually(func(c *assert.CollectT) { assert.Equal(c, 1, shared.Stats(f.Namespace, "chat-l4").Open) })
	history := f.watch("chat-l4")

	stop := f.load("chat", 3.5)
	f.eventually(func(c *assert.CollectT) { assert.Greater(c, shared.Stats(f.Namespace, "chat-a100").Completed, 10) })
	require.NoError(t, rig.Sleep(t.Context(), 3*rig.Cooldown*time.Second))
	assert.NotContains(t, history.Sizes(), 0)
	hangUp()
	require.ErrorIs(t, (<-ended).Err, context.Canceled)
	f.awaitScale(deployments, sizes{"chat-l4": 0, "chat-a100": 1})
	require.NoError(t, stop().Err())
}

func TestVariantsCoverForUnschedulablePods(t *testing.T) {
	t.Parallel()
	f := install(t, small("--window=4s"))
	l4s := shared.LimitGPUs(f.Namespace, map[string]string{"nvidia.com/gpu.product": "NVIDIA-L4"}, 0)
	f.create(example(t, "variants.yaml").hurry())
	f.awaitSleep("chat-l4", "chat-a100")

	t.Log("with no L4 to be had, an A100 answers")
	stop := f.load("chat", 0.5)
	f.eventually(func(c *assert.CollectT) { assert.NotZero(c, shared.Stats(f.Namespace, "chat-a100").Completed) })
	f.awaitScale(deployments, sizes{"chat-l4": 1, "chat-a100": 1})
	assert.Empty(t, shared.PodStats(f.Namespace, "chat-l4"))
	assert.NotEmpty(t, l4s.Refused())

	t.Log("the Pending pod takes over once there is one")
	l4s.Add(1)
	f.awaitScale(deployments, sizes{"chat-l4": 1, "chat-a100": 0})
	f.eventually(func(c *assert.CollectT) { assert.NotZero(c, shared.Stats(f.Namespace, "chat-l4").Completed) })
	require.NoError(t, stop().Err())
}
