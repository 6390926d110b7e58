package system

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/batching"
	"github.com/rouse-scaler/rouse/internal/config"
)

var (
	fourSlots = batching.Shape{Step: step, Slots: 4}
	roomy     = batching.Shape{Step: step, Slots: 64}
	// tight has memory for four calls of oneSecond, with prompts of 1,000 tokens.
	tight = batching.Shape{Step: step, Slots: 256, Memory: 4500}

	oneSecond = call{prompt: 100, answer: 20}
)

const settleTime = 90 * time.Second

// assertSettled checks the next minute of a model that needs so many replicas.
func (c *crowd) assertSettled(scaler *program, need int) {
	scaler.Helper()
	onTime, sizes := c.watch(scaler, "m", time.Minute)
	scaler.Logf("%.1f%% on time with %v replicas: %s", 100*onTime, sizes, scaler.status().Models[0].Reason)
	assert.GreaterOrEqual(scaler, onTime, 0.9)
	assert.LessOrEqual(scaler, float64(slices.Max(sizes)), 1.5*float64(need))
	assert.LessOrEqual(scaler, len(sizes), 3, "it flaps")
}

func TestModelWithNoSettingsSettles(t *testing.T) {
	for name, tc := range map[string]struct {
		shape    batching.Shape
		call     call
		rate     float64
		settings []string
		need     int
	}{
		"roomy":        {roomy, oneSecond, 10, nil, 1},
		"four slots":   {fourSlots, oneSecond, 10, nil, 3},
		"not streamed": {fourSlots, call{prompt: 100, answer: 20, whole: true}, 10, nil, 3},
		"long answers": {batching.Shape{Step: step, Slots: 2}, call{prompt: 100, answer: 80}, 2.6, nil, 6},
		"short of memory": {
			tight, call{prompt: 1000, answer: 20}, 10, []string{"maxConcurrency: 256"}, 3,
		},
	} {
		t.Run(name, func(t *testing.T) {
			inBothShapes(t, func(w *world, start func() (*program, *program)) {
				f := w.fleet("m", tc.shape)
				w.models(f.entry(tc.settings...))
				a, s := start()
				f.follow(s)
				clients := w.crowd(tc.rate, tc.call, a)
				w.pass(settleTime)
				clients.assertSettled(s, tc.need)
			})
		})
	}
}

func TestCapacityFollowsThePrompts(t *testing.T) {
	simulate(t, func(w *world) {
		f := w.fleet("m", tight)
		w.models(f.entry())
		a := w.activator()
		f.follow(a)
		clients := w.crowd(10, oneSecond, a)
		w.pass(time.Minute)
		assert.Equal(w, 1, a.keda("m").desired())

		clients.call.Store(&call{prompt: 1000, answer: 20})
		w.pass(settleTime)
		clients.assertSettled(a, 3)
		assert.Regexp(w, `^[\d.]+ req/s ÷ [34][\d.]* a replica \(measured: 4 at once\) = 3`,
			a.status().Models[0].Reason)

		clients.call.Store(&oneSecond)
		w.pass(8 * time.Minute)
		assert.Greater(w, a.capacity("m").AtOnce, 6.0)
		assert.LessOrEqual(w, a.keda("m").desired(), 2)
	})
}

func TestWhatIsLearnedOutlastsSleepAndARollingRestart(t *testing.T) {
	simulate(t, func(w *world) {
		f := w.fleet("m", fourSlots)
		w.models(f.entry())
		scaler := w.start(config.Scaler, listeningAt("old:1"))
		reporting := reportingTo("old:1", "new:1")
		one, two := w.activator(reporting), w.activator(reporting)
		f.follow(scaler)
		clients := w.crowd(10, oneSecond, one, two)
		w.pass(settleTime)
		clients.assertSettled(scaler, 3)
		clients.stop()
		w.pass(5 * time.Minute)
		require.Equal(w, status.Asleep, scaler.status().Models[0].State)
		learned := one.capacity("m")
		assert.InDelta(w, 4, learned.AtOnce, 1)
		assert.Equal(w, learned, two.capacity("m"))

		newActivator := w.activator(reporting)
		w.pass(5 * time.Second)
		one.stop()
		two.stop()
		newScaler := w.start(config.Scaler, listeningAt("new:1"))
		w.pass(5 * time.Second)
		assert.Equal(w, learned, newScaler.capacity("m"))
		assert.GreaterOrEqual(w, newScaler.status().Models[0].UsualLoadSeconds, fleetLoadTime.Seconds())
		assert.InDelta(w, learned.RPS, newActivator.gauge("rouse_replica_capacity_rps", "m"), 0.01)
		assert.InDelta(w, learned.AtOnce, newScaler.gauge("rouse_replica_concurrency", "m"), 0.01)
	})
}

func TestStatedCapacityGivesTheFormulaAndHoldsNothing(t *testing.T) {
	simulate(t, func(w *world) {
		f := w.fleet("m", fourSlots)
		w.models(f.entry("capacityRPS: 20"))
		a := w.activator()
		f.follow(a)
		w.crowd(6, oneSecond, a)
		w.pass(time.Minute)

		m := a.status().Models[0]
		assert.Equal(w, 1, *m.DesiredReplicas)
		assert.Zero(w, m.Held)
		assert.InDelta(w, 4, m.SuggestedCapacityRPS, 0.5)
		assert.Equal(w, status.Slow, a.attention().Symptom, "its users wait inside the server")
		assert.Contains(w, a.attention().Advice, "by the measured capacity")
	})
}

func TestTargetsSizeAModelThatSlows(t *testing.T) {
	slowing := batching.Shape{Step: 40 * time.Millisecond, Request: 10 * time.Millisecond, Slots: 256}
	for name, tc := range map[string]struct {
		target      string
		least, most int
		unmet       bool
	}{
		"loose":      {"targetTPOT: 400ms", 2, 3, false},
		"tight":      {"targetTPOT: 90ms", 5, 8, false},
		"impossible": {"targetTPOT: 10ms", 3, 5, true},
		"as well":    {"targetTTFT: 10ms", 3, 5, true},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(w *world) {
				f := w.fleet("m", slowing)
				w.models(f.entry(tc.target))
				a := w.activator()
				f.follow(a)
				light := w.crowd(0.3, oneSecond, a)
				w.pass(30 * time.Second)
				light.stop()
				clients := w.crowd(8, oneSecond, a)
				w.pass(3 * time.Minute)
				_, sizes := clients.watch(a, "m", 30*time.Second)
				assert.GreaterOrEqual(w, slices.Min(sizes), tc.least)
				assert.LessOrEqual(w, slices.Max(sizes), tc.most)
				if warnings := a.status().Models[0].Warnings; tc.unmet && assert.Len(w, warnings, 1) {
					assert.Contains(w, warnings[0], "no number of replicas can meet")
				} else {
					assert.Empty(w, warnings)
				}
			})
		})
	}
}

func TestEachVariantLearnsItsOwn(t *testing.T) {
	simulate(t, func(w *world) {
		small := w.fleet("small", batching.Shape{Step: step, Slots: 2})
		large := w.fleet("large", batching.Shape{Step: step, Slots: 6})
		w.models(small.entry("cost: 1"), large.entry("cost: 2"))
		a := w.activator()
		small.follow(a)
		large.follow(a)
		clients := w.crowd(14, oneSecond, a)
		w.pass(5 * time.Minute)
		assert.InDelta(w, 2, a.capacity("small").AtOnce, 0.5)
		onTime, sizes := clients.watch(a, "large", time.Minute)
		assert.GreaterOrEqual(w, onTime, 0.9)
		assert.GreaterOrEqual(w, slices.Min(sizes), 2, "it is the better value")
	})
}
