// Package removal chooses the pods that a scale-down takes away, and says when
// they can go. It is pure.
package removal

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// A Step is what to do next on the way to a smaller size. The zero value is nothing.
type Step struct {
	// Drain are the pods that must get no new request.
	Drain []string
	// Mark are those that the workload's controller is to remove first.
	Mark []string
	// Lower is set if, once they are marked, the replicas can be lowered to To.
	// Unless From is zero, that holds only while they are still From.
	Lower    bool
	From, To int
}

// Removes returns the pods that go if the replicas are lowered.
func (s Step) Removes() []string {
	if s.To == 0 {
		return s.Drain
	}
	return s.Mark
}

// All returns the next step towards no replicas. idle says that the pods are known
// to have no request, whatever loads says.
func All(s *catalog.Status, loads map[string]model.PodLoad, idle bool) Step {
	step := Step{Lower: true}
	for _, p := range s.Pods {
		step.Drain = append(step.Drain, p.Name)
		step.Lower = step.Lower && (idle || loads[p.Name].Drained())
	}
	return step
}

// Some returns the next step towards target replicas, of which there must be at
// least one. name is the workload's.
func Some(how model.Removal, name string, s *catalog.Status, loads map[string]model.PodLoad, target int) Step {
	pods := slices.Clone(s.Owned)
	if how == model.ByOrdinal {
		pods = byOrdinal(name, pods)
	} else {
		slices.SortFunc(pods, func(a, b catalog.OwnedPod) int {
			// Whatever the costs, a ReplicaSet first removes the pods that are not ready.
			return cmp.Or(model.TrueFirst(!a.Ready, !b.Ready), cmp.Compare(loads[a.Name].Open, loads[b.Name].Open),
				model.TrueFirst(a.Marked, b.Marked), model.TrueFirst(loads[a.Name].Draining, loads[b.Name].Draining), cmp.Compare(a.Name, b.Name))
		})
	}
	// Costs are compared only within one revision.
	if len(pods) == 0 || s.Rolling {
		return Step{}
	}

	var step Step
	blocked := false
	for _, p := range pods[:max(len(pods)-target, 0)] {
		step.Drain = append(step.Drain, p.Name)
		if loads[p.Name].Drained() && !blocked {
			step.Mark = append(step.Mark, p.Name)
		} else if how == model.ByOrdinal || !p.Ready {
			blocked = true // It would be removed ahead of any that follow.
		}
	}
	switch step.To = max(len(pods)-len(step.Mark), target); how {
	case model.ByOrdinal:
		step.Lower = step.To < len(pods)
	case model.ByCost:
		step.Lower, step.From = step.To < s.Replicas, s.Replicas
	default:
	}
	return step
}

// byOrdinal returns a StatefulSet's pods, the highest first. It returns none unless
// their ordinals run from 0 with no gap, as only then do the replicas say which stay.
func byOrdinal(name string, pods []catalog.OwnedPod) []catalog.OwnedPod {
	sorted := make([]catalog.OwnedPod, len(pods))
	for _, p := range pods {
		n, err := strconv.Atoi(strings.TrimPrefix(p.Name, name+"-"))
		if err != nil || n < 0 || n >= len(pods) {
			return nil
		}
		sorted[len(pods)-1-n] = p
	}
	return sorted
}
