package policy

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rouse-scaler/rouse/internal/model"
)

var (
	noon    = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	ordered = model.Settings{Window: 30 * time.Second, IdleTimeout: 5 * time.Minute, MinReplicasOnWake: 1, MaxReplicas: 4}
)

func afterNoon(minutes float64) time.Time {
	return noon.Add(time.Duration(minutes * float64(time.Minute)))
}

func TestOrderToSleepAtNoon(t *testing.T) {
	before := model.Demand{LastArrival: afterNoon(-1), LastActive: afterNoon(-1)}
	for name, tc := range map[string]struct {
		demand  model.Demand
		initial model.InitialSize
		at      float64
		want    Activity
	}{
		"overrides idleTimeout":                          {demand: before, at: 0.1, want: Slept},
		"waits for an open request":                      {demand: model.Demand{LastArrival: afterNoon(-1), InFlight: 1}, at: 60, want: Finishing},
		"holds once that has ended":                      {demand: model.Demand{LastArrival: afterNoon(-1), LastActive: afterNoon(60)}, at: 61, want: Slept},
		"ends with the next request":                     {demand: model.Demand{LastArrival: afterNoon(1), LastActive: afterNoon(1)}, at: 2, want: Recent},
		"survives a restart":                             {initial: model.InitialSize{Replicas: 2, At: afterNoon(4)}, at: 8, want: Slept},
		"says nothing of pods that are found long after": {initial: model.InitialSize{Replicas: 2, At: afterNoon(60)}, at: 61, want: FoundRunning},
		"lapses": {at: 6, want: Idle},
	} {
		d := Decide(&ordered, tc.demand, Observed{SleptAt: noon, Initial: tc.initial}, afterNoon(tc.at))
		assert.Equal(t, tc.want, d.Reason.Activity, name)
		assert.Equal(t, tc.want.Awake(), d.Replicas > 0, name)
	}
}

func TestOrderToWakeIsAFloorForATime(t *testing.T) {
	o := &model.Orders{WakeUntil: noon, WakeReplicas: 9}
	d := Decide(&ordered, model.Demand{}, Observed{}, afterNoon(-1))
	kept := d.Obey(&ordered, o, 0, 0, afterNoon(-1))
	assert.Equal(t, 4, kept.Replicas)
	assert.Contains(t, kept.Reason.String(), "rouse wake")
	assert.Equal(t, d, d.Obey(&ordered, o, 4, 0, noon))
}

// daily is a time of day, in UTC.
type daily time.Duration

func (d daily) Next(t time.Time) time.Time {
	return t.Add(-time.Duration(d)).Truncate(24 * time.Hour).Add(24*time.Hour + time.Duration(d))
}

func TestScheduledWakeBeginsOneLoadTimeEarly(t *testing.T) {
	o := &model.Orders{Schedules: []model.Schedule{{Start: daily(12 * time.Hour), End: daily(13 * time.Hour), Replicas: 3}}}
	for _, tc := range []struct {
		at            float64
		load          time.Duration
		running, want int
	}{
		{-12, 10 * time.Minute, 0, 0}, {-10.5, 10 * time.Minute, 0, 3}, {59, 0, 0, 3}, {60, 0, 3, 0},
		{-1, 0, 0, 3}, {-1, time.Second, 0, 0}, {-1, time.Second, 2, 2},
	} {
		assert.Equal(t, tc.want, Decision{}.Obey(&ordered, o, tc.running, tc.load, afterNoon(tc.at)).Replicas, "%+v", tc)
	}
}

func TestRestartDoesNotReviveACancelledOrderToSleep(t *testing.T) {
	seen := Observed{SleptAt: noon, NewestPod: afterNoon(1), Initial: model.InitialSize{Replicas: 3, At: afterNoon(2)}}
	assert.Equal(t, 3, Decide(&ordered, model.Demand{}, seen, afterNoon(2.1)).Replicas)
}
