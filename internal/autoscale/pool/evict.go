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
	waitedLongEnough := p.now.Sub(u.seat.WaitingSince) >= u.MaxWait
	isDue := func(v *candidate) bool {
		return v.Priority < u.Priority || v.Priority == u.Priority && waitedLongEnough
	}
	failingLoads := func(v *candidate) int {
		abandoned := v.loadsInVain(p.now) && (waitedLongEnough || isDue(v))
		return evictable(isFirst && u.Awaited() && (v.Crashing || abandoned))
	}
	secondReplicas := func(v *candidate) int {
		switch {
		case isFirst || v.Priority < u.Priority:
			return 1
		case v.Priority == u.Priority:
			return level
		}
		return never
	}
	busyModels := func(v *candidate) int {
		mayInterrupt := u.Held && isDue(v) || u.Pinned > 0
		return evictable(isFirst && mayInterrupt && v.stayedLongEnough(p.now))
	}
	return append(p.unused(u, isFirst), failingLoads, secondReplicas, busyModels)
}

// unused lists the sources that cost no request anything.
func (p *plan) unused(u *candidate, isFirst bool) []source {
	shielded := func(v *candidate) bool { return v.outranks(u) && v.Active }
	// A drain goes on for as long as it has a reason, or each round could pick anew.
	begunDrains := func(v *candidate) int {
		hasReason := !v.Busy || isFirst && u.insists()
		neverServed := v.ReadySince.IsZero() && !v.Awaited() && !v.Busy
		return evictable(v.Draining && (hasReason && !shielded(v) || neverServed))
	}
	beyondNeed := func(v *candidate) int { return max(v.Need, 1) }
	// A second replica displaces only those that are out of use.
	idleModels := func(v *candidate) int {
		idle := !v.Busy && (isFirst || !v.Active)
		return evictable(idle && v.stayedLongEnough(p.now) && !shielded(v))
	}
	return []source{begunDrains, beyondNeed, idleModels}
}

// makeRoom plans u at level, and plans others down as far as that needs. If
// there is not enough to take, it changes nothing.
func (p *plan) makeRoom(u *candidate, level int) bool {
	p.move(u, level)
	enough := !p.short(u)
	isFirst := level <= max(u.Pinned, 1)
	// A wake size is worth free room and no more.
	needed := isFirst || level <= u.Need && !p.anotherAwaitsRoom(u)
	if needed && !u.modest() {
		enough = p.evict(u, p.sources(u, level, isFirst), isFirst)
	}
	if !enough {
		p.move(u, level-1)
	}
	return enough
}

// anotherAwaitsRoom reports whether room in one of u's pools is on its way to another member. No one
// is evicted for a further replica meanwhile, or two plans could take turns, and neither be carried out.
func (p *plan) anotherAwaitsRoom(u *candidate) bool {
	return slices.ContainsFunc(p.candidates, func(v *candidate) bool {
		sharesPool := func(part Part) bool { return v.inPool(part.Pool) }
		return v != u && v.planned > v.level && slices.ContainsFunc(u.Parts, sharesPool)
	})
}

// relieves reports whether v is in one of u's pools that is planned beyond its size.
func (p *plan) relieves(u, v *candidate) bool {
	return slices.ContainsFunc(u.Parts, func(part Part) bool { return v.inPool(part.Pool) && p.over(part.Pool) })
}

// byExpendability puts first those whose eviction does the least harm.
func byExpendability(a, b *candidate) int {
	if a.Busy && b.Busy { // They take turns.
		return cmp.Or(cmp.Compare(a.Priority, b.Priority), a.ReadySince.Compare(b.ReadySince))
	}
	return cmp.Or(
		model.TrueFirst(!a.Busy, !b.Busy),
		cmp.Compare(a.Priority, b.Priority),
		cmp.Compare(a.Likelihood, b.Likelihood),
	)
}

// A cutback is one step by which a member was planned down.
type cutback struct {
	member *candidate
	from   int
}

// evict plans others down until u's pools are within their size: from the sources,
// and then by dropping parked replicas. If that is not enough, it changes nothing.
func (p *plan) evict(u *candidate, sources []source, isFirst bool) bool {
	if !p.short(u) {
		return true
	}
	cutbacks := p.cutBack(u, sources)
	dropped := p.dropParked(u, isFirst)
	enough := !p.short(u)

	// A large model that was taken last may have made the small ones needless.
	stillNeeded := func() bool { return enough && p.short(u) }
	for _, v := range slices.Backward(dropped) {
		p.setParks(v, true)
		if stillNeeded() {
			p.setParks(v, false)
		}
	}
	for _, c := range slices.Backward(cutbacks) {
		if c.member.planned != c.from-1 {
			continue
		}
		p.move(c.member, c.from)
		if stillNeeded() {
			p.move(c.member, c.from-1)
		}
	}
	return enough
}

func (p *plan) cutBack(u *candidate, sources []source) (cutbacks []cutback) {
	others := p.order(func(v *candidate) bool { return v != u && v.level > 0 }, byExpendability)
	for _, floor := range sources {
		for _, v := range others {
			kept := max(floor(v), v.Pinned)
			if u.spares(&v.Member) {
				kept = max(kept, 1)
			}
			for v.planned > kept && p.relieves(u, v) {
				cutbacks = append(cutbacks, cutback{v, v.planned})
				p.move(v, v.planned-1)
			}
		}
	}
	return cutbacks
}
