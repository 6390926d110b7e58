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
	Arrivals    int // Requests that arrived in the last window.
	InFlight    int
	Held        int
	LastActive  time.Time // When a request last arrived or ended; zero if none has.
	WakeStarted time.Time // When a request found no ready pod; zero once there is one.
}

// Plus returns the demand of two activators together.
func (d Demand) Plus(o Demand) Demand {
	return Demand{
		Arrivals:    d.Arrivals + o.Arrivals,
		InFlight:    d.InFlight + o.InFlight,
		Held:        d.Held + o.Held,
		LastActive:  latest(d.LastActive, o.LastActive),
		WakeStarted: latest(d.WakeStarted, o.WakeStarted),
	}
}

// Inheritance is the size that a workload had when Rouse first saw it. What
// traffic led to that size is unknown, and unknown is not zero.
type Inheritance struct {
	Replicas int
	At       time.Time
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
func Decide(s *model.Settings, d Demand, inherited Inheritance, now time.Time) Decision {
	rate := float64(d.Arrivals) / s.Window.Seconds()
	decision := Decision{
		Reason: Reason{Rate: rate, CapacityRPS: s.CapacityRPS, Need: ceil(rate / s.CapacityRPS)},
		Waking: !d.WakeStarted.IsZero() && (d.Held > 0 || now.Before(d.WakeStarted.Add(s.WakeTimeout))),
	}
	decision.Reason.Activity, decision.ActiveUntil = activity(s, d, inherited, now)
	if decision.Reason.Activity == Idle {
		return decision
	}

	replicas, basis := decision.Reason.Need, ByRate
	if replicas < s.MinReplicasOnWake {
		replicas, basis = s.MinReplicasOnWake, ByMinimum
	}
	if replicas < inherited.Replicas && now.Before(inherited.At.Add(s.Window)) {
		replicas, basis = inherited.Replicas, ByInheritance
	}
	if replicas > s.MaxReplicas {
		replicas, basis = s.MaxReplicas, ByMaximum
	}
	decision.Replicas, decision.Reason.Basis = replicas, basis
	return decision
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
	return int(math.Ceil(min(x*(1-1e-9), math.MaxInt32)))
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
