package sim

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/catalog/file"
	"github.com/rouse-scaler/rouse/internal/kube/scaledobject"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/replay/trace"
)

// A call is a request: when, for how many seconds, and for model a (0) or b (1).
type call struct {
	at, seconds float64
	model       int32
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

func steady(rate, from, to, each float64) []call {
	var calls []call
	for i := range int((to - from) * rate) {
		calls = append(calls, call{at: from + float64(i)/rate, seconds: each})
	}
	return calls
}

var quick = Timers{Timers: scaledobject.Timers{Poll: time.Second}, Sync: time.Second, QuickScaleUp: true}

func run(t *testing.T, yaml string, timers Timers, cfg Config, calls ...call) Result {
	return runFrom(t, 0, yaml, timers, cfg, calls...)
}

func runFrom(t *testing.T, from time.Duration, yaml string, timers Timers, cfg Config, calls ...call) Result {
	var err error
	cfg.Content, err = file.Parse([]byte(yaml), model.StandardDefaults)
	require.NoError(t, err)
	cfg.LoadTime, cfg.Timers = time.Minute, map[model.Ref]Timers{}
	tr := &trace.Trace{}
	for _, spec := range cfg.Content.Entries {
		if cfg.Timers[spec.Ref] = timers; spec.Settings.Follows == "" {
			tr.Models = append(tr.Models, spec.Settings.Model)
		}
	}
	for _, c := range calls {
		tr.Requests = append(tr.Requests, trace.Request{At: seconds(c.at), Duration: seconds(c.seconds), Model: c.model})
	}
	result, err := Trial{From: from}.Run(tr, cfg)
	require.NoError(t, err)
	return result
}

func TestWakeAndSleepByKEDAsClock(t *testing.T) {
	calls := []call{{at: 0, seconds: 10}, {at: 100, seconds: 10}, {at: 1001, seconds: 10}}
	got := run(t, "models: [{model: a}]", DefaultTimers, Config{}, calls...).Total
	// Idle from 140. The last poll to find it active is at 120, and the first
	// after the cooldown at 450.
	assert.Equal(t, Outcome{
		Requests: 3, Waited: 2, Wakes: 2, ReplicaSeconds: 450, GPUHours: 450.0 / 3600,
		Mean: 40 * time.Second, P50: time.Minute, P95: time.Minute, P99: time.Minute, Max: time.Minute,
	}, got)

	polled := DefaultTimers
	polled.Polled = true
	assert.Equal(t, 79*time.Second, run(t, "models: [{model: a}]", polled, Config{}, calls...).Total.Max, "it waits for the poll at 1020")
}

func TestHPARisesInStepsAndDirectScaleAtOnce(t *testing.T) {
	replicas := func(cfg Config) []float64 {
		cfg.Points = 4
		var got []float64
		for _, p := range run(t, "models: [{model: a, minReplicasOnWake: 20, maxReplicas: 20}]", DefaultTimers, cfg, call{at: 1, seconds: 1}, call{at: 60}).Timeline {
			got = append(got, p.Replicas)
		}
		return got
	}
	assert.InDeltaSlice(t, []float64{14.0 / 15, 4, 8, 16}, replicas(Config{}), 0.01)
	assert.InDeltaSlice(t, []float64{20 * 14.0 / 15, 20, 20, 20}, replicas(Config{DirectScale: true}), 0.01)
}

func TestQueueRules(t *testing.T) {
	got := run(t, "models: [{model: a, maxReplicas: 1, maxConcurrency: 2, maxHeld: 5, holdTimeout: 75}]", quick, Config{}, steady(1e9, 0, 6.5e-9, 10)...).Total
	// Two go at 60 and two at 70. The fifth times out, and the sixth found the line full.
	assert.Equal(t, 2, got.Failed)
	assert.InDelta(t, 70, got.P50.Seconds(), 0.01)
}

func TestLoadSizesAModelWithMaxConcurrency(t *testing.T) {
	got := runFrom(t, 10*time.Minute, "models: [{model: a, maxConcurrency: 10}]", quick, Config{}, steady(8, 0, 1200, 4)...).Total
	assert.InDelta(t, 4*600, got.ReplicaSeconds, 1, "32 requests at a time")
	assert.Zero(t, got.Waited)
}

func TestPoolSwapsWhereATimerLeavesAPodPending(t *testing.T) {
	calls := []call{{at: 0, seconds: 1}, {at: 200, seconds: 1, model: 1}}
	cfg := Config{GPUs: model.OneGPU, StopTime: 5 * time.Second}
	pooled := run(t, "pools: {p: 1}\nmodels: [{model: a, pool: p}, {model: b, pool: p}]", quick, cfg, calls...)
	assert.InDelta(t, 65, pooled.Models[1].Max.Seconds(), 1)
	timed := run(t, "models: [{model: a, idleTimeout: 5m}, {model: b}]", quick, cfg, calls...)
	assert.InDelta(t, 61+300+5+60-200, timed.Models[1].Max.Seconds(), 1)
}

func TestRolesAreBilledWithTheirLeader(t *testing.T) {
	got := run(t, "models: [{model: a}, {model: b, follows: a, minRatio: 2}]", quick, Config{DirectScale: true}, steady(0.5, 0, 102, 1)...)
	assert.InDelta(t, 200, got.Models[1].ReplicaSeconds, 1)
}

func TestUnknownModelIsNamed(t *testing.T) {
	_, err := Run(&trace.Trace{Models: []string{"ghost"}, Requests: []trace.Request{{}}}, Config{})
	assert.ErrorContains(t, err, `"ghost"`)
}
