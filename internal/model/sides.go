package model

import (
	"maps"
	"math"
)

// SideDemand is the part of a Demand that is one workload's, under a trafficWeight.
type SideDemand struct {
	// Drawn counts those of about the last WorkSamples requests that were meant for it.
	Drawn          float64
	InFlight, Held int
	Work           Work
}

// sumSides leaves both maps as they are.
func sumSides(a, b map[string]SideDemand) map[string]SideDemand {
	if len(a) == 0 {
		return b
	}
	sums := maps.Clone(a)
	for name, more := range b {
		s := sums[name]
		s.Drawn += more.Drawn
		s.InFlight += more.InFlight
		s.Held += more.Held
		s.Work = s.Work.plus(more.Work)
		sums[name] = s
	}
	return sums
}

// OfSide returns what one workload must cover. Its part of the rate is its share, or what it has
// drawn if that is more, since many requests may be of one conversation.
func (d Demand) OfSide(name string, share float64) Demand {
	const telling = 50 // Fewer draws say little.
	var drawn float64
	unassigned := d.Held
	for _, side := range d.Sides {
		drawn += side.Drawn
		unassigned -= side.Held
	}
	own := d.Sides[name]
	share = max(share, own.Drawn/max(drawn, telling))

	d.Arrivals = int(math.Round(float64(d.Arrivals) * share))
	d.RecentArrivals = int(math.Round(float64(d.RecentArrivals) * share))
	d.InFlight = own.InFlight
	d.Held = own.Held + Ceil(float64(unassigned)*share)
	if own.Work.Seconds > 0 {
		d.Work = own.Work
	}
	return d
}
