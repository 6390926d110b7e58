package model

import "time"

// Orders are what an operator asks of a workload, whatever its requests.
type Orders struct {
	// It is to have at least WakeReplicas until WakeUntil.
	WakeUntil    time.Time
	WakeReplicas int
	// SleptAt is when it was put to sleep. A later request cancels that.
	SleptAt   time.Time
	Schedules []Schedule
}

// MayWake reports whether the orders can call for a replica, now or later.
func (o *Orders) MayWake(now time.Time) bool { return len(o.Schedules) > 0 || now.Before(o.WakeUntil) }

// Scheduled returns the most replicas that any schedule has now, or will have within lead.
func (o *Orders) Scheduled(now time.Time, lead time.Duration) (replicas int) {
	for _, s := range o.Schedules {
		// As in KEDA, a schedule is on while its next end comes no later than its next start.
		start, end := s.Start.Next(now), s.End.Next(now)
		if !start.Before(end) || !start.IsZero() && start.Sub(now) <= lead {
			replicas = max(replicas, s.Replicas)
		}
	}
	return replicas
}

// A Schedule is a cron trigger of KEDA's.
type Schedule struct {
	Start, End Recurrence
	Replicas   int
}

// A Recurrence is a time that comes again and again.
type Recurrence interface {
	// Next returns its first occurrence after t, or the zero time if there is none.
	Next(t time.Time) time.Time
}
