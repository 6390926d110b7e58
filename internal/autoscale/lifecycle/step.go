package lifecycle

import (
	"cmp"
	"time"
)

const (
	// StopTimeout is how long pods are waited for, before they are taken never to go. It
	// outlasts KEDA's default cooldown and a long grace period.
	StopTimeout = 15 * time.Minute

	firstRetry = 30 * time.Second
	lastRetry  = 30 * time.Minute
)

// Step returns the state that follows s. It takes one step, so the caller
// repeats it, with a grant for the new state, until nothing changes.
func Step(s State, o Observed, g Grant, now time.Time) State {
	switch s.Phase {
	case Zero, Queued, BackOff:
		return s.fromWaiting(o, g, now)
	case Loading:
		return s.fromLoading(o, g, now)
	case Serving:
		return s.fromServing(o, g, now)
	case Draining:
		return s.fromDraining(o, g, now)
	case Parking:
		return s.fromParking(o, now)
	case Parked:
		return s.fromParked(o, g, now)
	case Unparking:
		return s.fromUnparking(o, g, now)
	case Stopping:
		return s.fromStopping(o, g, now)
	}
	return s
}

func (s State) fromWaiting(o Observed, g Grant, now time.Time) State {
	switch {
	case g.Room:
		return s.start(o, now)
	case s.foundAsleep(o):
		return s.enter(Parking, Unwanted, now)
	case o.hasPods() && !s.undecided(o):
		return s.enter(Stopping, cmp.Or(s.Cause, Unwanted), now)
	}
	return s.wait(g, now)
}

func (s State) fromLoading(o Observed, g Grant, now time.Time) State {
	overdue := o.LoadTimeout > 0 && now.Sub(s.Since) >= o.LoadTimeout
	switch {
	case o.failedToWake():
		return s.abandonWake(now)
	case g.Yield && o.Crashing && o.Wanted:
		return s.backOff(now).enter(Draining, NotReady, now)
	case g.Yield:
		return s.enter(Draining, o.causeToLeave(), now)
	case o.Ready:
		return s.timeLoad(now).start(o, now)
	case overdue:
		return s.backOff(now).enter(Draining, NotReady, now)
	}
	return s
}

func (s State) fromServing(o Observed, g Grant, now time.Time) State {
	switch {
	case o.failedToWake():
		return s.abandonWake(now)
	case g.Yield:
		return s.enter(Draining, o.causeToLeave(), now)
	case !o.Ready:
		return s.enter(Loading, "", now)
	}
	return s
}

func (s State) fromDraining(o Observed, g Grant, now time.Time) State {
	cause := o.causeToLeave()
	if s.Cause == NotReady {
		cause = NotReady
	}
	switch {
	case !g.Yield && cause != NotReady:
		return s.start(o, now)
	case o.Drain == Drained && g.Park:
		return s.enter(Parking, cause, now)
	case o.Drain != Undrained:
		return s.enter(Stopping, cause, now)
	}
	return s
}

// fromParking has no way back, as an earlier leader may have made the call already.
func (s State) fromParking(o Observed, now time.Time) State {
	blocked := o.Running > 1 || o.Drain != Drained
	overdue := now.Sub(s.Since) >= o.CallTimeout
	switch {
	case o.Running == 0, o.Servers.lost():
		return s.enter(Stopping, ParkFailed, now)
	case o.Servers.brought(Asleep):
		return s.enter(Parked, s.Cause, now)
	case blocked && overdue:
		return s.enter(Stopping, ParkFailed, now)
	}
	return s
}

func (s State) fromParked(o Observed, g Grant, now time.Time) State {
	switch {
	case o.Running != 1, !o.Servers.sound():
		return s.enter(Stopping, ParkFailed, now)
	case o.Servers.State == Awake: // Its container has restarted.
		return s.enter(Parking, s.Cause, now)
	case g.Room:
		return s.enter(Unparking, "", now)
	case !g.Park:
		return s.enter(Stopping, Dropped, now)
	}
	return s
}

func (s State) fromUnparking(o Observed, g Grant, now time.Time) State {
	switch {
	case o.Running == 0, o.Servers.lost():
		return s.abandonWake(now)
	case o.Servers.brought(Awake):
		return s.enter(Loading, Unparked, s.Since) // The wake is timed from the call.
	case g.Yield: // For some servers it is a whole load. No request has reached it yet.
		return s.enter(Stopping, o.causeToLeave(), now)
	}
	return s
}

func (s State) fromStopping(o Observed, g Grant, now time.Time) State {
	switch {
	case g.Room && s.Cause == Dropped && o.Running > 0:
		return s.enter(Unparking, "", now)
	case g.Room:
		return s.start(o, now)
	case !o.hasPods():
		return s.wait(g, now)
	case s.Cause == Dropped && !o.oneAsleepAtMost():
		return s.enter(Stopping, ParkFailed, now)
	case s.Cause == ParkFailed:
		return s.forgive(o, now)
	}
	return s
}

// forgive gives another chance to a server that failed a call, if no one is going to stop it.
func (s State) forgive(o Observed, now time.Time) State {
	waited := now.Sub(s.Since)
	canPark := o.Parkable && o.Servers.sound() && o.Running == 1
	switch {
	case waited >= StopTimeout && canPark:
		return s.enter(Parking, Unwanted, now)
	case waited >= StopTimeout, waited >= firstRetry && o.Fixed:
		return s.enter(Stopping, Evicted, now)
	}
	return s
}

func (s State) enter(phase Phase, cause Cause, since time.Time) State {
	if phase == s.Phase && cause == s.Cause {
		return s
	}
	s.Phase = phase
	s.Cause = cause
	s.Since = since
	if !s.HasRoom() {
		s.ReadySince = time.Time{}
	}
	return s
}

// start is the state of a workload that has room, and is to use it.
func (s State) start(o Observed, now time.Time) State {
	s.RetryAt = time.Time{}
	if !o.Ready {
		return s.enter(Loading, "", now)
	}
	if s.ReadySince.IsZero() {
		s.ReadySince = now
		s.Failures = 0
	}
	return s.enter(Serving, "", now)
}

// wait is the state of a workload that has neither room nor pods.
func (s State) wait(g Grant, now time.Time) State {
	if s.BacksOff(now) {
		return s.enter(BackOff, NotReady, now)
	}
	s.RetryAt = time.Time{}
	switch {
	case !g.Queued:
		return s.enter(Zero, "", now)
	case s.Cause == Evicted:
		return s.enter(Queued, Evicted, now)
	}
	return s.enter(Queued, "", now)
}

// timeLoad notes how long the wake that ends now has taken.
func (s State) timeLoad(now time.Time) State {
	switch {
	case !s.ReadySince.IsZero(): // It had only lost its pods for a while.
	case s.Cause == Unparked:
		s.UnparkTime = now.Sub(s.Since)
	default:
		s.LoadTime = now.Sub(s.Since)
	}
	return s
}

func (s State) backOff(now time.Time) State {
	pause := min(firstRetry<<min(s.Failures, 10), lastRetry)
	s.RetryAt = now.Add(pause)
	s.Failures++
	return s
}

// abandonWake has the workload load anew: at once the first time, and then with a delay.
func (s State) abandonWake(now time.Time) State {
	if s.Failures == 0 {
		s.Failures = 1
	} else {
		s = s.backOff(now)
	}
	return s.enter(Stopping, ParkFailed, now)
}

// undecided reports whether pods were found that may be asleep or awake.
func (s State) undecided(o Observed) bool {
	return s.isNew() && o.Running > 0 && o.Servers.State == Unasked
}

func (s State) foundAsleep(o Observed) bool {
	return s.isNew() && o.Running > 0 && o.Servers.State == Asleep && o.Parkable
}

// isNew reports whether any pods that the workload has are none that Rouse knows of.
func (s State) isNew() bool { return s.Cause == "" && (s.Phase == Zero || s.Phase == Queued) }

// failedToWake reports whether a server that came up asleep, as Ollama does, stays so.
func (o Observed) failedToWake() bool { return o.Servers.State == Failed && o.Running == 1 }

func (o Observed) oneAsleepAtMost() bool {
	return o.Servers.State != Awake && o.Running+o.Terminating <= 1
}

func (o Observed) causeToLeave() Cause {
	if o.Wanted {
		return Evicted
	}
	return Unwanted
}
