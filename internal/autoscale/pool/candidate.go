package pool

import (
	"cmp"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/autoscale/lifecycle"
	"github.com/rouse-scaler/rouse/internal/model"
)

// leastStay is the default minStay of a member that is quick to get back.
const leastStay = 5 * time.Second

// A candidate is a member during one decision.
type candidate struct {
	Member
	seat Seat

	right   int   // The level that it may keep, if that fits.
	level   int   // What it is granted.
	planned int   // What it will have once the room has changed hands.
	taken   []int // The replicas, by part, whose room is its own.
	parks   bool  // It is to have a parked replica if it has no level.
	cramped bool  // It may have no replica that it does not have already.
	lingers bool  // It has a parked replica that KEDA will not stop.
}

func newCandidate(m Member, now time.Time) *candidate {
	u := &candidate{Member: m, seat: Seat{WaitingSince: m.Last.WaitingSince, OverSince: m.Last.OverSince}}
	if now.Before(m.Last.PromisedUntil) {
		u.seat.Promised = m.Last.Promised
		u.seat.PromisedUntil = m.Last.PromisedUntil
	}
	dropped := m.Asleep && !m.KeepsParked
	u.lingers = m.KeepsParked && m.Paused || dropped && u.stuck(now)
	if !u.holdsRoom() {
		return u
	}

	size := func(part Part) int { return m.Last.Replicas[part.Name] }
	if m.Last.Replicas == nil {
		size = func(part Part) int { return part.Running }
	}
	switch {
	case len(m.Steps) == 0: // It wants nothing, and keeps what it has until it has drained.
		u.Steps = [][]int{sizesOf(m.Parts, size)}
	case !m.Failing:
		u.right = max(u.levelOf(size), 1)
	}
	return u
}

func sizesOf(parts []Part, size func(Part) int) []int {
	sizes := make([]int, len(parts))
	for i, part := range parts {
		sizes[i] = size(part)
	}
	return sizes
}

func (u *candidate) holdsRoom() bool { return u.HasRoom || u.Found }

// has returns the replicas of a part that run, or have been granted.
func (u *candidate) has(part Part) int { return max(part.Running, u.Last.Replicas[part.Name]) }

// takes returns the GPUs that part i is to have at a level.
func (u *candidate) takes(level, i int) model.GPUs {
	if level == 0 && u.parks {
		return u.ParkedGPUs
	}
	return model.GPUs(u.replicas(level, i)) * u.Parts[i].GPUs
}

// replicas returns the size of part i at a level.
func (u *candidate) replicas(level, i int) int {
	if level == 0 {
		return 0
	}
	return u.Steps[level-1][i]
}

// levelOf returns the highest level that has at most size(part) of each part.
func (u *candidate) levelOf(size func(Part) int) int {
	for level, step := range u.Steps {
		for i, part := range u.Parts {
			if step[i] > size(part) {
				return level
			}
		}
	}
	return len(u.Steps)
}

func (u *candidate) outranks(other *candidate) bool {
	return u.Priority > other.Priority && other.Pinned == 0
}

// stuck reports whether the member has had surplus pods for so long that their room is counted as lost.
func (u *candidate) stuck(now time.Time) bool {
	return !u.seat.OverSince.IsZero() && now.Sub(u.seat.OverSince) >= lifecycle.StopTimeout
}

func (u *candidate) rollsOut() bool {
	return slices.ContainsFunc(u.Parts, func(part Part) bool { return part.Surge > 0 })
}

// usualLoad returns how long a load is known to take, or zero.
func (u *candidate) usualLoad() time.Duration { return cmp.Or(u.LoadTime, u.UsualLoad) }

// stayedLongEnough reports whether the member has had its minimum stay.
func (u *candidate) stayedLongEnough(now time.Time) bool {
	stay := u.MinStay
	switch {
	case u.OnlyBatch, u.ForBatch && u.ReadySince.IsZero(): // Batch work earns it none.
		return true
	case stay >= 0:
	case u.parks:
		stay = max(leastStay, u.UnparkTime)
	default:
		stay = max(leastStay, u.usualLoad())
	}
	return !u.ReadySince.IsZero() && now.Sub(u.ReadySince) >= stay
}

// loadsInVain reports whether no one waits for the member's load, and nothing says that it will end soon.
func (u *candidate) loadsInVain(now time.Time) bool {
	unwanted := !u.Awaited() && !u.Busy
	return unwanted && !u.LoadingSince.IsZero() && now.Sub(u.LoadingSince) >= u.usualLoad()
}

// finish turns the plan for a member into its allocation.
func (u *candidate) finish(now time.Time) Allocation {
	yields := u.level > 0 && u.planned == 0
	if yields {
		u.level = 1 // No request may be on its way to the pods when KEDA stops them.
	} else {
		u.level = min(u.level, u.planned)
	}

	if u.seat.Position == 0 {
		u.seat.WaitingSince = time.Time{}
	}
	if u.level > 0 {
		u.seat.Replicas = u.granted()
	}
	u.notePromises(now)
	u.noteSurplus(now)

	return Allocation{u.seat, lifecycle.Grant{
		Room:   u.level > 0,
		Yield:  yields,
		Park:   u.parks || u.planned > 0,
		Queued: u.seat.Position > 0,
	}}
}

func (u *candidate) granted() map[string]int {
	granted := map[string]int{}
	for i, part := range u.Parts {
		granted[part.Name] = u.replicas(u.level, i)
		if u.cramped {
			granted[part.Name] = min(granted[part.Name], u.has(part))
		}
	}
	return granted
}

// told returns the replicas that KEDA is to be told of a part.
func (u *candidate) told(part Part) int {
	if u.level == 0 && u.KeepsParked {
		return 1
	}
	return u.seat.Replicas[part.Name]
}

// notePromises remembers the replicas that KEDA has been told of, and that have yet to be seen.
func (u *candidate) notePromises(now time.Time) {
	unseen := func(part Part) bool { return u.Last.Replicas[part.Name] > max(u.told(part), part.Running) }
	if u.Local || !slices.ContainsFunc(u.Parts, unseen) {
		return
	}
	promised := map[string]int{}
	for _, part := range u.Parts {
		promised[part.Name] = max(u.Last.Replicas[part.Name], u.seat.Promised[part.Name])
	}
	u.seat.Promised = promised
	u.seat.PromisedUntil = now.Add(promiseLasts)
}

func (u *candidate) noteSurplus(now time.Time) {
	over := slices.ContainsFunc(u.Parts, func(part Part) bool { return part.pods() > u.told(part) })
	switch {
	case !over, u.Undecided, u.Finishing:
		u.seat.OverSince = time.Time{}
	case u.seat.OverSince.IsZero():
		u.seat.OverSince = now
	}
}
