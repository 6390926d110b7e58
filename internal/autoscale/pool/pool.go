// Package pool decides which models get the GPUs. It is pure: the last state,
// what the models want and the time go in, and the next state comes out.
package pool

import (
	"maps"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

// A Member is a model, with the roles that follow it. They get room together
// or not at all.
type Member struct {
	ID    string
	Parts []Part
	// Steps are the sizes that the member can have, from its first replica to
	// all that it wants. Each lists the replicas of every part. A member's
	// level is how many steps it has climbed.
	Steps [][]int
	// Need is the level that its load calls for. Any above are its wake size.
	Need int
	// Pinned is the level below which KEDA will not take it.
	Pinned int

	Priority    int
	MinStay     time.Duration // If negative, it follows the time that the member takes to get back.
	MaxWait     time.Duration
	WakeTimeout time.Duration
	// Local is set if Rouse runs the replicas itself. It then starts none late, as
	// KEDA may, and gives up on one that does not load.
	Local bool
	// Paused is set if KEDA will leave its replicas as they are.
	Paused bool
	// Parkable is set if it would rather keep a parked replica than none. It then has one part.
	Parkable   bool
	ParkedGPUs model.GPUs
	Server     ServerState

	// Likelihood ranks members by how soon they will probably be asked for.
	Likelihood float64
	Active     bool // It was used within its idle timeout.
	Busy       bool // It has requests open.
	Waiting    bool // It wants a first replica.
	Held       bool // Clients are waiting for it.
	Ready      bool // Its pods take requests.
	// Drained means that every activator holds its new requests, and that its
	// open ones have ended.
	Drained bool
}

// A Part is one workload of a member.
type Part struct {
	Name string
	Pool string // Empty if it is in none.
	GPUs model.GPUs
	// Running pods exist or are about to. Terminating ones still hold their GPUs.
	Running, Terminating int
	// Surge is how many of the running pods a rollout has added.
	Surge int
	// Devices has those of each running replica, in a pool that has devices. The
	// last replica is the first to go. LeavingDevices has those of the ones that are going.
	Devices, LeavingDevices [][]string
	// CrowdedOut is set while processes have the room that it needs next. They may be of no member.
	CrowdedOut bool
}

// State is all that one decision passes to the next, by member. It is stored
// as JSON, so that another scaler can take over.
type State map[string]Allocation

// An Allocation is one member's replicas, and its position in the queue.
type Allocation struct {
	// Replicas is those that have room, by part. KEDA is told that, or of a parked replica.
	Replicas map[string]int `json:"replicas,omitempty"`
	// Promised is what KEDA was told until lately, and may yet act on.
	Promised      map[string]int `json:"promised,omitempty"`
	PromisedUntil time.Time      `json:"promisedUntil,omitzero"`

	// Position is its place among those that wait for a first replica; 1 is next.
	Position     int       `json:"turn,omitempty"`
	WaitingSince time.Time `json:"waitingSince,omitzero"`
	// Denied means that it wants room which is not on its way.
	Denied bool `json:"denied,omitempty"`

	LoadingSince time.Time     `json:"loadingSince,omitzero"`
	ReadySince   time.Time     `json:"readySince,omitzero"`
	LoadTime     time.Duration `json:"loadTime,omitempty"`
	Failures     int           `json:"failures,omitempty"`
	RetryAt      time.Time     `json:"retryAt,omitzero"`

	// While it is draining, and once it is evicted, its new requests are held.
	Draining bool `json:"draining,omitempty"`
	Evicted  bool `json:"evicted,omitempty"`
	// OverSince is when it began to have more pods than Replicas.
	OverSince time.Time `json:"overSince,omitzero"`

	Park       ParkState     `json:"park,omitempty"`
	UnparkTime time.Duration `json:"unparkTime,omitempty"`
}

// HoldsRequests reports whether the member's new requests must be held.
func (s Allocation) HoldsRequests() bool { return s.Draining || s.Evicted || s.Park.OutOfService() }

// Empty reports whether the member neither has room nor stands in line for it.
func (s Allocation) Empty() bool {
	return s.Replicas == nil && s.Promised == nil && s.Position == 0 && !s.Denied && !s.HoldsRequests() && s.OverSince.IsZero()
}

// Equal reports whether two allocations would be stored the same.
func (s Allocation) Equal(o Allocation) bool {
	return maps.Equal(s.Replicas, o.Replicas) && maps.Equal(s.Promised, o.Promised) && s.PromisedUntil.Equal(o.PromisedUntil) &&
		s.Position == o.Position && s.WaitingSince.Equal(o.WaitingSince) && s.Denied == o.Denied &&
		s.LoadingSince.Equal(o.LoadingSince) && s.ReadySince.Equal(o.ReadySince) && s.LoadTime == o.LoadTime &&
		s.Failures == o.Failures && s.RetryAt.Equal(o.RetryAt) &&
		s.Draining == o.Draining && s.Evicted == o.Evicted && s.OverSince.Equal(o.OverSince) &&
		s.Park == o.Park && s.UnparkTime == o.UnparkTime
}

const (
	defaultMinStay = 30 * time.Second
	// promiseLasts covers the time from an answer to KEDA until the pods that it
	// led to can be seen.
	promiseLasts = 2 * time.Second
	// surplusTimeout is how long surplus pods are waited for, before their room is
	// sought elsewhere. It outlasts KEDA's default cooldown and a long grace period.
	surplusTimeout = 15 * time.Minute

	firstRetry = 30 * time.Second
	lastRetry  = 30 * time.Minute
)

// Allocate returns the next state. The replicas in it never add up to more than
// a pool, and grow only into room that no pod holds.
func Allocate(pools model.Pools, members []Member, last State, now time.Time) State {
	next := make(State, len(last))
	store := func(id string, allocation Allocation) {
		// A model that sleeps and has no history takes no space in the store.
		if !allocation.Empty() || allocation.LoadTime+allocation.UnparkTime > 0 || allocation.Failures > 0 {
			next[id] = allocation
		}
	}
	p := newPlan(pools, now)
	for i := range members {
		// Most members of a large pool sleep, and have no part in the decision.
		if m, allocation := &members[i], last[members[i].ID]; allocation.Empty() && !m.Waiting && m.Pinned == 0 && !m.hasPods() {
			store(m.ID, allocation)
		} else {
			p.candidates = append(p.candidates, &candidate{Member: m, Allocation: allocation})
		}
	}
	p.keep()
	p.admit()
	p.surge()
	p.grow()
	p.limitParked()
	for _, u := range p.candidates {
		store(u.ID, u.finish(now))
	}
	return next
}

// A candidate is a member during one decision.
type candidate struct {
	*Member
	Allocation
	level   int   // What it is granted.
	planned int   // What it will have once the room has changed hands.
	taken   []int // The replicas, by part, whose room is its own.
	parks   bool  // It is to have a parked replica if it has no level.
	asleep  bool  // One of its pods takes only its remainder now.
	lingers bool  // It has a parked replica that KEDA will not stop.
}

// takes returns the GPUs that part i is to have at a level.
func (u *candidate) takes(level, i int) model.GPUs {
	if level == 0 && u.parks {
		return u.ParkedGPUs
	}
	return model.GPUs(u.replicas(level, i)) * u.Parts[i].GPUs
}

// replicas returns the size of part i at a level.
func (m *Member) replicas(level, i int) int {
	if level == 0 {
		return 0
	}
	return m.Steps[level-1][i]
}

// levelOf returns the highest level that has at most size(part) of each part.
func (m *Member) levelOf(size func(Part) int) int {
	above := slices.IndexFunc(m.Steps, func(step []int) bool {
		for i, part := range m.Parts {
			if step[i] > size(part) {
				return true
			}
		}
		return false
	})
	if above < 0 {
		return len(m.Steps)
	}
	return above
}

func (m *Member) hasPods() bool {
	return slices.ContainsFunc(m.Parts, func(p Part) bool { return p.Running+p.Terminating > 0 })
}

// review brings an allocation up to date with its member, and returns the level that
// it has a right to keep.
func (u *candidate) review(now time.Time) int {
	u.Position, u.Denied = 0, false
	if !now.Before(u.PromisedUntil) {
		u.Promised, u.PromisedUntil = nil, time.Time{}
	}
	if u.reviewParking(now); len(u.Steps) == 0 {
		return 0
	}
	if u.Replicas == nil {
		if u.Evicted || u.Park != "" || now.Before(u.RetryAt) || u.Parts[0].Running == 0 {
			return 0
		}
		// Found running: Rouse has just started, or the model has just joined.
		return max(u.levelOf(func(p Part) int { return p.Running }), 1)
	}

	switch {
	case u.Ready && u.Park != Unparking:
		if u.ReadySince.IsZero() {
			u.becameReady(now)
		}
		u.LoadingSince, u.Park = time.Time{}, ""
	case u.LoadingSince.IsZero():
		u.LoadingSince = now
	case now.Sub(u.LoadingSince) >= u.WakeTimeout && u.Pinned == 0 && !u.Local:
		u.backOff(now)
		return 0
	}
	return max(u.levelOf(func(p Part) int { return u.Replicas[p.Name] }), 1)
}

func (u *candidate) becameReady(now time.Time) {
	u.ReadySince, u.Failures, u.RetryAt = now, 0, time.Time{}
	switch took := now.Sub(u.LoadingSince); {
	case u.LoadingSince.IsZero():
	case u.Park == Unparked:
		u.UnparkTime = took
	default:
		u.LoadTime = took
	}
}

func (u *candidate) backOff(now time.Time) {
	u.RetryAt = now.Add(min(firstRetry<<min(u.Failures, 10), lastRetry))
	u.Failures++
}

// stuck reports whether the member has had surplus pods for so long that their room is counted as lost.
func (u *candidate) stuck(now time.Time) bool {
	return !u.OverSince.IsZero() && now.Sub(u.OverSince) >= surplusTimeout
}

// stayedLongEnough reports whether the member has had its minimum stay.
func (u *candidate) stayedLongEnough(now time.Time) bool {
	stay := u.MinStay
	if stay < 0 && u.parks {
		stay = max(parkedMinStay, u.UnparkTime)
	} else if stay < 0 {
		stay = max(defaultMinStay, u.LoadTime)
	}
	return !u.ReadySince.IsZero() && now.Sub(u.ReadySince) >= stay
}

// finish turns the plan for a member into its next allocation.
func (u *candidate) finish(now time.Time) Allocation {
	// An eviction takes two steps, so that no request is on its way to the pods
	// when KEDA stops them.
	switch losing := u.level > 0 && u.planned == 0; {
	case losing && u.Draining && u.Drained:
		u.level, u.Draining, u.Evicted = 0, false, true
	case losing:
		u.level, u.Draining = 1, true
	default:
		u.level, u.Draining = min(u.level, u.planned), false
	}
	u.Park = u.nextParkState()
	if u.level > 0 || !u.Waiting && !u.hasPods() {
		u.Evicted = false
	}
	if u.level > 0 || u.Position == 0 {
		u.Position, u.WaitingSince = 0, time.Time{}
	}
	if u.level == 0 {
		u.LoadingSince, u.ReadySince = time.Time{}, time.Time{}
	} else if u.Replicas == nil && (!u.Ready || u.Park == Unparking) {
		u.LoadingSince = now
	}

	allocation, over := u.Allocation, false
	allocation.Replicas = nil
	if u.level > 0 {
		allocation.Replicas = map[string]int{}
	}
	for i, part := range u.Parts {
		n := u.replicas(u.level, i)
		if u.level > 0 {
			allocation.Replicas[part.Name] = n
		}
		if u.Park.KeepsReplica() {
			n = 1
		}
		if u.Replicas[part.Name] > max(n, part.Running) && !u.Local {
			allocation.Promised, allocation.PromisedUntil = u.promises(), now.Add(promiseLasts)
		}
		over = over || part.Running+part.Terminating > n
	}
	if !over {
		allocation.OverSince = time.Time{}
	} else if allocation.OverSince.IsZero() {
		allocation.OverSince = now
	}
	return allocation
}

func (u *candidate) promises() map[string]int {
	promised := map[string]int{}
	for _, part := range u.Parts {
		promised[part.Name] = max(u.Replicas[part.Name], u.Promised[part.Name])
	}
	return promised
}
