package sim

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// awake is a model that Rouse alone sizes: it neither sleeps nor waits for an HPA.
const awake = "models: [{model: a, maxConcurrency: 8, maxReplicas: 64, idleTimeout: 1h}]"

func poisson(rate, from, to, each float64) []call {
	random := rand.New(rand.NewPCG(1, uint64(from)))
	var calls []call
	for at := from + random.ExpFloat64()/rate; at < to; at += random.ExpFloat64() / rate {
		calls = append(calls, call{at: at, seconds: each * random.ExpFloat64()})
	}
	return calls
}

// replicasBySecond needs calls that end at a whole second.
func replicasBySecond(t *testing.T, yaml string, calls ...call) []float64 {
	var replicas []float64
	for _, p := range run(t, yaml, Timers{}, Config{Points: int(calls[len(calls)-1].at)}, calls...).Timeline {
		replicas = append(replicas, p.Replicas)
	}
	return replicas
}

func TestNoisyTrafficGetsHeadroomAndDoesNotFlap(t *testing.T) {
	got := runFrom(t, 10*time.Minute, awake, Timers{}, Config{Points: 420}, poisson(4, 0, 4200, 8)...)
	assert.Less(t, got.Total.P95, 2*time.Second, "a quarter of what a request takes")
	assert.InDelta(t, 5.3, got.Total.ReplicaSeconds/3600, 0.5, "the requests alone fill 4")
	var started float64
	for i, p := range got.Timeline[60:] {
		started += max(p.Replicas-got.Timeline[59+i].Replicas, 0)
	}
	assert.Less(t, started, 10.0, "pods started in an hour")
}

func TestBurstsThatRecurFindTheirPodsReady(t *testing.T) {
	var calls []call
	for at := 0.0; at < 3000; at += 150 {
		calls = append(calls, steady(12, at, at+30, 2)...)
	}
	got := runFrom(t, 10*time.Minute, awake, Timers{}, Config{}, calls...).Total
	assert.Less(t, got.P95, time.Second, "the gaps outlast the window and a load together")
}

func TestSizeFallsOnceTheTrafficHasStayedDown(t *testing.T) {
	replicas := replicasBySecond(t, awake, slices.Concat(steady(15, 0, 1200, 4), steady(1, 1200, 1801, 4))...)
	assert.InDelta(t, 8, replicas[1190], 0.01)
	assert.InDelta(t, 8, replicas[1255], 0.01, "a pod let go could not be back within a load time")
	assert.InDelta(t, 1, slices.Max(replicas[1390:]), 0.01)
}

func TestFirstWakeGuessesAndThenMeasures(t *testing.T) {
	replicas := replicasBySecond(t, awake, steady(5, 0, 100.2, 0.05)...)
	assert.InDelta(t, 5, replicas[50], 0.01, "they load side by side")
	assert.InDelta(t, 1, replicas[70], 0.01, "the guess is not kept as a peak")
}

func TestBacklogOfAWakeIsNotARate(t *testing.T) {
	for _, settings := range []string{"capacityRPS: 5", "capacityRPS: 5, maxConcurrency: 4", "maxConcurrency: 4"} {
		replicas := replicasBySecond(t, "models: [{model: a, "+settings+"}]", steady(1, 0, 301, 0.5)...)
		assert.InDelta(t, 1, slices.Max(replicas[:60]), 0.01, settings)
		assert.LessOrEqual(t, slices.Max(replicas), 1.01, settings)
	}
}
