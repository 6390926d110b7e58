//go:build e2e

package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/test/rig"
)

func TestBadSetting(t *testing.T) {
	t.Parallel()
	f := install(t, rig.Config{}, rig.Model{Name: "good"})
	bad := rig.Model{Name: "bad", Settings: rig.Fields{"capacityRPS": "plenty"}}
	require.NoError(t, f.ApplyWorkload(t.Context(), bad))
	require.NoError(t, f.ApplyScaledObject(t.Context(), bad))

	f.awaitEvent("bad", `capacityRPS: "plenty"`)
	f.awaitMetric(f.Processes(), "", "rouse_invalid_objects", 1)
	assert.ErrorContains(t, f.Chat(t.Context(), rig.Request{Model: "bad"}).Err, "503")
	f.chat("good")

	bad.Settings["capacityRPS"] = 2
	require.NoError(t, f.ApplyScaledObject(t.Context(), bad))
	f.awaitMetric(f.Processes(), "", "rouse_invalid_objects", 0)
	f.chat("bad")
}

func TestBadEdit(t *testing.T) {
	t.Parallel()
	// Only the good settings know the name that clients use.
	llama := rig.Model{Name: "llama", Settings: rig.Fields{"model": "meta/Llama:8b", "servedName": "llama", "window": "1s"}}
	f := install(t, rig.Config{}, llama)
	history := f.watch("llama")

	llama.Settings = rig.Fields{"idleTimout": "5m"}
	require.NoError(t, f.ApplyScaledObject(t.Context(), llama))
	f.awaitMetric(f.Processes(), "", "rouse_invalid_objects", 1)
	got, err := f.Scalers[0].Model(t.Context(), "llama")
	require.NoError(t, err)
	assert.Regexp(t, `idleTimout: "5m".*did you mean idleTimeout`, got.Error)

	f.chat("meta/Llama:8b")
	f.reach(history, 1)
	f.reach(history, 0)
	assert.Equal(t, []int{0, 1, 0}, history.Sizes(), "the last good settings still wake it, and put it to sleep")
	f.eventually(func(c *assert.CollectT) {
		assert.Contains(c, f.events(c, "llama")["InvalidSettings"].Message, "it runs on its last good settings: idleTimout: unknown key; did you mean")
	})
	assert.NotContains(t, f.kubectl("get", "events", "--field-selector=source!=rouse"), "idleTimout", "KEDA got no error")
}

func TestEditsNeverStopABusyPooledModel(t *testing.T) {
	t.Parallel()
	p := installPool(t)
	// The other tests can stall this API server for longer than a pool's usual cooldown.
	llama := rig.Model{Name: "llama", GPUs: 1, Settings: rig.Fields{"pool": "main"}, Spec: rig.Fields{"cooldownPeriod": 10}}
	require.NoError(t, p.Deploy(t.Context(), llama))
	p.chat("llama")
	history, stop := p.watch("llama"), p.load("llama", 2)
	for i := range 24 {
		if llama.Settings["maxHeld"] = 100 + i; i%4 == 0 {
			llama.Settings["maxHeld"] = "plenty"
		}
		require.NoError(t, p.ApplyScaledObject(t.Context(), llama))
		require.NoError(t, rig.Sleep(t.Context(), 700*time.Millisecond)) // Out of step with KEDA's polls.
	}
	assert.NoError(t, stop().Err())
	assert.Equal(t, []int{1}, history.Sizes())
	assert.NotContains(t, p.kubectl("get", "events", "--field-selector=source!=rouse"), "plenty", "KEDA got no error")
}

func TestEditKeepsWindow(t *testing.T) {
	inBothShapes(t, func(t *testing.T, shape rig.Shape) {
		llama := rig.Model{Name: "llama", Settings: rig.Fields{"window": "1000s", "capacityRPS": 1}}
		f := install(t, rig.Config{Shape: shape}, llama)
		history := f.watch("llama")
		for range 6 {
			f.chat("llama")
		}
		f.awaitMetric(f.Scalers, "llama", "rouse_request_rate", 0.006)

		// No request follows, so only the six from before can call for three replicas.
		llama.Settings["capacityRPS"] = 0.002
		require.NoError(t, f.ApplyScaledObject(t.Context(), llama))
		f.reach(history, 3)
		assert.Equal(t, []int{0, 1, 3}, history.Sizes())
	})
}
