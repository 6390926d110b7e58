// Package pool decides which models get the GPUs. It only grants: what a model then
// does is up to its lifecycle. It is pure, and reads no clock.
package pool

import (
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/autoscale/lifecycle"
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

	Priority int
	MinStay  time.Duration // If negative, it follows the time that the member takes to get back.
	MaxWait  time.Duration
	// UsualLoad is how long its pods are known to take to load, for when it has not timed that itself.
	UsualLoad time.Duration
	// Local is set if Rouse runs the replicas itself. It then starts none late, as KEDA may.
	Local bool
	// Paused is set if KEDA will leave its replicas as they are.
	Paused bool
	// Finishing is set while its surplus pods wait only for requests, which drainTimeout can end.
	Finishing bool
	// ParkedGPUs is what a parked replica takes. A member that can have one has one part.
	ParkedGPUs model.GPUs

	// Likelihood ranks members by how soon they will probably be asked for.
	Likelihood float64
	Active     bool // It was used within its idle timeout.
	Busy       bool // It has requests open.
	Waiting    bool // It wants a first replica, though the client that asked may have left.
	Held       bool // Clients are waiting for it.
	Kept       bool // "rouse wake" wants it up.
	// ForBatch is set while it has batch work and no other. That is none of the above, but for Waiting.
	ForBatch bool
	// OnlyBatch is set from when it has had no other work for its idle timeout, until it has.
	OnlyBatch bool

	// Model is set for members that split one model's requests, and Share is then this one's part.
	Model string
	Share float64

	lifecycle.Standing
	// Last is its seat in the decision that is in force.
	Last Seat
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

func (p Part) pods() int { return p.Running + p.Terminating }

// A Seat is one member's replicas, and its place in line.
type Seat struct {
	// Replicas is those that have room, by part. It is nil if none has.
	Replicas map[string]int
	// Promised is what KEDA was told until lately, and may yet act on.
	Promised      map[string]int
	PromisedUntil time.Time

	// Position is its place among those that wait for a first replica; 1 is next.
	Position     int
	WaitingSince time.Time
	// Denied means that it wants room which is not on its way.
	Denied bool

	// OverSince is when it began to have more pods than it has room for.
	OverSince time.Time
}

// Empty reports whether the member neither has room nor stands in line for it.
func (s Seat) Empty() bool {
	return s.Replicas == nil && s.Promised == nil && s.Position == 0 && !s.Denied && s.OverSince.IsZero()
}

// An Allocation is what one member gets.
type Allocation struct {
	Seat
	lifecycle.Grant
}

// promiseLasts covers the time from an answer to KEDA until the pods that it led to can be seen.
const promiseLasts = 2 * time.Second

// Allocate returns an allocation for each member. It grants only room that no pod holds.
func Allocate(pools model.Pools, members []Member, now time.Time) []Allocation {
	p := newPlan(pools, members, now)
	p.keep()
	p.admit()
	p.surge()
	p.grow()
	p.limitParked()

	allocations := make([]Allocation, len(members))
	for i, u := range p.candidates {
		allocations[i] = u.finish(now)
	}
	return allocations
}

func (m *Member) inPool(pool string) bool {
	return pool != "" && slices.ContainsFunc(m.Parts, func(part Part) bool { return part.Pool == pool })
}

// firstPool returns the one in whose line the member stands.
func (m *Member) firstPool() string {
	i := slices.IndexFunc(m.Parts, func(part Part) bool { return part.Pool != "" })
	return m.Parts[i].Pool
}

// spares reports whether another member serves the same model, and has as much right to.
func (m *Member) spares(other *Member) bool {
	return m.Model != "" && m.Model == other.Model && m.Share <= other.Share
}

// insists reports whether the member's wait is a reason to interrupt another's work.
func (m *Member) insists() bool { return m.Held || m.Pinned > 0 }

// Awaited reports whether anyone would miss the member's wake.
func (m *Member) Awaited() bool { return m.insists() || m.Kept }

// modest reports whether the member takes only room that is free. It does for batch
// work, and if it has lost its room and no one waits for it to come back.
func (m *Member) modest() bool { return (m.ForBatch || m.Evicted) && !m.Awaited() }
