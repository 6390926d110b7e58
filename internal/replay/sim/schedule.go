package sim

import (
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

// scheduleInterval is how often a workload that has a schedule is looked at.
const scheduleInterval = 5 * time.Second

// onClock returns the schedules as they fall on the clock of a replay whose trace
// began at start. A trace with no dates can follow none.
func onClock(schedules []model.Schedule, start time.Time) (moved []model.Schedule) {
	if start.IsZero() {
		return nil
	}
	for _, s := range schedules {
		s.Start, s.End = shifted{s.Start, start.Sub(epoch)}, shifted{s.End, start.Sub(epoch)}
		moved = append(moved, s)
	}
	return moved
}

type shifted struct {
	real model.Recurrence
	by   time.Duration
}

func (s shifted) Next(t time.Time) time.Time {
	next := s.real.Next(t.Add(s.by))
	if next.IsZero() {
		return next
	}
	return next.Add(-s.by)
}
