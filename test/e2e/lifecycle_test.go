//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/test/rig"
)

func TestLifecycle(t *testing.T) {
	inBothShapes(t, func(t *testing.T, shape rig.Shape) {
		// A model is gone with either of its objects. Each trigger tries one.
		for trigger, deleted := range map[string]string{"external-push": "deployment", "external": "scaledobject"} {
			t.Run(trigger, func(t *testing.T) {
				t.Parallel()
				testLifecycle(t, shape, trigger, deleted)
			})
		}
	})
}

func testLifecycle(t *testing.T, shape rig.Shape, trigger, deleted string) {
	llama := rig.Model{
		Name: "llama", LoadTime: time.Second, Trigger: rig.Fields{"type": trigger},
		// The HPA's own maximum stays at 100, so the limit under test is Rouse's.
		Settings: rig.Fields{"window": "6s", "capacityRPS": 1, "maxReplicas": 4, "heartbeatAfter": 0},
	}
	f := install(t, rig.Config{Shape: shape, ReadOnly: true}, llama) // KEDA does all the scaling.
	history := f.watch("llama")
	f.awaitMetric(f.Scalers, "llama", "rouse_desired_replicas", 0)
	require.Equal(t, []int{0}, history.Sizes())
	for _, p := range f.Processes() {
		hinted := strings.Contains(p.Log(), "external-push wakes sooner")
		assert.Equal(t, trigger == "external", hinted, "the hint in the log of %s", p.Name)
	}

	t.Log("a request wakes the model and gets its whole answer")
	call := f.Chat(t.Context(), rig.Request{Model: "llama", Tokens: 50})
	require.NoError(t, call.Err)
	assert.NotEmpty(t, call.Header.Get("X-Rouse-Held-Ms"))
	f.reach(history, 1)

	t.Log("load takes it to the size that the rate calls for")
	stopLight := f.load("llama", 2.5)
	f.eventually(func(c *assert.CollectT) {
		metrics := f.metrics(c, f.Scalers[0], "llama")
		assert.InDelta(c, 2.5, metrics["rouse_request_rate"], 0.2)
		assert.Equal(c, 3.0, metrics["rouse_desired_replicas"])
		sizes := history.Sizes()
		assert.Equal(c, 3, sizes[len(sizes)-1])
	})

	t.Log("more load takes it to the maximum")
	stopHeavy := f.load("llama", 7.5)
	f.eventually(func(c *assert.CollectT) {
		assert.Greater(c, f.metrics(c, f.Scalers[0], "llama")["rouse_request_rate"], 6.0)
	})
	f.awaitMetric(f.Activators, "llama", "rouse_ready_pods", 4)
	letKEDAAct()

	t.Log("silence takes it to zero")
	calls := append(stopLight(), stopHeavy()...)
	require.NoError(t, calls.Err())
	f.reach(history, 0)
	assert.Equal(t, 4, slices.Max(history.Sizes()))
	assert.Equal(t, 1+len(calls), shared.Stats(f.Namespace, "llama").Started, "each request runs once")

	t.Log("deleting it fails a held request and removes its series")
	llama.LoadTime = time.Hour
	require.NoError(t, f.ApplyWorkload(t.Context(), llama))
	f.awaitMetric(f.Activators, "llama", "rouse_ready_pods", 0)
	held := f.begin(t.Context(), rig.Request{Model: "llama"})
	f.awaitMetric(f.Scalers, "llama", "rouse_requests_held", 1)
	f.kubectl("delete", deleted, "llama")
	var refusal *openai.Error
	require.ErrorAs(t, (<-held).Err, &refusal)
	assert.Equal(t, 503, refusal.StatusCode)
	assert.Equal(t, "model_unavailable", refusal.Code)
	f.eventually(func(c *assert.CollectT) {
		for _, p := range f.Processes() {
			assert.Empty(c, f.metrics(c, p, "llama"), p.Name)
		}
	})
}
