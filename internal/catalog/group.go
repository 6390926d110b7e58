package catalog

import (
	"fmt"
	"iter"
	"slices"

	"github.com/rouse-scaler/rouse/internal/model"
)

// A Group is an object with the roles that follow it, each after its leader,
// where any of them is in a pool.
type Group []*Workload

// Replicas returns the fewest replicas of each object when the first has n.
func (g Group) Replicas(n int) []int {
	sizes := make([]int, len(g))
	sizes[0] = n
	for i, o := range g[1:] {
		least, most := o.Settings.Ratio(sizes[slices.Index(g, o.Leader)])
		sizes[i+1] = max(least, min(o.Settings.MinReplicaCount, most))
	}
	return sizes
}

// PoolSettings returns the settings that govern the group's place in its pools.
func (g Group) PoolSettings() *model.Settings {
	return &g[slices.IndexFunc(g, inPool)].Settings
}

func inPool(o *Workload) bool { return o.Settings.Pool != "" }

func (t *Table) formGroups() {
	roles := map[*Workload][]*Workload{}
	for _, o := range t.all {
		if o.Leader != nil {
			roles[o.Leader] = append(roles[o.Leader], o)
		}
	}
	for _, o := range t.all {
		if o.Leader != nil || !inPool(o) && roles[o] == nil {
			continue
		}
		group := Group{o}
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
	}
}

// checkFit rejects a group whose roles fit their pool only one by one.
func (t *Table) checkFit(group Group) {
	taken := map[string]model.GPUs{}
	for i, n := range group.Replicas(1) {
		s := &group[i].Settings
		taken[s.Pool] += model.GPUs(n) * s.GPUs
		if pool, ok := t.pools.Find(s.Pool); ok && taken[s.Pool] > pool.GPUs {
			err := fmt.Errorf("has %v GPUs, and one replica of %s with its roles needs more", pool.GPUs, group[0].Ref.Name)
			for _, o := range group {
				o.reject("pool", s.Pool, err)
				o.WakeErr = fmt.Errorf("its pool %w", err)
			}
			return
		}
	}
}

// Pools returns the GPU pools.
func (t *Table) Pools() model.Pools { return t.pools }

// Groups yields what competes for the pools.
func (t *Table) Groups() iter.Seq[Group] { return slices.Values(t.groups) }
