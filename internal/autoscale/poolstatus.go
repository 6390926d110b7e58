package autoscale

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rouse-scaler/rouse/internal/autoscale/pool"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// A PoolStatus is who has a pool, and who waits for it.
type PoolStatus struct {
	model.Pool
	Granted model.GPUs
	Holders []Holder
	Parked  []Holder            // With their remainders, which are part of Granted.
	Waiting []*catalog.Workload // The next first.
}

// A Holder is a workload that has room in a pool.
type Holder struct {
	*catalog.Workload
	GPUs     model.GPUs
	Draining bool
}

// Status describes every pool as of the decision in force.
func (p *Pools) Status(t *catalog.Table) []PoolStatus {
	var pools []PoolStatus
	for _, each := range t.Pools() {
		s := PoolStatus{Pool: each}
		for group := range t.Groups() {
			allocation, waits := p.Allocation(group), false
			for _, w := range group {
				if w.Settings.Pool != s.Name {
					continue
				}
				waits = allocation.Position > 0
				if gpus := model.GPUs(allocation.Replicas[w.Ref.Name]) * w.Settings.GPUs; gpus > 0 {
					s.Granted, s.Holders = s.Granted+gpus, append(s.Holders, Holder{w, gpus, allocation.Draining})
				} else if allocation.Park == pool.Parking {
					s.Granted, s.Holders = s.Granted+w.Settings.GPUs, append(s.Holders, Holder{w, w.Settings.GPUs, true})
				} else if allocation.Park == pool.Parked {
					s.Granted, s.Parked = s.Granted+w.Settings.ParkedGPUs, append(s.Parked, Holder{w, w.Settings.ParkedGPUs, false})
				}
			}
			if waits {
				s.Waiting = append(s.Waiting, group[0])
			}
		}
		slices.SortStableFunc(s.Waiting, func(x, y *catalog.Workload) int {
			return cmp.Compare(p.Allocation(x.Group).Position, p.Allocation(y.Group).Position)
		})
		pools = append(pools, s)
	}
	return pools
}

// notices returns what activators must know of the models that wait or give way.
func (p *Pools) notices(t *catalog.Table, now time.Time) map[model.Key]model.Notice {
	notices := map[model.Key]model.Notice{}
	pools := p.Status(t)
	for group := range t.Groups() {
		root, allocation := group[0], p.Allocation(group)
		note := p.Explain(group, pools, now)
		if note == "" && !allocation.HoldsRequests() && allocation.Park == "" || !root.Live() {
			continue
		}
		notice := p.Notice(root.Model)
		notice.Note = note
		notices[root.Key()] = notice
	}
	return notices
}

// Notice returns where the new requests for a model must not go, with no note.
func (p *Pools) Notice(m *catalog.Model) (n model.Notice) {
	for _, v := range m.Variants {
		allocation := p.Allocation(v.Group)
		if allocation.HoldsRequests() {
			n.DrainingVariants = append(n.DrainingVariants, v.Ref.Name)
		}
		// Each activator confirms the drain of a pod, which it does not for a whole model.
		if allocation.Park.OutOfService() {
			for _, pod := range v.Status().Pods {
				n.DrainingPods = append(n.DrainingPods, pod.Name)
			}
		}
		if s := allocation.Park; s == pool.Parked || s == pool.Unparking || s == pool.Unparked {
			n.Parked, n.UnparkTime = true, allocation.UnparkTime
		}
	}
	if n.DrainingVariants != nil && !slices.ContainsFunc(m.Variants, p.takesRequests) {
		n.Draining, n.DrainingVariants = true, nil
	}
	return n
}

// Explain says why a group has no room, or is about to lose it; else "". The
// text is fit for its clients: it names only models of its own namespace.
func (p *Pools) Explain(group catalog.Group, pools []PoolStatus, now time.Time) string {
	allocation, poolName := p.Allocation(group), group.PoolSettings().Pool
	if now.Before(allocation.RetryAt) {
		fault := "was not ready within wakeTimeout"
		if group[0].Settings.Park != "" {
			fault = "failed to unpark or " + fault + ","
		}
		return fmt.Sprintf("it %s and gave its room in pool %s back; it may try again at %s",
			fault, poolName, allocation.RetryAt.UTC().Format(time.RFC3339))
	}
	i := slices.IndexFunc(pools, func(s PoolStatus) bool { return s.Name == poolName })
	if i < 0 || allocation.Position == 0 && !allocation.Draining {
		return ""
	}
	name := func(w *catalog.Workload) string { return nameFor(group, w) }

	const mostNamed = 5
	s, text := pools[i], "it is giving up its room in pool "+poolName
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
			allocation.Position, poolName, cmp.Or(strings.Join(holders, ", "), "pods that are stopping"))
	}
	if len(s.Waiting) > 0 {
		text += "; next is " + name(s.Waiting[0])
	}
	return text
}

// ExplainEviction says why a group has just lost its room. Like Explain, it names
// only models of its own namespace.
func ExplainEviction(group catalog.Group, pools []PoolStatus) string {
	name := group.PoolSettings().Pool
	text := "it gave up its room in pool " + name
	for _, s := range pools {
		if s.Name == name && len(s.Waiting) > 0 && s.Waiting[0].Ref != group[0].Ref {
			text += "; next is " + nameFor(group, s.Waiting[0])
		}
	}
	return text
}

// nameFor returns as much of w's name as those who use a group may know.
func nameFor(group catalog.Group, w *catalog.Workload) string {
	if w.Ref.Namespace != group[0].Ref.Namespace {
		return "a model of another namespace"
	}
	return w.Settings.Model
}

// takesRequests reports whether a variant can take requests, now or once it has loaded.
func (p *Pools) takesRequests(w *catalog.Workload) bool {
	if w.Group == nil {
		return true
	}
	allocation := p.Allocation(w.Group)
	return allocation.Replicas != nil && !allocation.HoldsRequests()
}
