package sim

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestParkedModelsSwapInTheServersOwnTime(t *testing.T) {
	const models = "models: [&a {model: a, pool: p, park: vllm, gpus: 0.8, parkedGPUs: 0.1}, {<<: *a, model: b}]"
	cfg := Config{ParkTime: 3 * time.Second, UnparkTime: 2 * time.Second}
	calls := []call{{at: 0}, {at: 200, model: 1}, {at: 400}, {at: 600, model: 1}, {at: 800, model: 1}}

	got := runFrom(t, 300*time.Second, "pools: {p: 1}\n"+models, quick, cfg, calls...).Total
	assert.Equal(t, []int{0, 2}, []int{got.Wakes, got.Unparks})
	assert.Equal(t, 5*time.Second, got.Max)
	assert.InDelta(t, 500*0.9/3600, got.GPUHours, 1e-6)

	got = runFrom(t, 300*time.Second, "pools: {p: {gpus: 1, maxParked: 0}}\n"+models, quick, cfg, calls...).Total
	assert.Equal(t, []int{2, 0}, []int{got.Wakes, got.Unparks})
}

func TestModelOfSeveralReplicasParksOne(t *testing.T) {
	const models = "pools: {p: 2}\nmodels: [{model: a, pool: p, park: vllm, maxReplicas: 2}, {model: b, pool: p, gpus: 2, park: vllm}]"
	calls := append(steady(4, 0, 150, 1), call{at: 160, model: 1}, call{at: 400}, call{at: 500})
	got := runFrom(t, 300*time.Second, models, quick, Config{ParkTime: time.Second, UnparkTime: time.Second}, calls...).Models[0]
	assert.Equal(t, []int{0, 1}, []int{got.Wakes, got.Unparks})
	assert.Equal(t, 2*time.Second, got.Max)
	assert.InDelta(t, 200, got.ReplicaSeconds, 1)
}
