package lifecycle

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// A removal chooses the pods that a scale-down takes away, and says when they can go.
type removal struct {
	status *catalog.Status
	loads  Loads
	// empty reports whether a pod's drain is over.
	empty func(pod string) bool
}

// A removalStep is what to do next on the way to a smaller size. The zero value is nothing.
type removalStep struct {
	drain []string
	// remove are those that can go, and mark is set if the workload's controller must first be told of them.
	remove []string
	mark   bool
	// lower is set if the replicas can then be lowered, as for the action Lower.
	lower    bool
	from, to int
}

// write lowers the replicas only once the marks can be seen, as by then the
// ReplicaSet and the other scalers have seen them too.
func (step removalStep) write(s *catalog.Status) Action {
	var want []string
	if step.mark {
		want = step.remove
	}
	have := marked(s)
	mark := without(want, have)
	unmark := without(have, want)
	switch {
	case len(mark)+len(unmark) > 0:
		return Action{Kind: Mark, Pods: mark, Unmark: unmark}
	case step.lower:
		return Action{Kind: Lower, From: step.from, To: step.to, Pods: step.remove}
	}
	return Action{}
}

func without(names, others []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(others, name) })
}

func marked(s *catalog.Status) (names []string) {
	for _, p := range s.Owned {
		if p.Marked {
			names = append(names, p.Name)
		}
	}
	return names
}

func hasOutdated(s *catalog.Status) bool {
	return slices.ContainsFunc(s.Owned, func(p catalog.OwnedPod) bool { return p.Outdated })
}

// all returns the next step towards no replicas.
func (r removal) all(mayStop bool) removalStep {
	names := podNames(r.status)
	busy := slices.ContainsFunc(names, func(pod string) bool { return !r.empty(pod) })
	return removalStep{drain: names, remove: names, lower: mayStop && !busy}
}

// some returns the next step towards target replicas, of which there must be at
// least one. name is the workload's.
func (r removal) some(how model.Removal, name string, target int) removalStep {
	switch {
	case r.status.Rolling: // Costs are compared only within one revision.
		return removalStep{}
	case how == model.ByCost:
		return r.byCost(target)
	case how == model.ByOrdinal:
		return r.byOrdinal(name, target)
	}
	return r.byName(target)
}

// drainFirst drains all but the last target of pods. One that is not yet
// empty holds back those after it, if it would be removed ahead of them.
func (r removal) drainFirst(pods []catalog.OwnedPod, target int, goesFirst func(catalog.OwnedPod) bool) removalStep {
	var step removalStep
	blocked := false
	for _, p := range pods[:max(len(pods)-target, 0)] {
		step.drain = append(step.drain, p.Name)
		if r.empty(p.Name) && !blocked {
			step.remove = append(step.remove, p.Name)
		} else if goesFirst(p) {
			blocked = true
		}
	}
	step.to = max(len(pods)-len(step.remove), target)
	return step
}

func always(catalog.OwnedPod) bool { return true }

func (r removal) byCost(target int) removalStep {
	if len(r.status.Owned) == 0 {
		return removalStep{}
	}
	// Whatever the costs, a ReplicaSet first removes the pods that are not ready.
	unready := func(p catalog.OwnedPod) bool { return !p.Ready }
	pods := slices.SortedFunc(slices.Values(r.status.Owned), func(a, b catalog.OwnedPod) int {
		return cmp.Or(
			model.TrueFirst(unready(a), unready(b)),
			cmp.Compare(r.loads[a.Name].Open, r.loads[b.Name].Open),
			model.TrueFirst(a.Marked, b.Marked),
			model.TrueFirst(r.loads[a.Name].Draining, r.loads[b.Name].Draining),
			cmp.Compare(a.Name, b.Name),
		)
	})
	step := r.drainFirst(pods, target, unready)
	step.mark = true
	step.from = r.status.Replicas
	step.lower = step.to < step.from
	return step
}

// byOrdinal takes a StatefulSet's highest pods. It does nothing unless their ordinals
// run from 0 with no gap, as only then do the replicas say which stay.
func (r removal) byOrdinal(name string, target int) removalStep {
	pods := make([]catalog.OwnedPod, len(r.status.Owned))
	for _, p := range r.status.Owned {
		n, err := strconv.Atoi(strings.TrimPrefix(p.Name, name+"-"))
		if err != nil || n < 0 || n >= len(pods) {
			return removalStep{}
		}
		pods[len(pods)-1-n] = p
	}
	step := r.drainFirst(pods, target, always)
	step.mark = true
	step.lower = step.to < len(pods)
	return step
}

// byName takes every pod that is outdated, and then the newest.
func (r removal) byName(target int) removalStep {
	var current []catalog.OwnedPod
	var outdated []string
	for _, p := range slices.Backward(r.status.Owned) {
		if p.Outdated {
			outdated = append(outdated, p.Name)
		} else {
			current = append(current, p)
		}
	}
	step := r.drainFirst(current, target, always)
	step.drain = append(step.drain, outdated...)
	for _, name := range outdated {
		if r.empty(name) {
			step.remove = append(step.remove, name)
		}
	}
	// A replica that has yet to start is the first to go. A raise brings it back if it is wanted.
	step.to = len(r.status.Owned) - len(step.remove)
	unstarted := r.status.Replicas > max(len(r.status.Owned), target)
	step.lower = len(step.remove) > 0 || unstarted
	return step
}
