package pool

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

// A plan is one decision in the making. It keeps two accounts of each pool:
// what will be spare once the pods match the plan, and what is free right now.
// The first says whom to evict, and the second when to grant.
type plan struct {
	now        time.Time
	candidates []*candidate
	spare      map[string]model.GPUs
	free       map[string]model.GPUs
	pools      map[string]model.Pool
	// blocked pools are kept for a member that waits, so that smaller or later
	// ones cannot starve it.
	blocked map[string]bool
}

func newPlan(pools model.Pools, members []Member, now time.Time) *plan {
	p := &plan{
		now:     now,
		spare:   map[string]model.GPUs{},
		pools:   map[string]model.Pool{},
		blocked: map[string]bool{},
	}
	for _, pool := range pools {
		p.spare[pool.Name] = pool.GPUs
		p.pools[pool.Name] = pool
	}
	p.free = maps.Clone(p.spare)
	p.candidates = make([]*candidate, len(members))
	for i, m := range members {
		p.candidates[i] = newCandidate(m, now)
	}
	return p
}

// order sorts some of the candidates. Ties go by ID, so that a decision depends on
// nothing but its inputs.
func (p *plan) order(include func(*candidate) bool, compare func(a, b *candidate) int) []*candidate {
	var some []*candidate
	for _, u := range p.candidates {
		if include(u) {
			some = append(some, u)
		}
	}
	slices.SortFunc(some, func(a, b *candidate) int { return cmp.Or(compare(a, b), cmp.Compare(a.ID, b.ID)) })
	return some
}

// byRank puts the pinned first, then the higher priority.
func byRank(a, b *candidate) int {
	return cmp.Or(model.TrueFirst(a.Pinned > 0, b.Pinned > 0), cmp.Compare(b.Priority, a.Priority))
}

// byTenure puts first those that should be the last to lose room that they have.
func byTenure(a, b *candidate) int {
	return cmp.Or(
		model.TrueFirst(!a.Draining, !b.Draining),
		model.TrueFirst(a.Last.Replicas != nil, b.Last.Replicas != nil),
		byRank(a, b),
		model.TrueFirst(a.Busy, b.Busy),
		cmp.Compare(b.Likelihood, a.Likelihood),
	)
}

// byTurn is the order of the line: by rank, then first come, first served.
func byTurn(a, b *candidate) int {
	return cmp.Or(
		model.TrueFirst(!a.modest(), !b.modest()),
		byRank(a, b),
		a.seat.WaitingSince.Compare(b.seat.WaitingSince),
		cmp.Compare(b.Share, a.Share),
	)
}

// byClaim puts first those that should get the next further replica.
func byClaim(a, b *candidate) int {
	return cmp.Or(
		model.TrueFirst(a.planned < a.Pinned, b.planned < b.Pinned),
		model.TrueFirst(a.planned < a.Need, b.planned < b.Need),
		cmp.Compare(b.Priority, a.Priority),
		cmp.Compare(a.planned, b.planned),
	)
}

// move changes the level that is planned for u.
func (p *plan) move(u *candidate, level int) {
	for i, part := range u.Parts {
		p.spare[part.Pool] -= u.takes(level, i) - u.takes(u.planned, i)
	}
	u.planned = level
}

// short reports whether one of u's pools is planned beyond its size.
func (p *plan) short(u *candidate) bool {
	return slices.ContainsFunc(u.Parts, func(part Part) bool { return p.over(part.Pool) })
}

// keep lets each member keep what it has and still wants. All of it fits,
// unless a pool has shrunk or its members were found running.
func (p *plan) keep() {
	holders := p.order(func(u *candidate) bool { return u.right > 0 }, byTenure)
	for level := 1; len(holders) > 0; level++ {
		holders = slices.DeleteFunc(holders, func(u *candidate) bool {
			p.move(u, level)
			if p.short(u) {
				p.move(u, level-1)
			}
			return u.planned < level || level == u.right
		})
	}
	p.keepParked()

	for _, u := range p.candidates {
		u.level = u.planned
		if u.holdsRoom() {
			u.level = max(u.level, 1) // If it must go, then not before it has drained.
		}
		p.countPods(u)
	}
	for _, u := range p.candidates {
		u.cramped = u.level > 0 && p.lacksRoomForFirstStep(u)
	}
}

// lacksRoomForFirstStep reports whether a member that keeps its room has only part of a first
// step, as when its role has been stopped, and the rest is not free yet.
func (p *plan) lacksRoomForFirstStep(u *candidate) bool {
	for i, part := range u.Parts {
		if part.Pool != "" && u.replicas(1, i) > u.has(part) && p.free[part.Pool] < 0 {
			return true
		}
	}
	return false
}

// countPods takes from the free room all that u has, or that KEDA may yet give it.
func (p *plan) countPods(u *candidate) {
	u.taken = make([]int, len(u.Parts))
	for i, part := range u.Parts {
		granted := u.replicas(u.level, i)
		u.taken[i] = max(granted, u.has(part), u.seat.Promised[part.Name])
		p.free[part.Pool] -= model.GPUs(u.taken[i]+part.Terminating) * part.GPUs
		switch {
		case u.Asleep:
			p.free[part.Pool] += part.GPUs - u.ParkedGPUs
		case u.stuck(p.now) && u.planned >= u.Pinned:
			surplus := max(part.pods()-granted, 0)
			p.spare[part.Pool] -= model.GPUs(surplus) * part.GPUs
		}
	}
}

// admit finds room for first replicas.
func (p *plan) admit() {
	waits := func(u *candidate) bool {
		wants := len(u.Steps) > 0 && (u.Waiting || u.Pinned > 0)
		return u.level == 0 && wants && u.MayQueue
	}
	for _, u := range p.candidates {
		switch {
		case u.ForBatch && !u.Awaited(): // Its wait earns the next interactive request no place.
			u.seat.WaitingSince = time.Time{}
		case waits(u) && u.seat.WaitingSince.IsZero():
			u.seat.WaitingSince = p.now
		}
	}
	lengths := map[string]int{}
	for _, u := range p.order(waits, byTurn) {
		if !p.raise(u) && u.insists() && p.couldFit(u) {
			p.block(u)
		}
		if u.level == 0 {
			lengths[u.firstPool()]++
			u.seat.Position = lengths[u.firstPool()]
		}
	}
}

func (p *plan) block(u *candidate) {
	for _, part := range u.Parts {
		p.blocked[part.Pool] = part.Pool != ""
	}
}

// surge makes room for the pods that rollouts add, out of what no one is using.
func (p *plan) surge() {
	rolling := func(u *candidate) bool { return u.planned > 0 && !u.stuck(p.now) && u.rollsOut() }
	for _, u := range p.order(rolling, byRank) {
		reserve := func(sign model.GPUs) {
			for _, part := range u.Parts {
				p.spare[part.Pool] -= sign * model.GPUs(part.Surge) * part.GPUs
			}
		}
		reserve(1)
		if !p.evict(u, p.unused(u, true), false) {
			reserve(-1)
		}
	}
}

// grow hands out further replicas one at a time, so that equals share.
func (p *plan) grow() {
	growing := func(u *candidate) bool {
		stays := u.level > 0 && u.planned >= u.level
		wantsMore := u.planned < len(u.Steps) && (u.Active || u.planned < u.Pinned)
		return stays && wantsMore && !u.seat.Denied
	}
	for {
		next := p.order(growing, byClaim)
		if len(next) == 0 {
			return
		}
		p.raise(next[0])
	}
}

// raise plans one more step for u if room can be made, and grants it if that
// room is already free.
func (p *plan) raise(u *candidate) bool {
	level := u.planned + 1
	blocked := slices.ContainsFunc(u.Parts, func(part Part) bool { return p.blocked[part.Pool] })
	if blocked || !p.makeRoom(u, level) {
		u.seat.Denied = true
		return false
	}
	mayClimb := u.level == level-1 && (level > 1 || p.reclaim(u))
	isFree := p.take(u, level)
	// Its own pods may fill the step, while others' grants are yet to be withdrawn.
	if mayClimb && isFree && !p.overdrawn(u, level) {
		u.level = level
	}
	return true
}

// take sets aside the room for a level, and reports whether it was free.
func (p *plan) take(u *candidate, level int) bool {
	wasFree := true
	for i, part := range u.Parts {
		more := u.replicas(level, i) - u.taken[i]
		if more > 0 && part.Pool != "" {
			u.taken[i] += more
			p.free[part.Pool] -= model.GPUs(more) * part.GPUs
			wasFree = wasFree && p.free[part.Pool] >= 0
		}
	}
	return wasFree
}

// overdrawn reports whether the grants would exceed a pool with u at level.
func (p *plan) overdrawn(u *candidate, level int) bool {
	left := maps.Clone(p.spare)
	for _, v := range p.candidates {
		granted := v.level
		if v == u {
			granted = level
		}
		for i, part := range v.Parts {
			left[part.Pool] -= v.takes(granted, i) - v.takes(v.planned, i)
		}
	}
	return !u.fitsIn(left)
}

// couldFit reports whether time alone will make room for u's first replica.
func (p *plan) couldFit(u *candidate) bool {
	room := maps.Clone(p.spare)
	for _, v := range p.candidates {
		floor := min(v.Pinned, v.planned)
		switch {
		case v == u:
			floor = 1
		case v.outranks(u) && v.Active:
			floor = max(floor, min(v.planned, 1))
		}
		if v.lingers && floor == 0 {
			room[v.Parts[0].Pool] -= v.ParkedGPUs
		}
		for i, part := range v.Parts {
			room[part.Pool] += v.takes(v.planned, i) - model.GPUs(v.replicas(floor, i))*part.GPUs
		}
	}
	return u.fitsIn(room)
}

// fitsIn reports whether an account that includes u is not overdrawn in any of its pools.
func (u *candidate) fitsIn(room map[string]model.GPUs) bool {
	return !slices.ContainsFunc(u.Parts, func(part Part) bool { return part.Pool != "" && room[part.Pool] < 0 })
}
