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
	ModelDemand(o *catalog.Object, now time.Time) policy.Demand
	// Observe returns what o's pods show, and what it inherited.
	Observe(o *catalog.Object, now time.Time) policy.Observed
}

// Pools is the decision in force on the GPU pools.
type Pools interface {
	Seat(catalog.Gang) pool.Seat
	Grant(*catalog.Object, policy.Decision) policy.Decision
}

// A Sizer is safe for concurrent use.
type Sizer struct {
	Source Source
	Pools  Pools // May be nil if no object is in a gang.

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
func (z *Sizer) Demand(o *catalog.Object, now time.Time) policy.Demand {
	return z.Source.ModelDemand(o.Root().Primary(), now)
}

// Decide returns the replicas of a live object, given its Demand.
func (z *Sizer) Decide(o *catalog.Object, demand policy.Demand, now time.Time) policy.Decision {
	wish := z.Wish(o, demand, now)
	if o.Gang != nil {
		return z.Pools.Grant(o, wish)
	}
	return wish
}

// Wish is Decide before any pool has had its say.
func (z *Sizer) Wish(o *catalog.Object, demand policy.Demand, now time.Time) policy.Decision {
	switch {
	case o.Leader != nil:
		leader := z.Wish(o.Leader, demand, now)
		leader.Replicas = max(leader.Replicas, o.Leader.Settings.Pinned) // KEDA sees to that.
		return policy.Follow(&o.Settings, leader, z.observe(o, now), now)
	case len(o.Variants) > 1:
		return z.share(o.Primary(), demand, now)[slices.Index(o.Variants, o)]
	}
	seen := z.observe(o, now)
	if o.Settings.MaxConcurrency > 0 {
		seen.Outlook = z.outlook(o)
	}
	return policy.Decide(&o.Settings, demand, seen, now)
}

func (z *Sizer) observe(o *catalog.Object, now time.Time) policy.Observed {
	seen := z.Source.Observe(o, now)
	seen.Ready = o.Workload().Census.Ready
	return seen
}

func (z *Sizer) share(primary *catalog.Object, demand policy.Demand, now time.Time) []policy.Decision {
	var found policy.Observed // The model was found running if any variant was.
	variants := make([]policy.Variant, len(primary.Variants))
	for i, o := range primary.Variants {
		census := o.Workload().Census
		v := policy.Variant{
			Settings: &o.Settings, Observed: z.observe(o, now),
			Stuck: census.Unschedulable > 0 || o.Unwakeable != nil || o.Invalid != nil, Room: census.Running - census.Unschedulable,
		}
		if o.Workload().Startup.Hopeless {
			v.Stuck, v.Room = true, 0
		}
		if o.Gang != nil {
			if seat := z.Pools.Seat(o.Gang); seat.Denied {
				v.Stuck, v.Room = true, seat.Replicas[o.Ref.Name]
			}
		}
		if inherited := v.Observed.Inherited; inherited.Replicas > 0 && inherited.At.After(found.Inherited.At) {
			found.Inherited = inherited
		}
		variants[i] = v
	}
	whole := policy.Decide(&primary.Settings, demand, found, now)
	return policy.Share(whole, max(whole.Reason.Rate, z.peakRate(primary)), variants, now)
}

func (z *Sizer) peakRate(o *catalog.Object) float64 {
	z.mu.Lock()
	defer z.mu.Unlock()
	if t := z.trends[o.Key()]; t != nil {
		return t.rate.Value()
	}
	return 0
}

func (z *Sizer) outlook(o *catalog.Object) policy.Outlook {
	z.mu.Lock()
	defer z.mu.Unlock()
	if t := z.trends[o.Key()]; t != nil {
		return t.load.Outlook()
	}
	return policy.Outlook{}
}

// Capacity returns the most requests per second that one of a model's pods has
// been seen to take in its stride, or zero.
func (z *Sizer) Capacity(o *catalog.Object) float64 {
	z.mu.Lock()
	defer z.mu.Unlock()
	if t := z.trends[o.Key()]; t != nil {
		return t.capacity.RPS
	}
	return 0
}

// Track adds this moment to a model's past. It should be called each second for
// as long as it returns true, and again once the model has demand.
func (z *Sizer) Track(o *catalog.Object, demand policy.Demand, now time.Time) (more bool) {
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
	t.capacity.Observe(rate, demand, o.Workload().Census.Ready, now, s.Window)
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
