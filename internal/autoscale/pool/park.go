package pool

import (
	"cmp"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

// This file has parking: a member that loses its room keeps one replica, whose
// server gives up all of its GPUs but a remainder.
//
//	"" ─▶ Parking ─▶ Parked ─▶ Unparking ─▶ Unparked ─▶ ""
//	                    └────▶ Dropped ─▶ ""
//
// A fault at any stage leads to Abandoned.

// A ParkState is the stage of a member's parking. It is stored before any server is called.
type ParkState string

// The stages.
const (
	Parking   ParkState = "parking"   // Its replica is to be drained and put to sleep, and still has all its room.
	Parked    ParkState = "parked"    // Its server has said that it is asleep.
	Unparking ParkState = "unparking" // It has its room back, and its server is to be woken.
	Unparked  ParkState = "unparked"  // Its server is awake, and the activators have yet to find that.
	Dropped   ParkState = "dropped"   // Its sleeping replica is to be stopped.
	Abandoned ParkState = "abandoned" // Its replica is to be stopped, and counts in full until it has gone.
)

// KeepsReplica reports whether a member that has no room keeps one replica all the same.
func (s ParkState) KeepsReplica() bool { return s == Parking || s == Parked }

// Resting reports whether the member's server was last known to be asleep.
func (s ParkState) Resting() bool { return s == Parked || s == Dropped }

// OutOfService reports whether the member's servers must get no request.
func (s ParkState) OutOfService() bool { return s != "" && s != Unparked }

// A ServerState is what a member's servers say of themselves. While it is Parking or
// Unparking, it is Unasked until the call of that stage has ended.
type ServerState int

// The states of the servers.
const (
	Silent ServerState = iota // None answers, or the model does not park.
	Unasked
	Awake
	Asleep
	Unsupported // They lack the routes.
	Failed      // A call to park or unpark them has failed.
)

func (s ServerState) sound() bool { return s == Unasked || s == Awake || s == Asleep }

// parkedMinStay replaces defaultMinStay for a member that is quick to get back.
const parkedMinStay = 5 * time.Second

// Unknown reports whether a member's pods have no place in the last decision, and may
// be asleep or awake. No decision must be made until they have been asked.
func (m *Member) Unknown(last Allocation) bool {
	return m.Server == Unasked && last.Replicas == nil && !last.HoldsRequests()
}

// reviewParking takes in what the servers say.
func (u *candidate) reviewParking(now time.Time) {
	if len(u.Parts) == 0 {
		u.Park = ""
		return
	}
	pods := u.Parts[0]
	lost := pods.Running == 0 || !u.Server.sound()
	switch u.Park {
	case Parking, Parked:
		switch {
		case lost || u.Park == Parked && pods.Running > 1:
			u.Park = Abandoned
		case u.Server == Asleep:
			u.Park = Parked
		case u.Server == Awake: // Its container has restarted.
			u.Park = Parking
		}
	case Unparking:
		if lost {
			u.failToWake(now)
		} else if u.Server == Awake {
			u.Park = Unparked
		}
	case Dropped:
		if u.Server == Awake || pods.Running+pods.Terminating > 1 {
			u.Park = Abandoned
		}
	case Abandoned:
		// Some pods never go. They then get another chance.
		kept := (u.Pinned > 0 || u.Paused) && !u.OverSince.IsZero() && now.Sub(u.OverSince) >= firstRetry
		if u.stuck(now) && u.Parkable && !lost && pods.Running == 1 {
			u.Park = Parking
		} else if u.stuck(now) || kept {
			u.Park, u.Evicted = "", true
		}
	default:
		if u.Replicas != nil && u.Server == Failed && pods.Running == 1 {
			u.failToWake(now)
		} else if u.Replicas == nil && u.Server == Asleep && pods.Running > 0 && !u.Evicted {
			u.Park = Parking // It was found asleep, and an earlier call may yet wake it.
		}
	}
	if (u.Park == Dropped || u.Park == Abandoned) && !u.hasPods() {
		u.Park = ""
	}
	u.asleep = u.Park.Resting() && (u.Server == Asleep && pods.Running == 1 || pods.Running == 0)
	u.lingers = u.Park.KeepsReplica() && u.Paused || u.Park == Dropped && u.stuck(now)
}

// failToWake has the member start anew: at once the first time, and then with a delay.
func (u *candidate) failToWake(now time.Time) {
	if u.Failures > 0 {
		u.backOff(now)
	} else {
		u.Failures++
	}
	u.Park, u.Replicas = Abandoned, nil
	u.LoadingSince, u.ReadySince = time.Time{}, time.Time{}
}

// mayPark reports whether the member has a replica that it could keep.
func (u *candidate) mayPark(now time.Time) bool {
	switch {
	case u.lingers:
		return true
	case !u.Parkable || u.Park == Dropped || u.Park == Abandoned:
		return false
	case u.Park.KeepsReplica():
		return true
	}
	return u.Parts[0].Running > 0 && u.Server.sound() && !u.Evicted && !now.Before(u.RetryAt)
}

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
	return cmp.Or(model.TrueFirst(a.lingers, b.lingers), model.TrueFirst(a.Waiting, b.Waiting),
		cmp.Compare(b.Priority, a.Priority), cmp.Compare(b.Likelihood, a.Likelihood))
}

// keepParked finds room for remainders, out of what the members that are awake leave.
func (p *plan) keepParked() {
	for _, u := range p.order(func(u *candidate) bool { return u.mayPark(p.now) }, byWorth) {
		if p.setParks(u, true); u.planned == 0 && u.ParkedGPUs > 0 && p.short(u) {
			p.setParks(u, false)
		}
	}
}

// limitParked holds each pool to its maxParked. A member that is about to be unparked does not count.
func (p *plan) limitParked() {
	parked := map[string]int{}
	for _, u := range p.order((*candidate).plannedParked, byWorth) {
		pool := u.Parts[0].Pool
		if parked[pool]++; parked[pool] > p.pools[pool].MaxParked {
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
	pods := u.Parts[0]
	switch {
	case !u.Park.OutOfService(), u.asleep && pods.Running == 0:
		return true
	case !u.asleep:
		return false // A call is under way, or its pod must go first.
	}
	u.asleep = false
	p.free[pods.Pool] -= pods.GPUs - u.ParkedGPUs
	return p.free[pods.Pool] >= 0 && !pods.CrowdedOut && p.devicesFree(u)
}

// nextParkState returns the stage that follows from u's final level.
func (u *candidate) nextParkState() ParkState {
	switch {
	case u.level > 0 && u.Park.Resting() && u.Parts[0].Running > 0:
		return Unparking
	case u.level > 0 && u.Park.Resting():
		return ""
	case u.level > 0:
		return u.Park
	case u.Park == Parked && !u.parks && u.planned == 0:
		return Dropped
	case u.Park.KeepsReplica(), u.Park == Dropped, u.Park == Abandoned:
		return u.Park
	case u.parks:
		return Parking
	}
	return ""
}
