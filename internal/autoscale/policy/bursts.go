package policy

import (
	"math"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

// A burst that is shorter than a load can be served only by pods that are already
// there. So a model whose traffic keeps coming in bursts stays large enough for a usual one.
const (
	// burstHorizons is how far back bursts count, and leastBursts how many make a habit.
	burstHorizons = 20
	leastBursts   = 2
	// burstHeight is how many times the mean rate of its time a burst must reach.
	burstHeight = 2.0
	// burstShare is the part of a usual burst's peak to be ready for.
	burstShare = 0.7
)

// bursts follows a model's traffic in periods of one horizon.
type bursts struct {
	peaks []float64 // The rate of each period's burst, or zero. The newest is last.

	// These are of the period that is under way.
	began        time.Time
	seconds      float64
	sum, highest float64
}

// add records a second.
func (b *bursts) add(s *model.Settings, d model.Demand, now time.Time) {
	if b.seconds == 0 {
		b.began = now
	}
	length := s.Window.Seconds() / model.RecentParts
	arrivals := float64(d.RecentArrivals)
	b.seconds++
	b.sum += arrivals / length
	const deviations = 2 // More would seldom come by chance.
	b.highest = max(b.highest, (arrivals-deviations*math.Sqrt(arrivals))/length)
	if now.Sub(b.began) < Horizon(s, d) {
		return
	}

	var peak float64
	if b.highest > burstHeight*b.sum/b.seconds {
		peak = b.highest
	}
	older := max(len(b.peaks)+1-burstHorizons, 0)
	*b = bursts{peaks: append(b.peaks[older:], peak)}
}

// rate returns the one to be ready for, or zero.
func (b *bursts) rate() float64 {
	if len(b.peaks) < leastBursts {
		return 0
	}
	sorted := slices.Sorted(slices.Values(b.peaks))
	return burstShare * sorted[len(sorted)-leastBursts]
}
