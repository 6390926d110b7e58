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

func newPlan(pools model.Pools, now time.Time) *plan {
	p := &plan{now: now, spare: map[string]model.GPUs{}, pools: map[string]model.Pool{}, blocked: map[string]bool{}}
	for _, pool := range pools {
		p.spare[pool.Name], p.pools[pool.Name] = pool.GPUs, pool
	}
	p.free = maps.Clone(p.spare)
	return p
}

// order sorts some of the units. Ties go by ID, so that a decision depends on
// nothing but its inputs.
func (p *plan) order(include func(*candidate) bool, compare func(a, b *candidate) int) []*candidate {
	units := slices.DeleteFunc(slices.Clone(p.candidates), func(u *candidate) bool { return !include(u) })
	slices.SortFunc(units, func(a, b *candidate) int { return cmp.Or(compare(a, b), cmp.Compare(a.ID, b.ID)) })
	return units
}

// byRank puts the pinned first, then the higher priority.
func byRank(a, b *candidate) int {
	return cmp.Or(model.TrueFirst(a.Pinned > 0, b.Pinned > 0), cmp.Compare(b.Priority, a.Priority))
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
	rights := make(map[*candidate]int, len(p.candidates))
	for _, u := range p.candidates {
		rights[u] = u.review(p.now)
	}
	holders := p.order(func(u *candidate) bool { return rights[u] > 0 }, func(a, b *candidate) int {
		return cmp.Or(model.TrueFirst(!a.Draining, !b.Draining), model.TrueFirst(a.Replicas != nil, b.Replicas != nil), byRank(a, b), model.TrueFirst(a.Busy, b.Busy), cmp.Compare(b.Likelihood, a.Likelihood))
	})
	for level := 1; len(holders) > 0; level++ {
		holders = slices.DeleteFunc(holders, func(u *candidate) bool {
			if p.move(u, level); p.short(u) {
				p.move(u, level-1)
			}
			if u.level = u.planned; u.level == 0 && u.Busy {
				u.level = 1 // It must go, but not before it has drained.
			}
			return u.planned < level || level == rights[u]
		})
	}
	p.keepParked()

	for _, u := range p.candidates {
		u.taken = make([]int, len(u.Parts))
		for i, part := range u.Parts {
			granted := u.replicas(u.level, i)
			u.taken[i] = max(granted, part.Running, u.Replicas[part.Name], u.Promised[part.Name])
			p.free[part.Pool] -= model.GPUs(u.taken[i]+part.Terminating) * part.GPUs
			if u.asleep {
				p.free[part.Pool] += part.GPUs - u.ParkedGPUs
			} else if u.stuck(p.now) && u.planned >= u.Pinned {
				p.spare[part.Pool] -= model.GPUs(max(part.Running+part.Terminating-granted, 0)) * part.GPUs
			}
		}
	}
}

// admit finds room for first replicas: by rank, then first come, first served.
func (p *plan) admit() {
	waits := func(u *candidate) bool {
		return u.level == 0 && len(u.Steps) > 0 && (u.Waiting || u.Pinned > 0) && !p.now.Before(u.RetryAt)
	}
	for _, u := range p.candidates {
		if waits(u) && u.WaitingSince.IsZero() {
			u.WaitingSince = p.now
		}
	}
	turns := map[string]int{}
	for _, u := range p.order(waits, func(a, b *candidate) int { return cmp.Or(byRank(a, b), a.WaitingSince.Compare(b.WaitingSince)) }) {
		if !p.raise(u) && (u.Held || u.Pinned > 0) && p.couldFit(u) {
			for _, part := range u.Parts {
				p.blocked[part.Pool] = part.Pool != ""
			}
		}
		if u.level == 0 {
			pool := u.Parts[slices.IndexFunc(u.Parts, func(part Part) bool { return part.Pool != "" })].Pool
			turns[pool]++
			u.Position = turns[pool]
		}
	}
}

// surge makes room for the pods that rollouts add, out of what no one is using.
func (p *plan) surge() {
	rolling := func(u *candidate) bool {
		return u.planned > 0 && !u.stuck(p.now) && slices.ContainsFunc(u.Parts, func(part Part) bool { return part.Surge > 0 })
	}
	for _, u := range p.order(rolling, byRank) {
		reserve := func(sign model.GPUs) {
			for _, part := range u.Parts {
				p.spare[part.Pool] -= sign * model.GPUs(part.Surge) * part.GPUs
			}
		}
		if reserve(1); !p.evict(u, p.unused(u, true), false) {
			reserve(-1)
		}
	}
}

// grow hands out further replicas one at a time, so that equals share.
func (p *plan) grow() {
	growing := func(u *candidate) bool {
		return u.level > 0 && u.planned >= u.level && u.planned < len(u.Steps) && !u.Denied && (u.Active || u.planned < u.Pinned)
	}
	for {
		next := p.order(growing, func(a, b *candidate) int {
			return cmp.Or(model.TrueFirst(a.planned < a.Pinned, b.planned < b.Pinned), model.TrueFirst(a.planned < a.Need, b.planned < b.Need),
				cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.planned, b.planned))
		})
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
	if slices.ContainsFunc(u.Parts, func(part Part) bool { return p.blocked[part.Pool] }) || !p.makeRoom(u, level) {
		u.Denied = true
		return false
	}
	fits := u.level == level-1 && (level > 1 || p.reclaim(u))
	for i, part := range u.Parts {
		if more := u.replicas(level, i) - u.taken[i]; more > 0 && part.Pool != "" {
			u.taken[i] += more
			p.free[part.Pool] -= model.GPUs(more) * part.GPUs
			fits = fits && p.free[part.Pool] >= 0
		}
	}
	// Its own pods may fill the step, while others' grants are yet to be withdrawn.
	if fits && !p.overdrawn(u, level) {
		u.level = level
	}
	return true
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
	return slices.ContainsFunc(u.Parts, func(part Part) bool { return part.Pool != "" && left[part.Pool] < 0 })
}

// couldFit reports whether time alone will make room for u's first replica.
func (p *plan) couldFit(u *candidate) bool {
	room := maps.Clone(p.spare)
	for _, v := range p.candidates {
		floor := min(v.Pinned, v.planned)
		if v.outranks(u) && v.Active {
			floor = max(floor, min(v.planned, 1))
		}
		if v == u {
			floor = 1
		} else if v.lingers && floor == 0 {
			room[v.Parts[0].Pool] -= v.ParkedGPUs
		}
		for i, part := range v.Parts {
			room[part.Pool] += v.takes(v.planned, i) - model.GPUs(v.replicas(floor, i))*part.GPUs
		}
	}
	return !slices.ContainsFunc(u.Parts, func(part Part) bool { return part.Pool != "" && room[part.Pool] < 0 })
}

func (u *candidate) outranks(other *candidate) bool {
	return u.Priority > other.Priority && other.Pinned == 0
}
