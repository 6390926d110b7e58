package policy

import (
	"cmp"
	"math"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

// A Variant is one of several workloads that serve one model.
type Variant struct {
	Settings *model.Settings
	Observed Observed
	// ServiceTime is that of the whole model, in seconds.
	ServiceTime float64
	// Stuck is set when no more than Room replicas are to be had at present.
	Stuck bool
	Room  int
}

// SharedRate returns the rate that a model's variants must cover. If they learn
// their capacity, they hold back what they cannot take, and must clear that too.
func SharedRate(s *model.Settings, d model.Demand) float64 {
	rate := float64(d.Arrivals) / s.Window.Seconds()
	if !s.Learns || d.InFlight == 0 {
		return rate
	}
	return rate + min(float64(d.Held)/Horizon(s, d).Seconds(), backlogShare*rate)
}

// SharedSpan returns for how long a peak of that rate counts.
func SharedSpan(s *model.Settings, d model.Demand) time.Duration {
	if s.Learns {
		return Horizon(s, d)
	}
	return s.Window
}

// Share splits a model's demand among its variants. whole is the decision for
// the model as one, which says whether it is active. rate is what must be
// covered: the recent peak, so that the mix does not change at every dip.
func Share(whole Decision, rate float64, variants []Variant, now time.Time) []Decision {
	capacities := capacitiesOf(variants)
	decisions := make([]Decision, len(variants))
	for i, v := range variants {
		decisions[i] = Decision{
			Reason: Reason{Activity: whole.Reason.Activity, Rate: whole.Reason.Rate, CapacityRPS: v.Settings.CapacityRPS},
			Waking: whole.Waking, ActiveUntil: whole.ActiveUntil,
		}
		decisions[i].raise(v.Settings.MinReplicas, ByFloor)
	}
	if !whole.Reason.Activity.Awake() {
		return decisions
	}

	// A variant that is stuck is still asked for what it would ideally have.
	// Its Pending pods are what shows when there is room again.
	ideal := cheapest(rate, variants, capacities, false)
	possible := cheapest(rate, variants, capacities, true)
	arrived := true
	for i, v := range variants {
		if whole.Reason.Activity == BatchWork {
			ideal[i] = min(ideal[i], v.Settings.FirstReplicas())
			possible[i] = min(possible[i], v.Settings.FirstReplicas())
		}
		arrived = arrived && v.Observed.Ready >= possible[i]
	}
	for i, v := range variants {
		d := &decisions[i]
		if n := max(ideal[i], possible[i]); n > 0 {
			d.need(n, ByCost)
			d.size(v.Settings, v.Observed, now)
		}
		if !arrived {
			d.raise(v.Observed.Ready, ByHandover)
		}
		d.raise(v.untriedFloor(rate), ByPeak)
		d.raise(v.Observed.Initial.Floor(v.Settings, now), ByInitialSize)
		d.limit(v.Settings.MaxReplicas, ByMaximum)
	}
	return decisions
}

// untriedFloor is for a variant whose pods have shown no limit, as after a change to their template. They
// may be only just enough, so it shrinks by a step at a time, and needs no more pods than there are requests.
func (v Variant) untriedFloor(rate float64) int {
	m := v.Observed.Measured
	if !v.Settings.Learns || m.Binds(v.Settings) {
		return 0
	}
	floor := v.Observed.Ready
	if m.Watched {
		floor = int(stepShare * float64(floor))
	}
	return min(floor, int(rate*v.ServiceTime))
}

// capacitiesOf returns the rate that a replica of each variant is counted on for.
func capacitiesOf(variants []Variant) []float64 {
	const measuredShare = 0.8 // The rest is room for the swings of traffic.
	capacities := make([]float64, len(variants))
	var best offer
	for i, v := range variants {
		capacities[i] = cmp.Or(v.Settings.CapacityRPS, measuredShare*v.measuredRPS())
		if own := (offer{capacities[i], v.Settings.Cost + leastCost}); own.capacity > 0 && own.value() >= best.value() {
			best = own
		}
	}
	for i, v := range variants {
		if capacities[i] == 0 {
			capacities[i] = v.assumedCapacity(best)
		}
	}
	return capacities
}

// leastCost keeps a variant that is free comparable.
const leastCost = 1e-9

// An offer is what a replica handles, and at what cost.
type offer struct{ capacity, cost float64 }

func (o offer) value() float64 { return o.capacity / max(o.cost, leastCost) }

// assumedCapacity is for a variant that has yet to show a limit. It is taken for slightly
// better value than the best that has, so that it gets tried, and at a safe size.
func (v Variant) assumedCapacity(best offer) float64 {
	const (
		unlimited = math.MaxFloat32 // One replica will do.
		benefit   = 1.05
		mostRatio = 8 // Beside a variant that is all but free, its cost says nothing.
	)
	if best.capacity == 0 || !v.Settings.Learns {
		return unlimited
	}
	costRatio := min(max(v.Settings.Cost/best.cost, 1.0/mostRatio), mostRatio)
	return benefit * best.capacity * costRatio
}

// measuredRPS returns zero if nothing limits the variant.
func (v Variant) measuredRPS() float64 {
	if v.Observed.Measured.Known() || !v.Settings.Learns || v.ServiceTime == 0 {
		return v.Observed.Measured.RPS
	}
	return float64(v.Settings.MaxConcurrency) / v.ServiceTime
}
