package policy

import (
	"cmp"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

// These were chosen by replay; bench/compare shows what they come to.
const (
	// drainHorizons is the time in which a backlog should be gone, in horizons.
	drainHorizons = 2
	// backlogShare bounds what a backlog adds to the need of the rate. By the
	// time more pods had loaded, those that the rate calls for would have cleared it.
	backlogShare = 0.5
	// batchGrowth bounds it, in multiples of the busy pods, when the arrivals have
	// stopped and the backlog is all there is.
	batchGrowth = 4
	// usualLoadTime stands in until a wake has been timed.
	usualLoadTime = time.Minute
	// usualServiceTime, in seconds, stands in until requests have been timed.
	usualServiceTime = 10
)

// Horizon returns how long a model keeps the size that a peak of its load called
// for: as long as a pod takes to load, since one let go sooner cannot be back in time.
func Horizon(s *model.Settings, d model.Demand) time.Duration {
	return max(loadTime(d), s.Window)
}

func loadTime(d model.Demand) time.Duration {
	return min(cmp.Or(d.LoadTime, usualLoadTime), 10*time.Minute)
}

// steady returns the replicas, as a fraction, that the rate of the last window keeps busy.
func steady(s *model.Settings, d model.Demand) float64 {
	return float64(d.Arrivals) / s.Window.Seconds() * d.ServiceTime() / float64(s.MaxConcurrency)
}

// load returns the replicas, as a fraction, that a model with maxConcurrency
// needs at this moment. It is a total, and not a number to add, so pods that are
// still loading count towards it.
func load(s *model.Settings, d model.Demand) float64 {
	slots, steady := float64(s.MaxConcurrency), steady(s, d)
	backlog := float64(d.Held) * d.ServiceTime() / slots / (drainHorizons * Horizon(s, d).Seconds())
	busy := float64(d.InFlight) / slots
	return steady + min(backlog, max(backlogShare*steady, batchGrowth*(busy-2*steady)))
}

// timed reports whether a pod's worth of requests has finished. The first few
// to finish are the short ones, and say little.
func timed(s *model.Settings, d model.Demand) bool {
	return d.Work.Done+0.5 >= float64(min(s.MaxConcurrency, model.WorkSamples/2))
}

// guess stands in for load until requests have been timed, unless the user has
// stated a capacity. It never takes a replica to manage under one request a second.
func guess(s *model.Settings, d model.Demand) float64 {
	if timed(s, d) || s.CapacityRPS > 0 {
		return 0
	}
	return float64(d.Arrivals) / s.Window.Seconds() * min(usualServiceTime/float64(s.MaxConcurrency), 1)
}
