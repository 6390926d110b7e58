package demo

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const quickUnit = 300 * time.Millisecond

// A watcher is a view that hands each frame to a test.
type watcher func(Frame)

func (watcher) Open(string)    {}
func (w watcher) Show(f Frame) { w(f) }
func (watcher) Close()         {}

var unwatched = watcher(func(Frame) {})

func TestDefaultScriptGoesFromZeroToManyAndBack(t *testing.T) {
	t.Parallel()
	var last Frame
	ready, held := map[string][]int{}, 0
	parked := map[string]bool{}
	view := watcher(func(f Frame) {
		last = f
		for _, r := range f.Rows {
			ready[r.Model] = slices.Compact(append(ready[r.Model], r.Ready))
			held = max(held, r.Held)
			if r.Parked > 0 {
				parked[r.Model] = true
			}
		}
	})
	script := DefaultScript(quickUnit)
	require.NoError(t, Run(t.Context(), Config{Script: script, View: view, Once: true}))

	llama := ready["llama"]
	assert.Equal(t, []int{0, 1}, llama[:2])
	assert.Contains(t, llama, 3)
	assert.Zero(t, llama[len(llama)-1])
	assert.Equal(t, []int{0, 1, 0, 1}, ready["qwen"])
	assert.Equal(t, []int{0, 1, 0}, ready["mistral"])
	assert.Equal(t, map[string]bool{"qwen": true, "mistral": true}, parked)
	assert.Positive(t, held)
	assert.Positive(t, last.Requests.Answered)
}

func TestOnceFailsIfARequestFails(t *testing.T) {
	t.Parallel()
	script := DefaultScript(quickUnit)
	script.Steps = []Step{{Traffic: map[string]time.Duration{"no-such-model": time.Hour}}}
	err := Run(t.Context(), Config{Script: script, View: unwatched, Once: true})
	assert.ErrorContains(t, err, "1 of 1 requests failed")
	assert.ErrorContains(t, err, "model_not_found")
}

func TestOnceFailsIfAGoalIsNotMet(t *testing.T) {
	t.Parallel()
	script := DefaultScript(quickUnit)
	script.Steps, script.StepTimeout = []Step{{Goal: map[string]int{"llama": 1}}}, quickUnit
	assert.ErrorContains(t, Run(t.Context(), Config{Script: script, View: unwatched, Once: true}), "did not reach")
}

func TestABadModelEndsTheDemo(t *testing.T) {
	t.Parallel()
	script := DefaultScript(quickUnit)
	script.Models[0].Settings["capacityRPS"] = -1
	assert.ErrorContains(t, Run(t.Context(), Config{Script: script, View: unwatched}), "capacityRPS")
}

func TestInterruptWhileARequestIsHeld(t *testing.T) {
	t.Parallel()
	interrupt := func(t *testing.T, once bool) error {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		script := DefaultScript(quickUnit)
		script.Models[0].LoadTime = time.Hour
		return Run(ctx, Config{Script: script, Once: once, View: watcher(func(f Frame) {
			if slices.ContainsFunc(f.Rows, func(r Row) bool { return r.Held > 0 && r.Loading > 0 }) {
				cancel()
			}
		})})
	}
	t.Run("ends a repeating demo cleanly", func(t *testing.T) {
		t.Parallel()
		assert.NoError(t, interrupt(t, false))
	})
	t.Run("fails a single cycle", func(t *testing.T) {
		t.Parallel()
		assert.ErrorContains(t, interrupt(t, true), "interrupted")
	})
}
