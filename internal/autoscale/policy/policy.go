// Package policy turns a model's demand into a number of replicas. It is pure:
// it does no I/O and reads no clock.
package policy

import (
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

// A Reading is a pod metric, summed over the pods.
type Reading struct {
	Value float64
	// Unsure is the number of ready pods if some could not be read, else zero.
	// Value may then be too low, so it must not shrink the model.
	Unsure int
	// Busy is the pods that the running requests fill, if Value is the length of a
	// queue. That is empty at the right size, and so cannot say when to shrink.
	Busy int
}

// Part returns the reading that a share of the pods' requests accounts for.
func (r Reading) Part(share float64) Reading {
	r.Value *= share
	r.Busy = model.Ceil(float64(r.Busy) * share)
	return r
}

// Observed is what a workload shows, apart from its requests.
type Observed struct {
	Initial  model.InitialSize
	Metric   Reading
	Ready    int
	Trend    Trend
	Measured Measured
	// SleptAt is when the model was put to sleep, and NewestPod when its last pod was made.
	SleptAt, NewestPod time.Time
}

// A Decision is a number of replicas and how it came about.
type Decision struct {
	Replicas int
	Reason   Reason
	// Waking is set while the model is wanted and has no ready pod.
	Waking bool
	// ActiveUntil is the earliest time at which Replicas can fall to zero.
	ActiveUntil time.Time
	// Kept is set while "rouse wake" keeps the model up. Scheduled is the replicas
	// that KEDA gives it by a schedule, now or soon.
	Kept      bool
	Scheduled int
}

// Decide returns the replicas that a model needs at now.
func Decide(s *model.Settings, d model.Demand, seen Observed, now time.Time) Decision {
	decision := Decision{
		Reason: Reason{Rate: float64(d.Arrivals) / s.Window.Seconds(), CapacityRPS: s.CapacityRPS},
		Waking: d.Waking(s, now) || d.Batch.Waking,
	}
	decision.Reason.Activity, decision.ActiveUntil = activity(s, d, seen.Initial, now)
	if asleep(s, d, seen, now) {
		if decision.Reason.Activity = Finishing; d.Open() == 0 {
			decision.Reason.Activity, decision.Waking, decision.ActiveUntil = Slept, false, time.Time{}
		}
	}
	switch activity := decision.Reason.Activity; {
	case onlyBatch(activity, d):
		decision.raise(s.FirstReplicas(), ByBatch)
		decision.raise(min(seen.Initial.Floor(s, now), s.MaxReplicas), ByInitialSize)
	case activity.Awake():
		decision.cover(s, d, seen)
		decision.size(s, seen, now)
	}
	decision.raise(s.MinReplicas, ByFloor)
	return decision
}

func onlyBatch(activity Activity, d model.Demand) bool {
	noOtherWork := d.Open() > 0 && d.Open() == d.Batch.Open()
	return activity == BatchWork || noOtherWork && (activity == Finishing || activity == FoundRunning)
}

// cover adds what a model's interactive requests call for.
func (d *Decision) cover(s *model.Settings, demand model.Demand, seen Observed) {
	if s.CapacityRPS > 0 {
		d.need(model.Ceil(d.Reason.Rate/s.CapacityRPS), ByRate)
	}
	if s.MaxConcurrency > 0 {
		d.Reason.ServiceTime = demand.ServiceTime()
		d.Reason.Held = demand.Held
		d.need(model.Ceil(load(s, demand)), ByLoad)
		d.need(model.Ceil(guess(s, demand)), ByGuess)
		d.need(model.Ceil(float64(demand.InFlight)/float64(s.MaxConcurrency)), ByInFlight)
		d.raise(seen.Trend.Peak, ByPeak)
		d.raise(seen.Trend.Forecast, ByForecast)
	}
	if s.Learns {
		d.measure(s, demand, seen)
	}
}

// measure adds what a model's measured capacity calls for.
func (d *Decision) measure(s *model.Settings, demand model.Demand, seen Observed) {
	m := seen.Measured
	if m.Binds(s) {
		d.Reason.Measured = m.Capacity
		d.Reason.SizedRate = m.rate(s, demand)
		d.need(m.need(s, demand, seen.Ready), ByCapacity)
	}
	d.Reason.Kept = m.Kept
	d.raise(m.Kept, ByPeak)
}

// Granted returns the decision as a pool leaves it. That may be more than the model
// needs, since it stays until its room is wanted. whyNone is the basis if it gets nothing.
func (d Decision) Granted(replicas int, whyNone Basis) Decision {
	d.raise(replicas, ByResidence)
	if replicas == 0 {
		d.limit(0, whyNone)
	}
	d.limit(replicas, ByPool)
	return d
}

// Retired returns the decision for a workload whose trafficWeight is 0, from that for its whole model.
func (d Decision) Retired(s *model.Settings) Decision {
	retired := Decision{Reason: Reason{Activity: d.Reason.Activity}}
	if d.Reason.Activity.Awake() {
		retired.Reason.Basis = ByWeight
	}
	retired.raise(s.MinReplicas, ByFloor)
	return retired
}

// Park returns the decision for a workload that has no room in its pool, but keeps a parked replica.
func (d Decision) Park() Decision {
	d.Replicas, d.Reason.Basis = 1, ByParking
	return d
}

// Parked reports whether the replica is one that takes no requests.
func (d Decision) Parked() bool { return d.Reason.Basis == ByParking }

// need adds a need. The largest wins.
func (d *Decision) need(replicas int, basis Basis) {
	if replicas > d.Reason.Need {
		d.Reason.Need, d.Reason.NeedBasis = replicas, basis
	}
	d.raise(replicas, basis)
}

func (d *Decision) raise(replicas int, basis Basis) {
	if replicas > d.Replicas {
		d.Replicas, d.Reason.Basis = replicas, basis
	}
}

func (d *Decision) limit(replicas int, basis Basis) {
	if replicas < d.Replicas {
		d.Replicas = replicas
		d.Reason.Basis = basis
		d.Reason.Short = replicas < d.Reason.Need
	}
}

// size adds what the workload itself shows, and applies its bounds.
func (d *Decision) size(s *model.Settings, seen Observed, now time.Time) {
	if s.PodMetric != "" {
		d.Reason.PodMetric = seen.Metric.Value
		d.need(model.Ceil(seen.Metric.Value/s.PodMetricTarget), ByPodMetric)
		d.raise(seen.Metric.Busy, ByRunning)
		d.raise(seen.Metric.Unsure, ByFailedScrape)
	}
	if d.Reason.Activity != BatchWork {
		d.raise(s.MinReplicasOnWake, ByMinimum)
	}
	d.raise(seen.Initial.Floor(s, now), ByInitialSize)
	d.limit(s.MaxReplicas, ByMaximum)
}

// Follow returns the replicas of a role that scales with leader.
func Follow(s *model.Settings, leader Decision, seen Observed, now time.Time) Decision {
	d := Decision{Reason: Reason{Activity: leader.Reason.Activity}, Waking: leader.Waking, ActiveUntil: leader.ActiveUntil}
	if leader.Replicas == 0 {
		return d
	}
	least, most := s.Ratio(leader.Replicas)
	d.need(least, ByRatio)
	d.size(s, seen, now)
	d.limit(most, ByRatio)
	return d
}

// activity returns the most telling cause for a model to be awake, and for how
// long that is certain to hold.
func activity(s *model.Settings, d model.Demand, inherited model.InitialSize, now time.Time) (Activity, time.Time) {
	// Whatever is open now starts the idle timeout when it ends.
	afterOpen := now.Add(s.IdleTimeout)
	wakeEnd := d.WakeStarted.Add(s.WakeTimeout)
	recentEnd := d.LastActive.Add(s.IdleTimeout)
	inheritedEnd := inherited.At.Add(s.IdleTimeout)
	batchEnd := d.Batch.LastActive.Add(s.IdleTimeout)
	switch {
	case d.Held > 0:
		return Holding, afterOpen
	case d.InFlight > 0:
		return Serving, afterOpen
	case now.Before(wakeEnd):
		return Waking, earliest(wakeEnd, afterOpen)
	case now.Before(recentEnd):
		return Recent, recentEnd
	case inherited.Replicas > 0 && now.Before(inheritedEnd):
		return FoundRunning, inheritedEnd
	case d.Batch.Open() > 0:
		return BatchWork, afterOpen
	case now.Before(batchEnd):
		return BatchWork, batchEnd
	}
	return Idle, time.Time{}
}

func earliest(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}
