package policy

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

// A Variant is one of several workloads that serve one model.
type Variant struct {
	Settings *model.Settings
	Observed Observed
	// Stuck is set when no more than Room replicas are to be had at present.
	Stuck bool
	Room  int
}

// Share splits a model's demand among its variants. whole is the decision for
// the model as one, which says whether it is active. rate is what must be
// covered: the recent peak, so that the mix does not change at every dip.
func Share(whole Decision, rate float64, variants []Variant, now time.Time) []Decision {
	decisions := make([]Decision, len(variants))
	for i, v := range variants {
		decisions[i] = Decision{
			Reason: Reason{Activity: whole.Reason.Activity, Rate: whole.Reason.Rate, CapacityRPS: v.Settings.CapacityRPS},
			Waking: whole.Waking, ActiveUntil: whole.ActiveUntil,
		}
	}
	if !whole.Reason.Activity.Awake() {
		return decisions
	}

	// A variant that is stuck is still asked for what it would ideally have.
	// Its Pending pods are what shows when there is room again.
	ideal, possible := cheapest(rate, variants, false), cheapest(rate, variants, true)
	arrived := true
	for i, v := range variants {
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
		d.raise(v.Observed.Initial.Floor(v.Settings, now), ByInitialSize)
		d.limit(v.Settings.MaxReplicas, ByMaximum)
	}
	return decisions
}

// An option is a variant as the search sees it.
type option struct {
	index               int
	cost, capacity      float64
	pinned, least, most int // It runs pinned replicas, or from least to most.
}

// cheapest returns the replicas of each variant that cover rate, with at least
// one in all, at the least cost. If nothing covers it, it returns the most.
func cheapest(rate float64, variants []Variant, heedRoom bool) []int {
	options := make([]option, len(variants))
	best := make([]int, len(variants))
	for i, v := range variants {
		s := v.Settings
		// Of mixes that cost the same, the nudge picks the one with fewer replicas.
		o := option{i, s.Cost + 1e-9, cmp.Or(s.CapacityRPS, math.MaxFloat32), s.MinReplicaCount, s.MinReplicasOnWake, s.MaxReplicas}
		if heedRoom && v.Stuck {
			o.most = min(o.most, v.Room)
			o.pinned, o.least = min(o.pinned, o.most), min(o.least, o.most)
		}
		options[i], best[i] = o, o.most
	}
	slices.SortStableFunc(options, func(a, b option) int { return cmp.Compare(a.cost/a.capacity, b.cost/b.capacity) })

	// Branch and bound, the best value for money first. Its first answer is the
	// greedy one, and the budget of steps keeps odd inputs from delaying KEDA.
	mix, bestCost, steps := make([]int, len(variants)), math.Inf(1), 100_000
	var search func(rest []option, uncovered, cost float64)
	search = func(rest []option, uncovered, cost float64) {
		if len(rest) == 0 {
			if uncovered <= 0 && cost < bestCost {
				bestCost = cost
				copy(best, mix)
			}
			return
		}
		o := rest[0]
		if cost+max(uncovered, 0)*o.cost/o.capacity >= bestCost {
			return
		}
		enough := model.Ceil(uncovered / o.capacity)
		if enough > 0 {
			enough = max(enough, o.least)
		}
		for n := min(max(enough, o.pinned), o.most); n >= o.pinned && steps > 0; n-- {
			if steps--; n == o.pinned || n >= o.least {
				mix[o.index] = n
				search(rest[1:], uncovered-float64(n)*o.capacity, cost+float64(n)*o.cost)
			}
		}
	}
	search(options, max(rate*(1-1e-8), 1e-12), 0)
	return best
}
