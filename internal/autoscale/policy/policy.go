// Package policy turns a model's demand into a number of replicas. It is pure:
// it does no I/O and reads no clock.
package policy

import (
	"math"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

// Demand is what the requests for one model amount to at one moment.
type Demand struct {
	Arrivals int // Requests that arrived in the last window.
	InFlight int
	Held     int
	// Undrained counts the activators that may still send requests to pods.
	Undrained   int
	LastActive  time.Time // When a request last arrived or ended; zero if none has.
	WakeStarted time.Time // When a request found no ready pod; zero once there is one.
	Work        Work
	LoadTime    time.Duration // That of the last wake; zero if there has been none.
}

// Plus returns the demand of two activators together.
func (d Demand) Plus(o Demand) Demand {
	return Demand{
		Arrivals:    d.Arrivals + o.Arrivals,
		InFlight:    d.InFlight + o.InFlight,
		Held:        d.Held + o.Held,
		Undrained:   d.Undrained + o.Undrained,
		LastActive:  latest(d.LastActive, o.LastActive),
		WakeStarted: latest(d.WakeStarted, o.WakeStarted),
		Work:        Work{d.Work.Seconds + o.Work.Seconds, d.Work.Done + o.Work.Done},
		LoadTime:    max(d.LoadTime, o.LoadTime),
	}
}

// Waking reports whether a wake has begun, and has neither ended nor been given up.
func (d Demand) Waking(s *model.Settings, now time.Time) bool {
	return !d.WakeStarted.IsZero() && (d.Held > 0 || now.Before(d.WakeStarted.Add(s.WakeTimeout)))
}

// Inheritance is the size that a workload had when Rouse first saw it. What
// traffic led to that size is unknown, and unknown is not zero.
type Inheritance struct {
	Replicas int
	At       time.Time
}

func (i Inheritance) floor(s *model.Settings, now time.Time) int {
	if now.Before(i.At.Add(s.Window)) {
		return i.Replicas
	}
	return 0
}

// A Reading is a pod metric, summed over the pods.
type Reading struct {
	Value float64
	// Unsure is the number of ready pods if some could not be read, else zero.
	// Value may then be too low, so it must not shrink the model.
	Unsure int
}

// Observed is what a workload shows, apart from its requests.
type Observed struct {
	Inherited Inheritance
	Metric    Reading
	Ready     int
	Outlook   Outlook
}

// A Decision is a number of replicas and how it came about.
type Decision struct {
	Replicas int
	Reason   Reason
	// Waking is set while the model is wanted and has no ready pod.
	Waking bool
	// ActiveUntil is the earliest time at which Replicas can fall to zero.
	ActiveUntil time.Time
}

// Decide returns the replicas that a model needs at now.
func Decide(s *model.Settings, d Demand, seen Observed, now time.Time) Decision {
	decision := Decision{
		Reason: Reason{Rate: float64(d.Arrivals) / s.Window.Seconds(), CapacityRPS: s.CapacityRPS},
		Waking: d.Waking(s, now),
	}
	decision.Reason.Activity, decision.ActiveUntil = activity(s, d, seen.Inherited, now)
	if decision.Reason.Activity != Idle {
		if s.CapacityRPS > 0 {
			decision.need(ceil(decision.Reason.Rate/s.CapacityRPS), ByRate)
		}
		if s.MaxConcurrency > 0 {
			decision.Reason.ServiceTime, decision.Reason.Held = d.ServiceTime(), d.Held
			decision.need(ceil(load(s, d)), ByLoad)
			decision.need(ceil(guess(s, d)), ByGuess)
			decision.need(ceil(float64(d.InFlight)/float64(s.MaxConcurrency)), ByInFlight)
			decision.raise(seen.Outlook.Peak, ByPeak)
			decision.raise(seen.Outlook.Forecast, ByForecast)
		}
		decision.size(s, seen, now)
	}
	decision.raise(s.MinReplicas, ByFloor)
	return decision
}

// Granted returns the decision as a pool leaves it. That may be more than the
// model needs, since it stays until its room is wanted.
func (d Decision) Granted(replicas int) Decision {
	d.raise(replicas, ByResidence)
	d.limit(replicas, ByPool)
	return d
}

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
		d.Replicas, d.Reason.Basis = replicas, basis
	}
}

// size adds what the workload itself shows, and applies its bounds.
func (d *Decision) size(s *model.Settings, seen Observed, now time.Time) {
	if s.PodMetric != "" {
		d.Reason.PodMetric = seen.Metric.Value
		d.need(ceil(seen.Metric.Value/s.PodMetricTarget), ByPodMetric)
		d.raise(seen.Metric.Unsure, ByFailedScrape)
	}
	d.raise(s.MinReplicasOnWake, ByMinimum)
	d.raise(seen.Inherited.floor(s, now), ByInheritance)
	d.limit(s.MaxReplicas, ByMaximum)
}

// Follow returns the replicas of a role that scales with leader.
func Follow(s *model.Settings, leader Decision, seen Observed, now time.Time) Decision {
	d := Decision{Reason: Reason{Activity: leader.Reason.Activity}, Waking: leader.Waking, ActiveUntil: leader.ActiveUntil}
	if leader.Replicas == 0 {
		return d
	}
	least, most := Ratio(s, leader.Replicas)
	d.need(least, ByRatio)
	d.size(s, seen, now)
	d.limit(most, ByRatio)
	return d
}

// Ratio returns the fewest and the most replicas of a role, for those of its leader.
func Ratio(s *model.Settings, leader int) (least, most int) {
	least, most = min(ceil(float64(leader)*s.MinRatio), s.MaxReplicas), s.MaxReplicas
	if s.MaxRatio > 0 {
		most = max(least, int(min(float64(leader)*s.MaxRatio*(1+1e-9), float64(most))))
	}
	return least, most
}

// activity returns the most telling cause for a model to be awake, and for how
// long that is certain to hold.
func activity(s *model.Settings, d Demand, inherited Inheritance, now time.Time) (Activity, time.Time) {
	// Whatever is open now starts the idle timeout when it ends.
	afterOpen := now.Add(s.IdleTimeout)
	wakeEnd := d.WakeStarted.Add(s.WakeTimeout)
	recentEnd := d.LastActive.Add(s.IdleTimeout)
	inheritedEnd := inherited.At.Add(s.IdleTimeout)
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
		return Inherited, inheritedEnd
	}
	return Idle, time.Time{}
}

// ceil rounds up, but not for the error of a float: 4.2 / 1.4 is 3.
func ceil(x float64) int {
	return int(math.Ceil(min(max(x, 0)*(1-1e-9), math.MaxInt32)))
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func earliest(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}
