package pool

import (
	"cmp"
	"slices"

	"github.com/rouse-scaler/rouse/internal/model"
)

// This file finds room for parked replicas. A member that loses its room may keep
// one, which takes only a remainder of its GPUs.

// setParks plans whether u keeps a parked replica when it has no room. One that lingers always does.
func (p *plan) setParks(u *candidate, parks bool) {
	pool := u.Parts[0].Pool
	p.spare[pool] += u.takes(u.planned, 0)
	u.parks = parks || u.lingers
	p.spare[pool] -= u.takes(u.planned, 0)
}

func (u *candidate) plannedParked() bool { return u.parks && u.planned == 0 }

// byWorth puts first the members that should be the last to lose a parked replica.
func byWorth(a, b *candidate) int {
	return cmp.Or(
		model.TrueFirst(a.lingers, b.lingers),
		model.TrueFirst(a.Waiting, b.Waiting),
		cmp.Compare(b.Priority, a.Priority),
		cmp.Compare(b.Likelihood, a.Likelihood),
	)
}

// keepParked finds room for remainders, out of what the members that are awake leave.
func (p *plan) keepParked() {
	for _, u := range p.order(func(u *candidate) bool { return u.MayPark || u.lingers }, byWorth) {
		p.setParks(u, true)
		if u.planned == 0 && u.ParkedGPUs > 0 && p.short(u) {
			p.setParks(u, false)
		}
	}
}

// limitParked holds each pool to its maxParked. A member that is about to be unparked does not count.
func (p *plan) limitParked() {
	parked := map[string]int{}
	for _, u := range p.order((*candidate).plannedParked, byWorth) {
		pool := u.Parts[0].Pool
		parked[pool]++
		if parked[pool] > p.pools[pool].MaxParked {
			p.setParks(u, false)
		}
	}
}

// dropParked plans without remainders, the least used first, for as long as they are
// in the way of u. It returns those that it has dropped.
func (p *plan) dropParked(u *candidate, isFirst bool) (dropped []*candidate) {
	inTheWay := func(v *candidate) bool { return v.plannedParked() && v.ParkedGPUs > 0 && (isFirst || !v.Active) }
	for _, v := range slices.Backward(p.order(inTheWay, byWorth)) {
		if p.relieves(u, v) {
			p.setParks(v, false)
			dropped = append(dropped, v)
		}
	}
	return dropped
}

// reclaim sets aside what u's parked replica needs to wake, and reports whether
// u may be granted its first replica now.
func (p *plan) reclaim(u *candidate) bool {
	part := u.Parts[0]
	if !u.Asleep || part.Running == 0 {
		return u.MayStart
	}
	u.Asleep = false
	p.free[part.Pool] -= part.GPUs - u.ParkedGPUs
	return p.free[part.Pool] >= 0 && !part.CrowdedOut && p.devicesFree(u)
}
