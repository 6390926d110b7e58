//go:build e2e

package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/test/rig"
)

func TestRestartWithoutTraffic(t *testing.T) {
	inBothShapes(t, func(t *testing.T, shape rig.Shape) {
		// The cooldown covers the time in which KEDA reaches no scaler, and no more.
		const idle, cooldown = 30 * time.Second, 15
		f := install(t, rig.Config{Shape: shape},
			rig.Model{Name: "awake", Settings: rig.Fields{"window": "2s", "idleTimeout": idle}, Spec: rig.Fields{"cooldownPeriod": cooldown}},
			rig.Model{Name: "asleep"})
		awake, asleep := f.watch("awake"), f.watch("asleep")
		last := f.chat("awake")

		// All at once, so that no process remembers the request.
		for _, p := range f.Processes() {
			p.Kill()
		}
		for _, p := range f.Processes() {
			require.NoError(t, p.Start(t.Context()))
		}

		f.reach(awake, 1)
		assert.GreaterOrEqual(t, f.reach(awake, 0).Sub(last.Sent), idle)
		assert.Equal(t, []int{0, 1, 0}, awake.Sizes())
		assert.Equal(t, []int{0}, asleep.Sizes())
	})
}

// KEDA's fallback wakes a model when GetMetrics fails, so a scaler that is
// still gathering reports must not fail.
func TestRestartDoesNotEngageFallback(t *testing.T) {
	t.Parallel()
	f := install(t, rig.Config{Scalers: 1})
	scaler := f.Scalers[0]
	llama := rig.Model{
		Name: "llama",
		// Past the Service, which would shield the scaler until it is ready.
		Settings: rig.Fields{"scalerAddress": scaler.GRPCAddr},
		// One call may be cut off by the kill itself.
		Spec: rig.Fields{"fallback": rig.Fields{"failureThreshold": 1, "replicas": 2}},
	}
	require.NoError(t, f.Deploy(t.Context(), llama))
	history := f.watch("llama")

	require.NoError(t, scaler.Restart(t.Context()))
	letKEDAAct()
	scaler.Kill()
	require.NoError(t, scaler.Start(t.Context()))
	letKEDAAct()
	assert.Equal(t, []int{0}, history.Sizes())

	t.Log("the fallback was armed: real errors do engage it")
	llama.Settings["window"] = "never"
	require.NoError(t, f.ApplyScaledObject(t.Context(), llama))
	require.NoError(t, scaler.Restart(t.Context())) // It forgets the last good settings.
	f.reach(history, 2)
}
