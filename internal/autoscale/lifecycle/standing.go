package lifecycle

import "time"

// Standing is what a workload's phase means to its pool.
type Standing struct {
	// HasRoom means that its first replica cannot be taken before it has drained.
	HasRoom bool
	// Found means that it runs with no room. It gets some if it fits, and is drained if not.
	Found bool
	// Undecided means that its pods count in full, and that nothing else can be said yet.
	Undecided bool
	// Draining means that it has begun to give its room up, and Failing that there is no way back.
	Draining bool
	Failing  bool
	Evicted  bool

	// MayQueue means that it may stand in line, and MayStart that it could take room now.
	MayQueue bool
	MayStart bool

	// KeepsParked means that it has a replica, though no room. MayPark means that it could keep one.
	KeepsParked bool
	MayPark     bool
	// Asleep means that one of its pods is known to take only its parkedGPUs.
	Asleep bool

	// LoadingSince is zero unless it has room, and has not yet served with it.
	LoadingSince time.Time
	ReadySince   time.Time
	Crashing     bool
	LoadTime     time.Duration
	UnparkTime   time.Duration
}

// Standing returns that of a workload in this state.
func (s State) Standing(o Observed, now time.Time) Standing {
	standing := Standing{
		HasRoom:     s.HasRoom(),
		Found:       s.found(o),
		Undecided:   s.undecided(o),
		Draining:    s.Phase == Draining,
		Failing:     s.Phase == Draining && s.Cause == NotReady,
		Evicted:     s.WasEvicted(),
		MayQueue:    !s.BacksOff(now) && !s.undecided(o),
		KeepsParked: s.KeepsParked(),
		MayPark:     s.mayPark(o),
		Asleep:      s.asleep(o),
		ReadySince:  s.ReadySince,
		Crashing:    s.Phase == Loading && o.Crashing,
		LoadTime:    s.LoadTime,
		UnparkTime:  s.UnparkTime,
	}
	// Otherwise a call is under way, or a pod in an unknown state must go first.
	standing.MayStart = standing.Asleep || !s.OutOfService() && !s.foundAsleep(o)
	if s.Phase == Unparking || s.Phase == Loading && s.ReadySince.IsZero() {
		standing.LoadingSince = s.Since
	}
	return standing
}

func (s State) found(o Observed) bool {
	if s.Phase == Stopping && s.Cause == Unwanted {
		return o.Running > 0 && o.Wanted
	}
	return s.isNew() && o.Running > 0 && !s.undecided(o) && !s.foundAsleep(o)
}

func (s State) mayPark(o Observed) bool {
	switch {
	case !o.Parkable, s.Cause == NotReady:
		return false
	case s.KeepsParked():
		return true
	}
	return (s.HasRoom() || s.found(o)) && o.Running > 0 && o.Servers.sound()
}

func (s State) asleep(o Observed) bool {
	saysSo := o.Running == 1 && o.Servers.State == Asleep
	if s.Cause == Dropped {
		terminating := o.Running == 0 && o.Terminating == 1
		return saysSo || terminating
	}
	return s.Phase == Parked && saysSo
}
