package dispatch

import "github.com/rouse-scaler/rouse/internal/model"

// A Picker chooses the pod for a request. It is given at least one pod, and only
// those that are healthy and have room, so it need not check either. It is made
// anew whenever the pods change, so any state belongs in the Dispatcher.
type Picker func(r Request, eligible []*Pod) *Pod

// pickerFor returns the picker that a model's settings call for.
func pickerFor(*model.Settings) Picker { return leastLoaded }

// leastLoaded picks the pod with the fewest open requests for its capacity.
// Equals take turns, in proportion to their capacity.
func leastLoaded(_ Request, eligible []*Pod) *Pod {
	best := eligible[0]
	for _, p := range eligible[1:] {
		// Multiplied across, so that equal loads compare as equal.
		if load, least := float64(p.open)*best.capacity(), float64(best.open)*p.capacity(); load < least || load == least && p.turn < best.turn {
			best = p
		}
	}
	return best
}
