package policy

import (
	"cmp"
	"math"
	"slices"

	"github.com/rouse-scaler/rouse/internal/model"
)

// An option is a variant as the search sees it.
type option struct {
	offer
	index               int
	pinned, least, most int // It runs pinned replicas, or from least to most.
}

func (v Variant) option(index int, capacity float64, heedRoom bool) option {
	s := v.Settings
	o := option{
		// Of mixes that cost the same, leastCost picks the one with fewer replicas.
		offer:  offer{capacity, s.Cost + leastCost},
		index:  index,
		pinned: s.MinReplicaCount,
		least:  s.MinReplicasOnWake,
		most:   s.MaxReplicas,
	}
	if heedRoom && v.Stuck {
		o.most = min(o.most, v.Room)
		o.pinned = min(o.pinned, o.most)
		o.least = min(o.least, o.most)
	}
	return o
}

// cheapest returns the replicas of each variant that cover rate, with at least
// one in all, at the least cost. If nothing covers it, it returns the most.
func cheapest(rate float64, variants []Variant, capacities []float64, heedRoom bool) []int {
	const budget = 100_000 // It keeps odd inputs from delaying KEDA.
	s := search{mix: make([]int, len(variants)), bestCost: math.Inf(1), stepsLeft: budget}
	var options []option
	for i, v := range variants {
		o := v.option(i, capacities[i], heedRoom)
		options = append(options, o)
		s.best = append(s.best, o.most)
	}
	slices.SortStableFunc(options, func(a, b option) int { return cmp.Compare(b.value(), a.value()) })
	s.try(options, max(rate*(1-1e-8), 1e-12), 0)
	return s.best
}

// A search is by branch and bound, the best value for money first. Its first answer is the greedy one.
type search struct {
	mix, best []int
	bestCost  float64
	stepsLeft int
}

// try completes the mix with the rest of the options.
func (s *search) try(rest []option, uncovered, cost float64) {
	if len(rest) == 0 {
		if uncovered <= 0 && cost < s.bestCost {
			s.bestCost = cost
			copy(s.best, s.mix)
		}
		return
	}
	o := rest[0]
	if cost+max(uncovered, 0)/o.value() >= s.bestCost {
		return
	}
	enough := model.Ceil(uncovered / o.capacity)
	if enough > 0 {
		enough = max(enough, o.least)
	}
	for n := min(max(enough, o.pinned), o.most); n >= o.pinned && s.stepsLeft > 0; n-- {
		s.stepsLeft--
		if n == o.pinned || n >= o.least {
			s.mix[o.index] = n
			s.try(rest[1:], uncovered-float64(n)*o.capacity, cost+float64(n)*o.cost)
		}
	}
}
