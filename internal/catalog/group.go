package catalog

import (
	"fmt"
	"iter"
	"slices"

	"github.com/rouse-scaler/rouse/internal/model"
)

// A Group is a workload and the roles that follow it, each after its leader. It
// exists if any of them is in a pool, where they get room together or not at all.
type Group []*Workload

// Replicas returns the fewest replicas of each workload when the first has n.
func (g Group) Replicas(n int) []int {
	sizes := make([]int, len(g))
	sizes[0] = n
	for i, w := range g[1:] {
		least, most := w.Settings.Ratio(sizes[slices.Index(g, w.Leader)])
		sizes[i+1] = max(least, min(w.Settings.MinActiveCount, most))
	}
	return sizes
}

// ID names the group in a stored decision.
func (g Group) ID() string { return g[0].ID() }

// PoolSettings returns the settings that govern the group's place in its pools.
func (g Group) PoolSettings() *model.Settings {
	return &g[slices.IndexFunc(g, inPool)].Settings
}

func inPool(w *Workload) bool { return w.Settings.Pool != "" }

func (t *Table) formGroups() {
	roles := map[*Workload][]*Workload{}
	for _, w := range t.all {
		if w.Leader != nil {
			roles[w.Leader] = append(roles[w.Leader], w)
		}
	}
	for _, w := range t.all {
		if w.Leader != nil || !inPool(w) && roles[w] == nil {
			continue
		}
		group := Group{w}
		for i := 0; i < len(group); i++ {
			group = append(group, roles[group[i]]...)
		}
		if !slices.ContainsFunc(group, inPool) {
			continue
		}
		t.groups = append(t.groups, group)
		for _, member := range group {
			member.Group = group
		}
		t.checkFit(group)
		if len(group) > 1 && w.Settings.Park != "" {
			w.warnf("park has no effect, as %s follows it and cannot be parked with it", group[1].Ref)
		}
	}
}

// checkFit rejects a group whose first replicas and roles fit their pool only one by one.
func (t *Table) checkFit(group Group) {
	taken := map[string]model.GPUs{}
	for i, n := range group.Replicas(group[0].Settings.FirstReplicas()) {
		s := &group[i].Settings
		taken[s.Pool] += model.GPUs(n) * s.GPUs
		if pool, ok := t.pools.Find(s.Pool); ok && taken[s.Pool] > pool.GPUs {
			err := fmt.Errorf("has %v GPUs, and one replica of %s with its roles needs more", pool.GPUs, group[0].Ref.Name)
			if first := group[0].Settings.FirstReplicas(); first > 1 {
				err = fmt.Errorf("has %v GPUs, too few for the minReplicaCount of %d at which %s wakes", pool.GPUs, first, group[0].Ref.Name)
			}
			for _, w := range group {
				w.reject("pool", s.Pool, err)
				w.WakeErr = fmt.Errorf("its pool %w", err)
			}
			return
		}
	}
}

// Pools returns the GPU pools.
func (t *Table) Pools() model.Pools { return t.pools }

// Groups yields what competes for the pools.
func (t *Table) Groups() iter.Seq[Group] { return slices.Values(t.groups) }
