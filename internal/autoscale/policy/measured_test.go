package policy

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rouse-scaler/rouse/internal/capacity"
	"github.com/rouse-scaler/rouse/internal/model"
)

// Such pods have shown no limit: they may be of a new template, or be the first that this release sees.
func TestUntriedPodsGoAStepAtATime(t *testing.T) {
	for _, maxConcurrency := range []int{0, 256} {
		s := settings()
		s.CapacityRPS = 0
		s.Learns = true
		s.MaxConcurrency = maxConcurrency
		demand := model.Demand{Arrivals: 600, InFlight: 20}
		var past Past
		at := now
		keptAfter := func(d time.Duration, ready int, m Measured) int {
			for end := at.Add(d); at.Before(end); at = at.Add(time.Second) {
				past.Add(s, demand, Observed{Ready: ready, Measured: m}, at)
			}
			return past.Measured().Kept
		}

		bound := float64(maxConcurrency)
		untried := Measured{Capacity: capacity.Capacity{RPS: bound, AtOnce: bound, Usable: 1}}
		known := capacity.Capacity{RPS: 2.8, AtOnce: 4, Usable: 1, Wait: 5 * time.Second}
		assert.Equal(t, 8, keptAfter(time.Minute, 8, Measured{Capacity: known}))
		assert.Equal(t, 8, keptAfter(time.Hour, 8, untried), "during the rollout")
		untried.Watched = true
		assert.Equal(t, 6, keptAfter(time.Hour, 8, untried), "until the HPA has acted")
		assert.Equal(t, 6, keptAfter(9*time.Second, 6, untried))
		assert.Equal(t, 4, keptAfter(time.Hour, 6, untried))
	}
}

func TestUntriedVariantsGoAStepAtATime(t *testing.T) {
	variants := []Variant{variant(1, 0, 8), variant(2, 0, 8)}
	for i, ready := range []int{1, 4} {
		variants[i].Settings.Learns = true
		variants[i].ServiceTime = 1
		variants[i].Observed.Ready = ready
	}
	mix := func(rate float64) [2]int {
		d := Share(Decision{Reason: Reason{Activity: Serving}}, rate, variants, now)
		return [2]int{d[0].Replicas, d[1].Replicas}
	}
	assert.Equal(t, [2]int{1, 4}, mix(18))
	assert.Equal(t, [2]int{1, 0}, mix(0.1))
	variants[1].Observed.Measured.Watched = true
	assert.Equal(t, [2]int{1, 3}, mix(18))
}
