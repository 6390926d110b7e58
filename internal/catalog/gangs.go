package catalog

import (
	"fmt"
	"iter"
	"slices"

	"github.com/rouse-scaler/rouse/internal/autoscale/policy"
	"github.com/rouse-scaler/rouse/internal/model"
)

// A Gang is an object with the roles that follow it, each after its leader,
// where any of them is in a pool.
type Gang []*Object

// Replicas returns the fewest replicas of each object when the first has n.
func (g Gang) Replicas(n int) []int {
	sizes := make([]int, len(g))
	sizes[0] = n
	for i, o := range g[1:] {
		least, most := policy.Ratio(&o.Settings, sizes[slices.Index(g, o.Leader)])
		sizes[i+1] = max(least, min(o.Settings.Pinned, most))
	}
	return sizes
}

// Terms returns the settings that govern the gang's place in its pools.
func (g Gang) Terms() *model.Settings {
	return &g[slices.IndexFunc(g, inPool)].Settings
}

func inPool(o *Object) bool { return o.Settings.Pool != "" }

func (t *Table) formGangs() {
	roles := map[*Object][]*Object{}
	for _, o := range t.all {
		if o.Leader != nil {
			roles[o.Leader] = append(roles[o.Leader], o)
		}
	}
	for _, o := range t.all {
		if o.Leader != nil || !inPool(o) && roles[o] == nil {
			continue
		}
		gang := Gang{o}
		for i := 0; i < len(gang); i++ {
			gang = append(gang, roles[gang[i]]...)
		}
		if !slices.ContainsFunc(gang, inPool) {
			continue
		}
		t.gangs = append(t.gangs, gang)
		for _, member := range gang {
			member.Gang = gang
		}
		t.checkFit(gang)
	}
}

// checkFit rejects a gang whose roles fit their pool only one by one.
func (t *Table) checkFit(gang Gang) {
	taken := map[string]model.GPUs{}
	for i, n := range gang.Replicas(1) {
		s := &gang[i].Settings
		taken[s.Pool] += model.GPUs(n) * s.GPUs
		if pool, ok := t.pools.Find(s.Pool); ok && taken[s.Pool] > pool.GPUs {
			err := fmt.Errorf("has %v GPUs, and one replica of %s with its roles needs more", pool.GPUs, gang[0].Ref.Name)
			for _, o := range gang {
				o.reject("pool", s.Pool, err)
				o.Unwakeable = fmt.Errorf("its pool %w", err)
			}
			return
		}
	}
}

// Pools returns the GPU pools.
func (t *Table) Pools() model.Pools { return t.pools }

// Gangs yields what competes for the pools.
func (t *Table) Gangs() iter.Seq[Gang] { return slices.Values(t.gangs) }
