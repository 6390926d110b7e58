package policy

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/model"
)

func variant(cost, capacity float64, most int) Variant {
	return Variant{Settings: &model.Settings{Cost: cost, CapacityRPS: capacity, MinReplicasOnWake: 1, MaxReplicas: most}}
}

func TestCheapestAgreesWithTryingEveryMix(t *testing.T) {
	for seed := range uint64(500) {
		rng := rand.New(rand.NewPCG(seed, 0))
		variants := make([]Variant, 3)
		for i := range variants {
			variants[i] = variant(float64(rng.IntN(20)), float64(1+rng.IntN(8))/2, 2+rng.IntN(4))
			variants[i].Settings.MinReplicasOnWake, variants[i].Settings.MinReplicaCount = 1+rng.IntN(2), rng.IntN(5)/4
		}
		rate := float64(rng.IntN(60)) / 2
		price := func(mix []int) float64 {
			cost, capacity := 0.0, 0.0
			for i, n := range mix {
				s := variants[i].Settings
				if n > s.MaxReplicas || n < s.MinReplicaCount || n > s.MinReplicaCount && n < s.MinReplicasOnWake {
					return math.Inf(1)
				}
				cost, capacity = cost+float64(n)*s.Cost, capacity+float64(n)*s.CapacityRPS
			}
			if capacity < rate || capacity == 0 {
				return math.Inf(1)
			}
			return cost
		}
		least := math.Inf(1)
		for n := range 6 * 6 * 6 {
			least = min(least, price([]int{n % 6, n / 6 % 6, n / 36}))
		}

		got := cheapest(rate, variants, capacitiesOf(variants), false)
		require.Equal(t, least, price(got), "seed %d", seed)
		for i, v := range variants {
			if math.IsInf(least, 1) {
				require.Equal(t, v.Settings.MaxReplicas, got[i], "seed %d: short of capacity, all is used", seed)
			}
		}
	}
}

func TestDemandMovesOnFromAVariantThatCannotBeScheduled(t *testing.T) {
	variants := []Variant{variant(1, 1, 8), variant(3, 1, 8)}
	mix := func() [2]int {
		d := Share(Decision{Reason: Reason{Activity: Serving}}, 4, variants, now)
		return [2]int{d[0].Replicas, d[1].Replicas}
	}
	assert.Equal(t, [2]int{4, 0}, mix())
	variants[0].Stuck, variants[0].Room, variants[0].Observed.Ready = true, 1, 1
	assert.Equal(t, [2]int{4, 3}, mix())
	variants[0].Stuck, variants[1].Observed.Ready = false, 3
	assert.Equal(t, [2]int{4, 3}, mix(), "the cheap pods are scheduled, but still loading")
	variants[0].Observed.Ready = 4
	assert.Equal(t, [2]int{4, 0}, mix())
}

func TestPeak(t *testing.T) {
	var p Peak
	for i, step := range []struct{ value, want float64 }{{5, 5}, {3, 5}, {4, 5}, {1, 4}, {1, 4}, {1, 1}, {2, 2}} {
		p.Add(step.value, now.Add(time.Duration(i)*time.Second), 3*time.Second)
		assert.Equal(t, step.want, p.Value(), i)
	}
}
