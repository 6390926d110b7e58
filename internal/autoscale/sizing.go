// Package autoscale applies the policy to the catalog's objects: to their
// variants, their roles, their pools and their recent past. The scaler and the
// replay both get their numbers from it. It does no I/O and reads no clock.
package autoscale

import (
	"slices"
	"sync"
	"time"

	"github.com/rouse-scaler/rouse/internal/autoscale/policy"
	"github.com/rouse-scaler/rouse/internal/autoscale/pool"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// A Source tells what is known of the models.
type Source interface {
	// ModelDemand returns that of all activators, for a primary variant.
	ModelDemand(o *catalog.Workload, now time.Time) model.Demand
	// Observe returns what o's pods show, and what it inherited.
	Observe(o *catalog.Workload, now time.Time) policy.Observed
}

// Pools is the decision in force on the GPU pools.
type Pools interface {
	Allocation(catalog.Group) pool.Allocation
	Grant(*catalog.Workload, policy.Decision) policy.Decision
}

// A Sizer is safe for concurrent use.
type Sizer struct {
	Source Source
	Pools  Pools // May be nil if no object is in a group.

	mu     sync.Mutex
	trends map[model.Key]*trend
}

// A trend is the recent past of a model. Each kind of model uses one field.
type trend struct {
	rate     policy.Peak     // With variants.
	load     policy.History  // With maxConcurrency.
	capacity policy.Capacity // With neither.
}

// Demand returns the demand for a live object's model. That of a role is its
// leader's.
func (z *Sizer) Demand(o *catalog.Workload, now time.Time) model.Demand {
	return z.Source.ModelDemand(o.Root().Primary(), now)
}

// Decide returns the replicas of a live object, given its Demand.
func (z *Sizer) Decide(o *catalog.Workload, demand model.Demand, now time.Time) policy.Decision {
	wish := z.Wish(o, demand, now)
	if o.Group != nil {
		return z.Pools.Grant(o, wish)
	}
	return wish
}

// Wish is Decide before any pool has had its say.
func (z *Sizer) Wish(o *catalog.Workload, demand model.Demand, now time.Time) policy.Decision {
	switch {
	case o.Leader != nil:
		leader := z.Wish(o.Leader, demand, now)
		leader.Replicas = max(leader.Replicas, o.Leader.Settings.MinReplicaCount) // KEDA sees to that.
		return policy.Follow(&o.Settings, leader, z.observe(o, now), now)
	case len(o.Variants) > 1:
		return z.share(o.Primary(), demand, now)[slices.Index(o.Variants, o)]
	}
	seen := z.observe(o, now)
	if o.Settings.MaxConcurrency > 0 {
		seen.Trend = z.outlook(o)
	}
	return policy.Decide(&o.Settings, demand, seen, now)
}

func (z *Sizer) observe(o *catalog.Workload, now time.Time) policy.Observed {
	seen := z.Source.Observe(o, now)
	seen.Ready = o.Status().Counts.Ready
	return seen
}

func (z *Sizer) share(primary *catalog.Workload, demand model.Demand, now time.Time) []policy.Decision {
	var found policy.Observed // The model was found running if any variant was.
	variants := make([]policy.Variant, len(primary.Variants))
	for i, o := range primary.Variants {
		counts := o.Status().Counts
		v := policy.Variant{
			Settings: &o.Settings, Observed: z.observe(o, now),
			Stuck: counts.Unschedulable > 0 || o.WakeErr != nil || o.Invalid != nil, Room: counts.Running - counts.Unschedulable,
		}
		if o.Status().Startup.Permanent {
			v.Stuck, v.Room = true, 0
		}
		if o.Group != nil {
			if allocation := z.Pools.Allocation(o.Group); allocation.Denied {
				v.Stuck, v.Room = true, allocation.Replicas[o.Ref.Name]
			}
		}
		if inherited := v.Observed.Initial; inherited.Replicas > 0 && inherited.At.After(found.Initial.At) {
			found.Initial = inherited
		}
		variants[i] = v
	}
	whole := policy.Decide(&primary.Settings, demand, found, now)
	return policy.Share(whole, max(whole.Reason.Rate, z.peakRate(primary)), variants, now)
}

func (z *Sizer) peakRate(o *catalog.Workload) float64 {
	z.mu.Lock()
	defer z.mu.Unlock()
	if t := z.trends[o.Key()]; t != nil {
		return t.rate.Value()
	}
	return 0
}

func (z *Sizer) outlook(o *catalog.Workload) policy.Trend {
	z.mu.Lock()
	defer z.mu.Unlock()
	if t := z.trends[o.Key()]; t != nil {
		return t.load.Trend()
	}
	return policy.Trend{}
}

// Capacity returns the most requests per second that one of a model's pods has
// been seen to take in its stride, or zero.
func (z *Sizer) Capacity(o *catalog.Workload) float64 {
	z.mu.Lock()
	defer z.mu.Unlock()
	if t := z.trends[o.Key()]; t != nil {
		return t.capacity.RPS
	}
	return 0
}

// Track adds this moment to a model's past. It should be called each second for
// as long as it returns true, and again once the model has demand.
func (z *Sizer) Track(o *catalog.Workload, demand model.Demand, now time.Time) (more bool) {
	s := &o.Settings
	inUse := demand.Arrivals+demand.InFlight+demand.Held > 0
	z.mu.Lock()
	defer z.mu.Unlock()
	t := z.trends[o.Key()]
	if t == nil && !inUse {
		return false
	} else if t == nil {
		if t = new(trend); z.trends == nil {
			z.trends = map[model.Key]*trend{}
		}
		z.trends[o.Key()] = t
	}

	rate := float64(demand.Arrivals) / s.Window.Seconds()
	switch {
	case len(o.Variants) > 1:
		t.rate.Add(rate, now, s.Window)
		t.load = policy.History{}
		return inUse || t.rate.Value() > 0
	case s.MaxConcurrency > 0:
		t.rate = policy.Peak{}
		return t.load.Add(s, demand, now)
	}
	t.rate, t.load = policy.Peak{}, policy.History{}
	t.capacity.Observe(rate, demand, o.Status().Counts.Ready, now, s.Window)
	return inUse
}

// Prune forgets the models that are not in t, and returns how many they were.
func (z *Sizer) Prune(t *catalog.Table) int {
	z.mu.Lock()
	defer z.mu.Unlock()
	before := len(z.trends)
	for key := range z.trends {
		if t.Model(key) == nil {
			delete(z.trends, key)
		}
	}
	return before - len(z.trends)
}
