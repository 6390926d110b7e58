package autoscale

import (
	"maps"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// removalLag is how long a pod stays drained once it is terminating. The activators
// learn that from its endpoints, and so later than the scaler does.
const removalLag = 5 * time.Second

// A drain is the pods of one workload that are to get no new request. It is kept
// only in memory, so it ends with the process that ordered it.
type drain struct {
	model model.Key
	// pods has the time at which each one's drain ends, or zero if it has no end yet.
	pods map[string]time.Time
}

func owns(w *catalog.Workload, pod string) bool {
	return slices.ContainsFunc(w.Status().Owned, func(p catalog.OwnedPod) bool { return p.Name == pod })
}

// setDrain has every activator drain some of a workload's pods, in place of those
// that were named before. Any of those that are terminating stay drained.
func (a *Autoscaler) setDrain(w *catalog.Workload, pods []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	before, next := a.drains[w.Ref].pods, map[string]time.Time{}
	for name, end := range before {
		if !owns(w, name) {
			next[name] = end
		}
	}
	for _, name := range pods {
		next[name] = time.Time{}
	}
	if !maps.Equal(before, next) {
		a.drains[w.Ref] = drain{w.Key(), next}
		a.Pools.poke()
	}
}

// withDrains adds the drains to the pools' notices, and forgets those that have ended.
func (a *Autoscaler) withDrains(notices map[model.Key]model.Notice, t *catalog.Table, now time.Time) map[model.Key]model.Notice {
	a.mu.Lock()
	defer a.mu.Unlock()
	for ref, d := range a.drains {
		w := t.Workload(ref)
		for name, end := range d.pods {
			if end.IsZero() && w != nil && !owns(w, name) {
				d.pods[name] = now.Add(removalLag)
			} else if !end.IsZero() && now.After(end) {
				delete(d.pods, name)
			}
		}
		if len(d.pods) == 0 || w == nil || !w.Live() {
			delete(a.drains, ref)
			continue
		}
		n := notices[d.model]
		n.DrainingPods = slices.AppendSeq(n.DrainingPods, maps.Keys(d.pods))
		slices.Sort(n.DrainingPods)
		notices[d.model] = n
	}
	return notices
}
