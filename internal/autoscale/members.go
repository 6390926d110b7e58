package autoscale

import (
	"cmp"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/autoscale/decision"
	"github.com/rouse-scaler/rouse/internal/autoscale/lifecycle"
	"github.com/rouse-scaler/rouse/internal/autoscale/policy"
	"github.com/rouse-scaler/rouse/internal/autoscale/pool"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// This file describes the workloads of the pools to their decision.

const (
	// linger bridges the gap between a client's answer and its next request.
	linger = 250 * time.Millisecond
	// retryGap bridges that between a client's own timeout and its retry.
	retryGap = 2 * time.Second
)

// members returns the groups that have or want something, and the IDs of the others.
func (a *Autoscaler) members(t *catalog.Table, now time.Time) (members []decision.Member, dormant []string) {
	for group := range t.Groups() {
		if a.dormant(group, now) {
			dormant = append(dormant, group.ID())
		} else {
			members = append(members, a.member(group, now))
		}
	}
	if len(a.popularity) > len(members)+len(dormant) {
		a.prunePopularity(t)
	}
	return members, dormant
}

// dormant reports whether a group has nothing and wants nothing, as most in a large pool do.
func (a *Autoscaler) dormant(group catalog.Group, now time.Time) bool {
	root := group[0]
	hasPods := slices.ContainsFunc(group, func(w *catalog.Workload) bool { return podsOf(w) > 0 })
	hasOrders := root.Settings.MinReplicaCount > 0 || root.Orders.MayWake(now)
	if !root.Live() || hasPods || hasOrders || !a.Pools.Entry(group).Dormant() {
		return false
	}
	if p := a.popularity[root.Ref]; p == nil || p.rate > 0 {
		return false
	}
	demand := a.config.Demand.Demand(root.SizedBy, now)
	return !demand.InUse() && !batchWaits(demand, now) && demand.WakeStarted.IsZero()
}

func podsOf(w *catalog.Workload) int {
	counts := w.Status().Counts
	return counts.Running + counts.Terminating
}

func (a *Autoscaler) member(group catalog.Group, now time.Time) decision.Member {
	root := group[0]
	settings := group.PoolSettings()
	var m decision.Member
	m.Member = pool.Member{
		ID:         group.ID(),
		Local:      a.config.Driver != nil && a.config.Driver.Rights(root).Sole,
		Priority:   settings.Priority,
		MinStay:    settings.MinStay,
		MaxWait:    settings.MaxWait,
		ParkedGPUs: root.Settings.ParkedGPUs,
	}
	for _, w := range group {
		m.Parts = append(m.Parts, partOf(w))
	}
	m.Observed = observePods(group)
	m.Observed.Crashing = m.Observed.Crashing && !m.Local // A command that fails gives up its room by itself.
	if !root.Live() {
		m.Observed.Drain = lifecycle.Drained // No request can reach it.
		return m                             // It wants nothing, but its pods still count.
	}

	demand := a.config.Demand.Demand(root.SizedBy, now)
	d := Decision{a.Desired(root, demand, now), root, demand}
	m.Likelihood = a.TrackPopularity(group, demand, now)
	m.UsualLoad = a.LoadTime(root, demand)
	own, _ := a.demandOn(root, demand)
	describeUse(&m.Member, Decision{d.Decision, root, own}, now)
	m.OnlyBatch = a.popularity[root.Ref].noteUse(m.Active, m.ForBatch)
	if root.Model.Weighted() {
		m.Model = root.Key().String()
		m.Share = root.TrafficShare()
	}
	a.addSteps(&m.Member, d, now)
	a.observeGroup(&m, d, now)
	return m
}

func partOf(w *catalog.Workload) pool.Part {
	status := w.Status()
	return pool.Part{
		Name:           w.Ref.Name,
		Pool:           w.Settings.Pool,
		GPUs:           w.Settings.GPUs,
		Running:        status.Counts.Running,
		Terminating:    status.Counts.Terminating,
		Surge:          status.Surge(),
		Devices:        status.Devices,
		LeavingDevices: status.LeavingDevices,
		CrowdedOut:     status.CrowdedOut,
	}
}

func observePods(group catalog.Group) lifecycle.Observed {
	counts := group[0].Status().Counts
	o := lifecycle.Observed{Running: counts.Running, Terminating: counts.Terminating, Ready: true}
	for i, w := range group {
		if i > 0 {
			o.RolePods += podsOf(w)
		}
		status := w.Status()
		ready := status.Counts.Ready > 0 || w.Missing != nil
		o.Ready = o.Ready && ready
		o.Crashing = o.Crashing || !ready && status.Startup.Cause.Crashing()
	}
	return o
}

func describeUse(m *pool.Member, d Decision, now time.Time) {
	demand := d.Demand
	open := demand.InFlight+demand.Held > 0
	quiet := now.Sub(demand.LastActive)
	// A client that Rouse has turned away, or given to a fallback, is waiting all the same.
	comesBack := quiet < retryGap || now.Sub(demand.LastDeferred) < d.Workload.Settings.Window

	waking := d.Waking && demand.Waking(d.Workload.SizedBy.Settings, now)
	wanted := d.Replicas > 0
	interactive := open || d.Kept || waking

	m.Active = wanted && (d.Reason.Activity != policy.BatchWork || d.Kept || d.Scheduled > 0)
	m.Kept = d.Kept
	m.ForBatch = wanted && !interactive && batchWaits(demand, now)
	m.Busy = m.Active && (open || d.Kept || quiet < linger)
	m.Waiting = wanted && (interactive || m.ForBatch) && d.Workload.WakeErr == nil
	m.Held = demand.Held > 0 || waking && (open || comesBack)
}

func batchWaits(demand model.Demand, now time.Time) bool {
	return demand.Batch.Open() > 0 || now.Sub(demand.Batch.LastActive) < retryGap
}

// stopsForGood reports whether a workload is to go to zero, whatever would keep it otherwise.
func (d Decision) stopsForGood() bool {
	retired := d.Workload.Retired() && d.Replicas == 0
	return d.Reason.Activity == policy.Slept || d.Reason.Activity == policy.Failed || retired
}

// addSteps adds the sizes that a group wants.
func (a *Autoscaler) addSteps(m *pool.Member, d Decision, now time.Time) {
	root := d.Workload
	m.Paused = root.Paused || !root.Scalable()
	pinned := a.pinned(d, m.Paused)
	want := max(d.Replicas, pinned)
	if root.Group.PoolSettings().Resident && root.Settings.Resident && !d.stopsForGood() {
		want = max(want, root.Settings.MinReplicasOnWake)
	}
	need := d.Replicas
	if d.Reason.Basis == policy.ByMinimum {
		need = min(d.Reason.Need, need)
	}

	// KEDA wakes it straight to first replicas, so level 1 is all of those, and each further level adds one.
	first := root.Settings.FirstReplicas()
	level := func(replicas int) int { return max(replicas-first+1, min(replicas, 1)) }
	for step := range level(want) {
		m.Steps = append(m.Steps, root.Group.Replicas(first+step))
	}
	m.Pinned = level(pinned)
	m.Need = level(need)
	if m.Active {
		a.addRoleSteps(m, d, now)
	}
}

// pinned returns the replicas that KEDA keeps, whatever Rouse tells it.
func (a *Autoscaler) pinned(d Decision, paused bool) int {
	w := d.Workload
	running := w.Status().Counts.Running
	scheduled := min(d.Scheduled, cmp.Or(w.Scale.MaxReplicas, w.Settings.MaxReplicas))
	if w.WakeErr != nil || w.PausedOut { // KEDA will not start its pods.
		scheduled = min(scheduled, running)
	}
	pinned := max(w.Settings.MinReplicaCount, scheduled)
	if paused && !a.Pools.Entry(w.Group).OutOfService() {
		return max(pinned, running)
	}
	return pinned
}

// addRoleSteps adds the replicas that roles want beyond their least ratio.
func (a *Autoscaler) addRoleSteps(m *pool.Member, d Decision, now time.Time) {
	for i, role := range d.Workload.Group {
		if i == 0 || !role.Live() {
			continue
		}
		want := a.Desired(role, d.Demand, now).Replicas
		for m.Steps[len(m.Steps)-1][i] < want {
			step := slices.Clone(m.Steps[len(m.Steps)-1])
			step[i]++
			m.Steps = append(m.Steps, step)
			m.Need = len(m.Steps)
		}
	}
}

// observeGroup adds what the activators and the servers say of a live group.
func (a *Autoscaler) observeGroup(m *decision.Member, d Decision, now time.Time) {
	root := d.Workload
	state := a.Pools.Entry(root.Group).State
	o := &m.Observed
	o.Wanted = len(m.Steps) > 0
	o.Fixed = m.Pinned > 0 || m.Paused
	o.CallTimeout = a.callTimeout(root, d.Demand)
	if m.Pinned == 0 && !m.Local { // The supervisor gives up on a process by itself.
		o.LoadTimeout = root.Settings.WakeTimeout
	}
	if len(root.Group) == 1 {
		o.Parkable = root.Settings.Park != "" && !d.stopsForGood()
		o.Servers = a.servers(root)
	}
	o.Drain = a.drainStatus(d, state, now)
	m.Finishing = state.HasRoom() && !state.HoldsRequests() && a.finishing(root, now)

	// At first it counts as ready only once the activators find it so.
	mayBeAsleep := o.Servers.State == lifecycle.Asleep || o.Servers.State == lifecycle.Unasked
	if state.ReadySince.IsZero() && (d.Waking || mayBeAsleep) {
		o.Ready = false
	}
}

func (a *Autoscaler) servers(w *catalog.Workload) lifecycle.Servers {
	return read(a, w, func(r *run) lifecycle.Servers {
		if w.Settings.Park == "" && r.parking == nil {
			return lifecycle.Servers{}
		}
		return r.machine.Servers(w.Status())
	})
}

// finishing reports whether some pod of a workload is being drained, and still has requests.
func (a *Autoscaler) finishing(w *catalog.Workload, now time.Time) bool {
	draining := read(a, w, func(r *run) []string { return r.drain })
	if draining == nil {
		return false
	}
	loads := a.config.Demand.Loads(w.Model, now)
	return slices.ContainsFunc(draining, func(pod string) bool { return loads[pod].Open > 0 })
}

func (a *Autoscaler) drainStatus(d Decision, stored lifecycle.State, now time.Time) lifecycle.DrainStatus {
	w := d.Workload
	// Rouse cannot hold back, or cut, requests that it only counts.
	unsteered := !w.Settings.TakesRequests() && d.Demand.InFlight > 0
	switch {
	case !stored.HoldsRequests(): // Any drain of its pods may end while the next decision is being stored.
		return lifecycle.Undrained
	case unsteered && now.Sub(stored.Since) < w.Group.PoolSettings().DrainTimeout:
		return lifecycle.Undrained
	}
	return read(a, w, func(r *run) lifecycle.DrainStatus {
		return r.machine.DrainStatus(w.Status(), a.config.Demand.Loads(w.Model, now), now)
	})
}
