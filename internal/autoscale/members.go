package autoscale

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/autoscale/policy"
	"github.com/rouse-scaler/rouse/internal/autoscale/pool"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

const (
	// linger bridges the gap between a client's answer and its next request.
	linger = 250 * time.Millisecond
	// halfLife is how fast a model's past popularity fades.
	halfLife = 15 * time.Minute
)

// popularity is a count of requests that fades.
type popularity struct {
	count float64
	at    time.Time
	rate  float64 // As of at.
}

// TrackPopularity adds a group's present demand to its popularity, and returns that. It
// must not be called while Run runs.
func (a *Autoscaler) TrackPopularity(group catalog.Group, demand model.Demand, now time.Time) float64 {
	p, window := a.popularity[group[0].Ref], group[0].Settings.Window
	if p == nil {
		p = &popularity{at: now}
		a.popularity[group[0].Ref] = p
	}
	elapsed := now.Sub(p.at)
	p.count = p.count*math.Exp2(-float64(elapsed)/float64(halfLife)) + p.rate*min(elapsed, window).Seconds()
	p.at, p.rate = now, float64(demand.Arrivals)/window.Seconds()
	return p.count + float64(demand.Arrivals) // The rate takes a window to add them.
}

// members describes every group to the allocator.
func (a *Autoscaler) members(t *catalog.Table, now time.Time) []pool.Member {
	members := make([]pool.Member, 0, len(a.popularity))
	for group := range t.Groups() {
		if a.dormant(group, now) {
			members = append(members, pool.Member{ID: group.ID()})
		} else {
			members = append(members, a.member(group, now))
		}
	}
	if len(a.popularity) > len(members) {
		maps.DeleteFunc(a.popularity, func(ref model.Ref, _ *popularity) bool { return t.Workload(ref) == nil || t.Workload(ref).Group == nil })
	}
	return members
}

// dormant reports whether a group has nothing and wants nothing, as most in a
// large pool do. The allocator then needs only its name.
func (a *Autoscaler) dormant(group catalog.Group, now time.Time) bool {
	root := group[0]
	if !root.Live() || root.Settings.MinReplicaCount > 0 || root.Orders.MayWake(now) || slices.ContainsFunc(group, func(w *catalog.Workload) bool {
		counts := w.Status().Counts
		return counts.Running+counts.Terminating > 0
	}) {
		return false
	}
	if p := a.popularity[root.Ref]; p == nil || p.rate > 0 || !a.Pools.Allocation(group).Empty() {
		return false
	}
	demand := a.config.Demand.Demand(root.SizedBy, now)
	return demand.Arrivals+demand.InFlight+demand.Held == 0 && demand.WakeStarted.IsZero()
}

func (a *Autoscaler) member(group catalog.Group, now time.Time) pool.Member {
	root, inPool := group[0], group.PoolSettings()
	m := pool.Member{
		ID: group.ID(), Ready: true, Local: root.Command != nil,
		Priority: inPool.Priority, MinStay: inPool.MinStay, MaxWait: inPool.MaxWait, WakeTimeout: root.Settings.WakeTimeout,
	}
	for _, w := range group {
		counts := w.Status().Counts
		m.Parts = append(m.Parts, pool.Part{
			Name: w.Ref.Name, Pool: w.Settings.Pool, GPUs: w.Settings.GPUs, Running: counts.Running, Terminating: counts.Terminating,
			Surge: w.Status().Surge(), Devices: w.Status().Devices, LeavingDevices: w.Status().LeavingDevices,
			CrowdedOut: w.Status().CrowdedOut,
		})
		m.Ready = m.Ready && (counts.Ready > 0 || w.Missing != nil)
	}
	if !root.Live() {
		return m // It wants nothing, but its pods still count.
	}

	demand := a.config.Demand.Demand(root.SizedBy, now)
	desired := a.Desired(root, demand, now)
	allocation := a.Pools.Allocation(group)
	open := demand.InFlight+demand.Held > 0
	m.Likelihood = a.TrackPopularity(group, demand, now)
	m.Active = desired.Replicas > 0
	m.Busy = m.Active && (open || desired.Kept || now.Sub(demand.LastActive) < linger)
	m.Waiting = m.Active && (open || desired.Kept || desired.Waking) && root.WakeErr == nil
	// Clients that a fallback answers, or that retry, are waiting all the same.
	m.Held = demand.Held > 0 || desired.Waking && (open || now.Sub(demand.LastActive) < root.Settings.Window)
	a.addParking(&m, group, desired)
	// Count it as ready only once the activators do.
	m.Ready = m.Ready && (!desired.Waking && m.Server != pool.Asleep && m.Server != pool.Unasked || !allocation.ReadySince.IsZero())
	m.Drained = demand.Undrained == 0 && (demand.InFlight == 0 || slices.ContainsFunc(root.Model.Variants, a.Pools.takesRequests))

	scheduled := min(desired.Scheduled, cmp.Or(root.Scale.MaxReplicas, root.Settings.MaxReplicas))
	if root.WakeErr != nil || root.PausedOut { // KEDA will not start its pods.
		scheduled = min(scheduled, m.Parts[0].Running)
	}
	pinned := max(root.Settings.MinReplicaCount, scheduled)
	if m.Paused = root.Paused || !root.Scalable(); m.Paused && !allocation.Park.OutOfService() {
		pinned = max(pinned, m.Parts[0].Running)
	}
	want := max(desired.Replicas, pinned)
	if inPool.Resident && root.Settings.Resident && desired.Reason.Activity != policy.Slept && desired.Reason.Activity != policy.Failed {
		want = max(want, root.Settings.MinReplicasOnWake)
	}
	// KEDA wakes it straight to first replicas, so level 1 is all of those, and each further level adds one.
	first := root.Settings.FirstReplicas()
	level := func(replicas int) int { return max(replicas-first+1, min(replicas, 1)) }
	for step := range level(want) {
		m.Steps = append(m.Steps, group.Replicas(first+step))
	}
	m.Pinned, m.Need = level(pinned), level(min(desired.Reason.Need, desired.Replicas))
	if desired.Reason.Basis != policy.ByMinimum {
		m.Need = level(desired.Replicas)
	}
	if m.Active {
		a.addRoleSteps(&m, group, demand, now)
	}
	return m
}

func (a *Autoscaler) addParking(m *pool.Member, group catalog.Group, desired policy.Decision) {
	if root := group[0]; a.config.Servers != nil && len(group) == 1 {
		m.Server, m.ParkedGPUs = a.config.Servers(root), root.Settings.ParkedGPUs
		// "rouse sleep" means zero.
		m.Parkable = root.Settings.Park != "" && desired.Reason.Activity != policy.Slept && desired.Reason.Activity != policy.Failed
	}
}

// addRoleSteps adds the replicas that roles want beyond their least ratio.
func (a *Autoscaler) addRoleSteps(m *pool.Member, group catalog.Group, demand model.Demand, now time.Time) {
	for i, role := range group {
		if i == 0 || !role.Live() {
			continue
		}
		for want := a.Desired(role, demand, now).Replicas; m.Steps[len(m.Steps)-1][i] < want; {
			step := slices.Clone(m.Steps[len(m.Steps)-1])
			step[i]++
			m.Steps = append(m.Steps, step)
			m.Need = len(m.Steps)
		}
	}
}
