package policy

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/model"
)

func TestDesiredIsSteadyWhileTooFewPodsAreReady(t *testing.T) {
	s := settings()
	s.CapacityRPS, s.MaxConcurrency, s.MaxReplicas = 0, 4, 100
	// Twenty requests a second, of 2 s each, fill ten pods. Two are ready, and serve four a second.
	var h History
	for second := range 600 {
		at := now.Add(time.Duration(second) * time.Second)
		d := model.Demand{Arrivals: 600, InFlight: 8, Held: 16 * second, Work: model.Work{Seconds: 600, Done: 300}}
		h.Add(s, d, at)
		got := Decide(s, d, Observed{Trend: h.Trend()}, at).Replicas
		require.GreaterOrEqual(t, got, 10)
		require.LessOrEqual(t, got, 15)
		if second > 75 {
			require.Equal(t, 15, got)
		}
	}
}

func TestHistoryComesToRest(t *testing.T) {
	s := settings()
	s.MaxConcurrency = 4
	work := model.Work{Seconds: 600, Done: 300}
	var h History
	require.True(t, h.Add(s, model.Demand{Arrivals: 300, InFlight: 20, Work: work}, now))
	assert.Equal(t, Trend{Peak: 5, Forecast: 5}, h.Trend())

	idle := time.Second
	for idle < time.Hour && h.Add(s, model.Demand{Work: work}, now.Add(idle)) {
		idle += time.Second
	}
	assert.Equal(t, ceilingHorizons*usualLoadTime, idle)
	assert.Zero(t, h.Trend())
}

func TestGuessYieldsToAStatedCapacity(t *testing.T) {
	s := settings()
	s.MinReplicasOnWake, s.MaxConcurrency, s.CapacityRPS = 1, 20, 0
	waking := model.Demand{Arrivals: 300, Held: 300}
	assert.Equal(t, "10.00 req/s, not yet timed, may need 5", Decide(s, waking, Observed{}, now).Reason.String())
	s.CapacityRPS = 5
	assert.Equal(t, 2, Decide(s, waking, Observed{}, now).Replicas)
}
