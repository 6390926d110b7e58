package pool

import (
	"cmp"
	"math"
	"slices"

	"github.com/rouse-scaler/rouse/internal/model"
)

// never is the floor of a member that must not be touched.
const never = math.MaxInt

// A source is one kind of room to take. It returns the level to which v may be
// taken down.
type source func(v *candidate) int

// evictable is the floor of a member that may lose everything, if ok.
func evictable(ok bool) int {
	if ok {
		return 0
	}
	return never
}

// sources lists where u may look for the room of a level, the least harmful first.
func (p *plan) sources(u *candidate, level int, isFirst bool) []source {
	return append(p.unused(u, isFirst),
		// Others' second replicas.
		func(v *candidate) int {
			switch {
			case isFirst || v.Priority < u.Priority:
				return 1
			case v.Priority == u.Priority:
				return level
			}
			return never
		},
		// Busy models: of a lower priority at once, and of the same after maxWait.
		func(v *candidate) int {
			due := v.Priority < u.Priority || v.Priority == u.Priority && p.now.Sub(u.WaitingSince) >= u.MaxWait
			return evictable(isFirst && (u.Held && due || u.Pinned > 0) && v.stayedLongEnough(p.now))
		},
	)
}

// unused lists the sources that cost no request anything.
func (p *plan) unused(u *candidate, isFirst bool) []source {
	shielded := func(v *candidate) bool { return v.outranks(u) && v.Active }
	return []source{
		// A drain that has begun goes on, or each round could pick anew.
		func(v *candidate) int { return evictable(v.Draining && !shielded(v) && (isFirst || !v.Busy)) },
		// Replicas beyond a model's need.
		func(v *candidate) int { return max(v.Need, 1) },
		// Idle models. For a second replica, only those that are out of use.
		func(v *candidate) int {
			return evictable(!v.Busy && v.stayedLongEnough(p.now) && !shielded(v) && (isFirst || !v.Active))
		},
	}
}

// makeRoom plans u at level, and plans others down as far as that needs. If
// there is not enough to take, it changes nothing.
func (p *plan) makeRoom(u *candidate, level int) bool {
	p.move(u, level)
	enough := !p.short(u)
	// A wake size is worth free room, and no more.
	if isFirst := level <= max(u.Pinned, 1); isFirst || level <= u.Need {
		enough = p.evict(u, p.sources(u, level, isFirst), isFirst)
	}
	if !enough {
		p.move(u, level-1)
	}
	return enough
}

// relieves reports whether v is in one of u's pools that is planned beyond its size.
func (p *plan) relieves(u, v *candidate) bool {
	return slices.ContainsFunc(u.Parts, func(mine Part) bool {
		return p.over(mine.Pool) && slices.ContainsFunc(v.Parts, func(its Part) bool { return its.Pool == mine.Pool })
	})
}

// evict plans others down until u's pools are within their size: from the sources,
// and then by dropping parked replicas. If that is not enough, it changes nothing.
func (p *plan) evict(u *candidate, sources []source, isFirst bool) bool {
	type step struct {
		unit *candidate
		from int
	}
	var taken []step
	if !p.short(u) {
		return true
	}
	victims := p.order(func(v *candidate) bool { return v != u && v.level > 0 }, func(a, b *candidate) int {
		if a.Busy && b.Busy { // They take turns.
			return cmp.Or(cmp.Compare(a.Priority, b.Priority), a.ReadySince.Compare(b.ReadySince))
		}
		return cmp.Or(model.TrueFirst(!a.Busy, !b.Busy), cmp.Compare(a.Priority, b.Priority), cmp.Compare(a.Likelihood, b.Likelihood))
	})
	for _, floor := range sources {
		for _, v := range victims {
			for v.planned > max(floor(v), v.Pinned) && p.relieves(u, v) {
				taken = append(taken, step{v, v.planned})
				p.move(v, v.planned-1)
			}
		}
	}
	dropped := p.dropParked(u, isFirst)

	enough := !p.short(u)
	// A large model that was taken last may have made the small ones needless.
	for _, v := range slices.Backward(dropped) {
		if p.setParks(v, true); enough && p.short(u) {
			p.setParks(v, false)
		}
	}
	for _, s := range slices.Backward(taken) {
		if s.unit.planned == s.from-1 {
			if p.move(s.unit, s.from); enough && p.short(u) {
				p.move(s.unit, s.from-1)
			}
		}
	}
	return enough
}
