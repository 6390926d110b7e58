package model

import (
	"time"
)

// Demand is what the requests for one model amount to at one moment.
type Demand struct {
	Arrivals int // Requests that arrived in the last window.
	// RecentArrivals are those in the newest of its RecentParts.
	RecentArrivals int
	InFlight       int
	Held           int
	// Capped requests wait for their tenant's maxConcurrency. More pods would not
	// help them, so they are in neither Held nor Arrivals.
	Capped      int
	LastActive  time.Time // When a request last arrived or ended; zero if none has.
	LastArrival time.Time // Likewise, but only arrivals count.
	// LastDeferred is when a client that waited was last told to come back, or given to a fallback.
	LastDeferred time.Time
	WakeStarted  time.Time // When a request found no ready pod; zero once there is one.
	Work         Work
	LoadTime     time.Duration // How long a pod took to load in the last wake; zero if there has been none.
	// Batch is in none of the above, but for LastArrival.
	Batch BatchDemand
	// Sides has the workloads that have pods, under a trafficWeight.
	Sides map[string]SideDemand
}

// InUse reports whether the model has requests of any class, or has had some in the last window.
func (d Demand) InUse() bool { return d.Arrivals+d.Open() > 0 }

// Open returns the requests of any class that are on a pod, or wait for one.
func (d Demand) Open() int { return d.InFlight + d.Held + d.Batch.Open() }

// RecentParts divides a window into times that are short enough to show a burst.
const RecentParts = 6

// AddArrivals adds some that came a time ago, within a window.
func (d *Demand) AddArrivals(n int, age, window time.Duration) {
	d.Arrivals += n
	if age < window/RecentParts {
		d.RecentArrivals += n
	}
}

// Plus returns the demand of two activators together.
func (d Demand) Plus(o Demand) Demand {
	return Demand{
		Arrivals:       d.Arrivals + o.Arrivals,
		RecentArrivals: d.RecentArrivals + o.RecentArrivals,
		InFlight:       d.InFlight + o.InFlight,
		Held:           d.Held + o.Held,
		Capped:         d.Capped + o.Capped,
		LastActive:     latest(d.LastActive, o.LastActive),
		LastArrival:    latest(d.LastArrival, o.LastArrival),
		LastDeferred:   latest(d.LastDeferred, o.LastDeferred),
		WakeStarted:    latest(d.WakeStarted, o.WakeStarted),
		Work:           d.Work.plus(o.Work),
		LoadTime:       max(d.LoadTime, o.LoadTime),
		Batch:          d.Batch.plus(o.Batch),
		Sides:          sumSides(d.Sides, o.Sides),
	}
}

// Waking reports whether a wake has begun, and has neither ended nor been given up.
func (d Demand) Waking(s *Settings, now time.Time) bool {
	return !d.WakeStarted.IsZero() && (d.Held > 0 || now.Before(d.WakeStarted.Add(s.WakeTimeout)))
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// ServiceTime returns the mean seconds that a request spends on a pod, or zero
// if none has been on one. Before any has finished, it is their age so far.
func (d Demand) ServiceTime() float64 {
	if d.Work.Seconds == 0 {
		return 0
	}
	return d.Work.Seconds / max(d.Work.Done, float64(min(d.InFlight, WorkSamples/2)), 1)
}

// Work is the time that requests have spent on pods, and how many finished.
// Both forget the past at the same pace, so their ratio is a recent mean.
type Work struct {
	Seconds float64
	Done    float64
}

func (w Work) plus(o Work) Work { return Work{w.Seconds + o.Seconds, w.Done + o.Done} }

// WorkSamples is about how many requests Work remembers. It forgets by the
// request and not by the clock, so a model that wakes knows what it knew before.
const WorkSamples = 300

// Usage is how much of a model's capacity some activators take or want.
type Usage struct {
	Open int            // Requests that are in flight, or held and no batch work.
	Pods map[string]int // Requests in flight, by the pod's address.
	// BatchOpen counts the batch work that is held or in flight, and BatchPods is its part of Pods.
	BatchOpen int
	BatchPods map[string]int
	// Tenants has those with a maxConcurrency.
	Tenants map[string]TenantUsage
}

// Size orders usages by how many requests they know of. It is zero for none.
func (u Usage) Size() int { return u.Open + u.BatchOpen }

// Add adds another activator's usage.
func (u *Usage) Add(other Usage) {
	if u.Pods == nil {
		u.Pods = map[string]int{}
		u.BatchPods = map[string]int{}
	}
	u.Open += other.Open
	u.BatchOpen += other.BatchOpen
	for addr, n := range other.Pods {
		u.Pods[addr] += n
	}
	for addr, n := range other.BatchPods {
		u.BatchPods[addr] += n
	}
	for name, tenant := range other.Tenants {
		u.AddTenant(name, tenant)
	}
}

// AddTenant adds to a tenant's usage.
func (u *Usage) AddTenant(name string, more TenantUsage) {
	if u.Tenants == nil {
		u.Tenants = map[string]TenantUsage{}
	}
	sum := u.Tenants[name]
	u.Tenants[name] = TenantUsage{sum.Open + more.Open, sum.InFlight + more.InFlight}
}

// InitialSize is the size that a workload had when Rouse first saw it. The
// traffic that led to it is unknown, so it must not be taken for none.
type InitialSize struct {
	Replicas int
	At       time.Time
}

// Floor returns the size that the workload keeps until a window has been measured.
func (i InitialSize) Floor(s *Settings, now time.Time) int {
	if now.Before(i.At.Add(s.Window)) {
		return i.Replicas
	}
	return 0
}
