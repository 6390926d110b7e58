// Package lifecycle says what a workload is doing, and what is to be done for it
// next. It is pure: it does no I/O and reads no clock.
//
// Start reading at Step, which has every change of phase. A Machine follows one
// workload, and turns its phase into a drain and actions.
package lifecycle

import "time"

// A Phase is the stage of a workload's life.
type Phase int

// The phases.
const (
	Zero      Phase = iota // It has no pods, and wants none.
	Queued                 // It waits in line for room in its pool.
	Loading                // It has room, and no pod that takes requests yet.
	Serving                // It takes requests.
	Draining               // It is giving up its room, and its open requests are finishing.
	Parking                // Its last replica is being put to sleep, and still takes all its room.
	Parked                 // Its one server has said that it is asleep.
	Unparking              // It has its room back, and its server is being woken.
	Stopping               // It has no room, and its pods are to go.
	BackOff                // It failed to come up, and gets no room for a while.
)

// traits are what the rest of Rouse needs to know of a phase.
type traits struct {
	name         string
	hasRoom      bool // Its pool must leave it a first replica.
	keepsParked  bool // It has no room, but keeps one replica.
	outOfService bool // Its servers may be asleep.
}

var phases = [...]traits{
	Zero:      {name: "Zero"},
	Queued:    {name: "Queued"},
	Loading:   {name: "Loading", hasRoom: true},
	Serving:   {name: "Serving", hasRoom: true},
	Draining:  {name: "Draining", hasRoom: true},
	Parking:   {name: "Parking", keepsParked: true, outOfService: true},
	Parked:    {name: "Parked", keepsParked: true, outOfService: true},
	Unparking: {name: "Unparking", hasRoom: true, outOfService: true},
	Stopping:  {name: "Stopping"},
	BackOff:   {name: "BackOff"},
}

func (p Phase) String() string { return phases[p].name }

// A Cause says why a workload is in its phase. It is empty on the way up from zero.
type Cause string

// The causes.
const (
	Unwanted   Cause = "unwanted"    // It is idle, or was put to sleep.
	Evicted    Cause = "evicted"     // Its pool had a better use for its room.
	NotReady   Cause = "not ready"   // It took too long to load, or keeps crashing.
	Dropped    Cause = "dropped"     // Its parked replica may not stay.
	ParkFailed Cause = "park failed" // A call to its server failed, or it is not known to be asleep.
	Unparked   Cause = "unparked"    // Its server is awake, and the activators have yet to find that.
)

// State is a workload's phase, and what it remembers of earlier ones.
type State struct {
	Phase Phase
	Cause Cause
	Since time.Time

	// ReadySince is when it first took requests with its present room.
	ReadySince time.Time
	// LoadTime and UnparkTime are what each took last, or zero.
	LoadTime   time.Duration
	UnparkTime time.Duration
	// Failures counts those in a row. It gets no room before RetryAt.
	Failures int
	RetryAt  time.Time
}

// HasRoom reports whether the workload may run at least its first replica.
func (s State) HasRoom() bool { return phases[s.Phase].hasRoom }

// KeepsParked reports whether the workload keeps one replica, though it has no room.
func (s State) KeepsParked() bool { return phases[s.Phase].keepsParked }

// OutOfService reports whether the workload's servers may be asleep, however ready they look.
func (s State) OutOfService() bool {
	return phases[s.Phase].outOfService || s.Cause == Dropped || s.Cause == ParkFailed
}

// ComingFromParked reports whether the workload is parked, or does not yet serve again.
func (s State) ComingFromParked() bool {
	return s.Phase == Parked || s.Phase == Unparking || s.Cause == Unparked
}

// WasEvicted reports whether the workload has lost its room to another, and not had it back.
func (s State) WasEvicted() bool { return s.Cause == Evicted && s.Phase != Draining }

// HoldsRequests reports whether the workload's pods must get no new request.
func (s State) HoldsRequests() bool {
	givenUp := s.Phase == Stopping && s.Cause == NotReady
	return s.Phase == Draining || s.WasEvicted() || givenUp || s.OutOfService()
}

// BacksOff reports whether the workload may not have room yet, for having failed.
func (s State) BacksOff(now time.Time) bool { return now.Before(s.RetryAt) }
