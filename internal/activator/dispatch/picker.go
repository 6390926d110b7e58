package dispatch

import (
	"math"

	"github.com/rouse-scaler/rouse/internal/model"
)

// A Picker chooses the pod for a request. It is given at least one pod, and only
// those that are healthy and have room, so it need not check either. It is made
// anew whenever the pods change, so any state belongs in the Dispatcher.
type Picker func(r Request, eligible []*Pod) *Pod

// pickerFor returns the picker that a model's settings call for.
func pickerFor(s *model.Settings) Picker {
	if s.PrefixAffinity {
		return byAffinity
	}
	return leastLoaded
}

// leastLoaded picks the pod with the fewest open requests for its capacity.
// Equals take turns, in proportion to their capacity.
func leastLoaded(_ Request, eligible []*Pod) *Pod {
	best := eligible[0]
	for _, p := range eligible[1:] {
		// Multiplied across, so that equal loads compare as equal.
		load := float64(p.open+p.others) * best.capacity()
		least := float64(best.open+best.others) * p.capacity()
		if load < least || load == least && p.turn < best.turn {
			best = p
		}
	}
	return best
}

// A pod takes a request by affinity while it has no more open requests than
// loadBound times its share, plus loadSlack. Without the slack, chance alone
// would pass the bound whenever the numbers are small.
const (
	loadBound = 1.25
	loadSlack = 2
)

// byAffinity picks the pod that ranks highest for the request's key, among those
// within the bound on load. This is rendezvous hashing: a rank depends on nothing
// but the key and the pod, so a pod that comes or goes moves only its own keys.
func byAffinity(r Request, eligible []*Pod) (best *Pod) {
	if r.Affinity == 0 {
		return leastLoaded(r, eligible)
	}
	var open, capacity, highest float64
	for _, p := range eligible {
		open, capacity = open+float64(p.open), capacity+p.capacity()
	}
	for _, p := range eligible {
		if float64(p.open) > loadBound*open*p.capacity()/capacity+loadSlack {
			continue
		}
		if rank := rank(r.Affinity^p.seed, p.capacity()); best == nil || rank > highest {
			best, highest = p, rank
		}
	}
	return best
}

// rank is the highest of any set of rivals for a share of all keys that is in proportion
// to its weight. x is the key, mixed with a seed of the rival's.
func rank(x uint64, weight float64) float64 {
	// The finalizer of SplitMix64 makes the rivals' draws for one key independent.
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	uniform := (float64((x^x>>31)>>12) + 0.5) / (1 << 52)
	return weight / -math.Log(uniform)
}
