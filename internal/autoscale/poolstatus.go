package autoscale

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rouse-scaler/rouse/internal/autoscale/decision"
	"github.com/rouse-scaler/rouse/internal/autoscale/lifecycle"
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
			s.add(group, p.Entry(group))
		}
		slices.SortStableFunc(s.Waiting, func(x, y *catalog.Workload) int {
			return cmp.Compare(p.Entry(x.Group).Position, p.Entry(y.Group).Position)
		})
		pools = append(pools, s)
	}
	return pools
}

func (s *PoolStatus) add(group catalog.Group, entry decision.Entry) {
	waits := false
	for _, w := range group {
		if w.Settings.Pool != s.Name {
			continue
		}
		waits = entry.Position > 0
		h := Holder{w, model.GPUs(entry.Replicas[w.Ref.Name]) * w.Settings.GPUs, entry.Phase == lifecycle.Draining}
		switch {
		case entry.Phase == lifecycle.Parked:
			h.GPUs = w.Settings.ParkedGPUs
			s.Parked = append(s.Parked, h)
		case entry.Phase == lifecycle.Parking:
			h = Holder{w, w.Settings.GPUs, true}
			s.Holders = append(s.Holders, h)
		case h.GPUs > 0:
			s.Holders = append(s.Holders, h)
		}
		s.Granted += h.GPUs
	}
	if waits {
		s.Waiting = append(s.Waiting, group[0])
	}
}

// Explain says why a group has no room, or is about to lose it; else "". The
// text is fit for its clients: it names only models of its own namespace.
func (p *Pools) Explain(group catalog.Group, pools []PoolStatus, now time.Time) string {
	entry := p.Entry(group)
	switch {
	case entry.BacksOff(now):
		return explainBackOff(group, entry.RetryAt)
	case entry.Phase == lifecycle.Draining:
		s := poolOf(group, pools)
		return "it is giving up its room in pool " + s.Name + s.next(group)
	case entry.Position > 0:
		s := poolOf(group, pools)
		return fmt.Sprintf("it is number %d in line for pool %s, which is held by %s%s",
			entry.Position, s.Name, s.holders(group), s.next(group))
	}
	return ""
}

// ExplainEviction says why a group has just lost its room. Like Explain, it names
// only models of its own namespace.
func ExplainEviction(group catalog.Group, pools []PoolStatus) string {
	s := poolOf(group, pools)
	text := "it gave up its room in pool " + s.Name
	if len(s.Waiting) > 0 && s.Waiting[0].Ref != group[0].Ref {
		text += s.next(group)
	}
	return text
}

func explainBackOff(group catalog.Group, retryAt time.Time) string {
	fault := "did not become ready"
	if group[0].Settings.Park != "" {
		fault = "failed to unpark or " + fault + ","
	}
	return fmt.Sprintf("it %s and gave its room in pool %s back; it may try again at %s",
		fault, group.PoolSettings().Pool, retryAt.UTC().Format(time.RFC3339))
}

func poolOf(group catalog.Group, pools []PoolStatus) PoolStatus {
	name := group.PoolSettings().Pool
	for _, s := range pools {
		if s.Name == name {
			return s
		}
	}
	return PoolStatus{Pool: model.Pool{Name: name}}
}

// holders lists who has the pool, for those who use a group.
func (s PoolStatus) holders(group catalog.Group) string {
	const mostNamed = 5
	var names []string
	for _, h := range s.Holders {
		if name := nameFor(group, h.Workload); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if len(names) > mostNamed {
		names = append(names[:mostNamed], "others")
	}
	return cmp.Or(strings.Join(names, ", "), "pods that are stopping")
}

func (s PoolStatus) next(group catalog.Group) string {
	if len(s.Waiting) == 0 {
		return ""
	}
	return "; next is " + nameFor(group, s.Waiting[0])
}

// nameFor returns as much of w's name as those who use a group may know.
func nameFor(group catalog.Group, w *catalog.Workload) string {
	if w.Ref.Namespace != group[0].Ref.Namespace {
		return "a model of another namespace"
	}
	return w.Settings.Model
}
