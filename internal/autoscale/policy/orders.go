package policy

import (
	"cmp"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

const (
	// unknownLoad stands for the load time of a model that has not been seen to load.
	unknownLoad = time.Minute
	// A scheduled wake also allows for the pod's start, and in a pool for another model's stop.
	startMargin = 5 * time.Second
	swapMargin  = 15 * time.Second
)

// ScheduleLead returns how long before a schedule's start its wake begins.
func ScheduleLead(s *model.Settings, loadTime time.Duration) time.Duration {
	lead := cmp.Or(loadTime, unknownLoad)*11/10 + startMargin
	if s.Pool != "" {
		lead += swapMargin
	}
	return lead
}

// Obey returns the decision, raised to what a workload's orders ask for. running
// is the replicas that it has.
func (d Decision) Obey(s *model.Settings, o *model.Orders, running int, loadTime time.Duration, now time.Time) Decision {
	if d.Kept = now.Before(o.WakeUntil); d.Kept {
		d.raise(min(o.WakeReplicas, s.MaxReplicas), ByOrder)
	}
	if len(o.Schedules) > 0 {
		// The early wake may show the load to be quicker than was thought. The pods
		// must not then be stopped, only to be started again.
		lead := ScheduleLead(s, loadTime)
		early := min(o.Scheduled(now, 2*lead+unknownLoad), running)
		d.Scheduled = max(o.Scheduled(now, lead), early)
		d.raise(min(d.Scheduled, s.MaxReplicas), BySchedule)
	}
	return d
}

// asleep reports whether an order to sleep is in force.
func asleep(s *model.Settings, d model.Demand, seen Observed, now time.Time) bool {
	// A later request cancels it. After a restart, only the pod that it woke may be left to show that.
	if seen.SleptAt.IsZero() || cmp.Or(d.LastArrival, seen.NewestPod).After(seen.SleptAt) {
		return false
	}
	// Activators report a request for only so long, and after that a cancellation would
	// go unseen. So the order lapses then, when the model would be idle anyway.
	span := max(s.IdleTimeout, s.Window)
	recent := func(t time.Time) bool { return now.Before(t.Add(span)) }
	// A scaler that starts in that time must not keep the pods because it found them running.
	found := seen.Initial.At.Before(seen.SleptAt.Add(span)) && recent(seen.Initial.At)
	return d.Open() > 0 || recent(seen.SleptAt) || recent(d.LastActive) || recent(d.Batch.LastActive) || found
}
