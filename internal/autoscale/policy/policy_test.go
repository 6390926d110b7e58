package policy

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/window"
)

var now = time.Unix(1_700_000_000, 0)

func ago(d time.Duration) time.Time { return now.Add(-d) }

func settings() *model.Settings {
	return &model.Settings{
		Window: 30 * time.Second, CapacityRPS: 1.4, MinReplicasOnWake: 2, MaxReplicas: 8,
		IdleTimeout: time.Minute, WakeTimeout: 10 * time.Minute,
	}
}

func TestDecide(t *testing.T) {
	for name, tc := range map[string]struct {
		demand    model.Demand
		inherited model.InitialSize
		replicas  int
		activity  Activity
		basis     Basis
	}{
		"never used":             {activity: Idle},
		"4.2 over 1.4 is 3":      {demand: model.Demand{Arrivals: 126, LastActive: now}, replicas: 3, activity: Recent, basis: ByRate},
		"one request more":       {demand: model.Demand{Arrivals: 127, LastActive: now}, replicas: 4, activity: Recent, basis: ByRate},
		"capped":                 {demand: model.Demand{Arrivals: 9000, InFlight: 1}, replicas: 8, activity: Serving, basis: ByMaximum},
		"a backlog is no rate":   {demand: model.Demand{Arrivals: 30, Held: 900}, replicas: 2, activity: Holding, basis: ByMinimum},
		"an old stream":          {demand: model.Demand{InFlight: 1, LastActive: ago(time.Hour)}, replicas: 2, activity: Serving, basis: ByMinimum},
		"just within idle":       {demand: model.Demand{LastActive: ago(time.Minute - 1)}, replicas: 2, activity: Recent, basis: ByMinimum},
		"just idle":              {demand: model.Demand{LastActive: ago(time.Minute)}, activity: Idle},
		"an abandoned wake":      {demand: model.Demand{WakeStarted: ago(9 * time.Minute)}, replicas: 2, activity: Waking, basis: ByMinimum},
		"a wake that timed out":  {demand: model.Demand{WakeStarted: ago(10 * time.Minute)}, activity: Idle},
		"found running":          {inherited: model.InitialSize{Replicas: 5, At: ago(29 * time.Second)}, replicas: 5, activity: FoundRunning, basis: ByInitialSize},
		"found a window ago":     {inherited: model.InitialSize{Replicas: 5, At: ago(30 * time.Second)}, replicas: 2, activity: FoundRunning, basis: ByMinimum},
		"found long ago":         {inherited: model.InitialSize{Replicas: 5, At: ago(time.Minute)}, activity: Idle},
		"found asleep":           {inherited: model.InitialSize{Replicas: 0, At: now}, activity: Idle},
		"found above its limit":  {inherited: model.InitialSize{Replicas: 20, At: now}, replicas: 8, activity: FoundRunning, basis: ByMaximum},
		"outgrows what it found": {demand: model.Demand{Arrivals: 252, LastActive: now}, inherited: model.InitialSize{Replicas: 3, At: now}, replicas: 6, activity: Recent, basis: ByRate},
	} {
		t.Run(name, func(t *testing.T) {
			got := Decide(settings(), tc.demand, Observed{Initial: tc.inherited}, now)
			assert.Equal(t, tc.replicas, got.Replicas)
			assert.Equal(t, tc.activity, got.Reason.Activity)
			assert.Equal(t, tc.basis, got.Reason.Basis)
			if got.Replicas > 0 {
				assert.Positive(t, Decide(settings(), tc.demand, Observed{Initial: tc.inherited}, got.ActiveUntil.Add(-1)).Replicas)
			}
		})
	}
}

func TestSteadyRateNeverBuysAnExtraReplica(t *testing.T) {
	s := settings()
	s.MinReplicasOnWake = 1
	for _, s.CapacityRPS = range []float64{0.1, 1, 1.4, 7} {
		for k := 1; k < s.MaxReplicas; k++ {
			w := window.New(s.Window, now)
			rate := float64(k) * s.CapacityRPS
			for i := range int(rate * 90) {
				at := now.Add(time.Duration(float64(i) / rate * float64(time.Second)))
				w.Add(at)
				got := Decide(s, model.Demand{Arrivals: w.Count(at), LastActive: at}, Observed{}, at).Replicas
				require.LessOrEqual(t, got, k, "%d × %g", k, s.CapacityRPS)
				if at.Sub(now) > s.Window {
					require.Equal(t, k, got, "%d × %g", k, s.CapacityRPS)
				}
			}
		}
	}
}

func TestReasonReadsAsASentence(t *testing.T) {
	explain := func(d model.Demand) string { return Decide(settings(), d, Observed{}, now).Reason.String() }
	assert.Equal(t, "no request within idleTimeout", explain(model.Demand{}))
	assert.Equal(t, "requests are held, kept at minReplicasOnWake", explain(model.Demand{Arrivals: 1, Held: 1}))
	assert.Equal(t, "14.00 req/s at 1.4 each needs 10, capped by maxReplicas", explain(model.Demand{Arrivals: 420, InFlight: 1}))
}

func TestModelWithNoRoomIsNotSaidToKeepIt(t *testing.T) {
	wanted := Decision{Replicas: 1, Reason: Reason{Activity: Recent, Basis: ByMinimum}}
	assert.Equal(t, "it was used within idleTimeout, but it has no room in its pool",
		wanted.Granted(0, ByNoRoom).Reason.String())
}

func TestModelIsCalledCappedOnlyBelowItsNeed(t *testing.T) {
	wanted := Decision{Replicas: 10, Reason: Reason{Activity: Recent, Need: 4, NeedBasis: ByLoad, Basis: ByPeak}}
	assert.NotContains(t, wanted.Granted(8, ByNoRoom).Reason.String(), "capped")
	assert.Contains(t, wanted.Granted(3, ByNoRoom).Reason.String(), "need 4, capped by its room in the pool")
}
