package lifecycle

import "time"

// Observed is what can be seen of a workload, and the settings that bound its phases.
type Observed struct {
	// Running pods exist or are about to. Terminating ones still hold their GPUs.
	Running     int
	Terminating int
	// RolePods counts the pods of the roles that share its room.
	RolePods int

	Ready    bool // Its pods take requests.
	Crashing bool // They keep failing to start.
	Drain    DrainStatus
	Servers  Servers

	// Wanted is set if it would have a replica, were room no matter. An idle model of a pool still would.
	Wanted bool
	// Parkable is set if it would rather keep a parked replica than none.
	Parkable bool
	// Fixed is set if KEDA will not take its last replica.
	Fixed bool

	// LoadTimeout bounds a load, unless it is zero. CallTimeout bounds a call to its servers.
	LoadTimeout time.Duration
	CallTimeout time.Duration
}

func (o Observed) hasPods() bool { return o.Running+o.Terminating+o.RolePods > 0 }

// A Grant is a pool's answer to a workload.
type Grant struct {
	Room   bool // It may run its first replica now.
	Yield  bool // It is to give that room up.
	Park   bool // With no room, it may keep a parked replica.
	Queued bool // It has a place in line.
}

// Servers is what is known of whether a workload's servers are parked.
type Servers struct {
	State ServerState
	// Called is set if Rouse's own call brought that about, and it was not merely found.
	Called bool
}

// A ServerState sums up a workload's servers.
type ServerState int

// The states of the servers.
const (
	Absent      ServerState = iota // None is ready, or the model does not park.
	Unasked                        // They have not answered since the pods last changed.
	Silent                         // They were asked, and none answered.
	Awake                          // They hold their GPUs.
	Asleep                         // At least one is parked.
	Unsupported                    // They lack the routes.
	Failed                         // A call to park or unpark them has failed.
)

// sound reports whether the servers can be parked and unparked, for all that is known.
func (s Servers) sound() bool { return s.State == Unasked || s.State == Awake || s.State == Asleep }

// brought reports whether a call has brought the servers to a state. A question is
// not enough, as a call of an earlier leader may still be on its way.
func (s Servers) brought(to ServerState) bool { return s.State == to && s.Called }

// lost reports whether no call can succeed any more.
func (s Servers) lost() bool { return s.State == Absent || s.State == Failed }
