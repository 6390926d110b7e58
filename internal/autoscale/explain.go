package autoscale

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// A PoolStatus is who has a pool, and who waits for it.
type PoolStatus struct {
	model.Pool
	Granted model.GPUs
	Holders []Holder
	Waiting []*catalog.Workload // The next first.
}

// A Holder is an object that has room in a pool.
type Holder struct {
	*catalog.Workload
	GPUs     model.GPUs
	Draining bool
}

// Standings describes every pool as of the decision in force.
func (a *Arbiter) Standings(t *catalog.Table) []PoolStatus {
	var pools []PoolStatus
	for _, pool := range t.Pools() {
		s := PoolStatus{Pool: pool}
		for group := range t.Groups() {
			allocation, waits := a.Allocation(group), false
			for _, o := range group {
				if o.Settings.Pool != pool.Name {
					continue
				}
				waits = allocation.Position > 0
				if gpus := model.GPUs(allocation.Replicas[o.Ref.Name]) * o.Settings.GPUs; gpus > 0 {
					s.Granted, s.Holders = s.Granted+gpus, append(s.Holders, Holder{o, gpus, allocation.Draining})
				}
			}
			if waits {
				s.Waiting = append(s.Waiting, group[0])
			}
		}
		slices.SortStableFunc(s.Waiting, func(x, y *catalog.Workload) int {
			return cmp.Compare(a.Allocation(x.Group).Position, a.Allocation(y.Group).Position)
		})
		pools = append(pools, s)
	}
	return pools
}

// holds returns what activators must know of the models that wait or give way.
func (a *Arbiter) holds(t *catalog.Table) map[model.Key]model.PoolNotice {
	holds := map[model.Key]model.PoolNotice{}
	pools := a.Standings(t)
	for group := range t.Groups() {
		root, allocation := group[0], a.Allocation(group)
		note := a.Explain(group, pools)
		if note == "" && !allocation.HoldsRequests() || !root.Live() {
			continue
		}
		hold := a.Hold(root)
		hold.Note = note
		holds[root.Key()] = hold
	}
	return holds
}

// Hold returns where the new requests for o's model must not go, with no note.
func (a *Arbiter) Hold(o *catalog.Workload) model.PoolNotice {
	var leaving []string
	for _, v := range o.Variants {
		if v.Group != nil && a.Allocation(v.Group).HoldsRequests() {
			leaving = append(leaving, v.Ref.Name)
		}
	}
	if leaving != nil && !slices.ContainsFunc(o.Variants, a.stays) {
		return model.PoolNotice{Draining: true}
	}
	return model.PoolNotice{DrainingVariants: leaving}
}

// Explain says why a group has no room, or is about to lose it; else "". The
// text is fit for its clients: it names only models of its own namespace.
func (a *Arbiter) Explain(group catalog.Group, pools []PoolStatus) string {
	allocation, pool := a.Allocation(group), group.PoolSettings().Pool
	if time.Now().Before(allocation.RetryAt) {
		return fmt.Sprintf("it was not ready within wakeTimeout and gave its room in pool %s back; it may try again at %s",
			pool, allocation.RetryAt.UTC().Format(time.RFC3339))
	}
	i := slices.IndexFunc(pools, func(s PoolStatus) bool { return s.Name == pool })
	if i < 0 || allocation.Position == 0 && !allocation.Draining {
		return ""
	}
	name := func(o *catalog.Workload) string {
		if o.Ref.Namespace != group[0].Ref.Namespace {
			return "a model of another namespace"
		}
		return o.Settings.Model
	}

	const mostNamed = 5
	s, text := pools[i], "it is giving up its room in pool "+pool
	if !allocation.Draining {
		var holders []string
		for _, h := range s.Holders {
			if !slices.Contains(holders, name(h.Workload)) {
				holders = append(holders, name(h.Workload))
			}
		}
		if len(holders) > mostNamed {
			holders = append(holders[:mostNamed], "others")
		}
		text = fmt.Sprintf("it is number %d in line for pool %s, which is held by %s",
			allocation.Position, pool, cmp.Or(strings.Join(holders, ", "), "pods that are stopping"))
	}
	if len(s.Waiting) > 0 {
		text += "; next is " + name(s.Waiting[0])
	}
	return text
}
