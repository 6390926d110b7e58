// Package decision joins the pools' grants to their members' phases, and gives the result
// the form in which it is stored. It is pure.
package decision

import (
	"time"

	"github.com/rouse-scaler/rouse/internal/autoscale/lifecycle"
	"github.com/rouse-scaler/rouse/internal/autoscale/pool"
	"github.com/rouse-scaler/rouse/internal/model"
)

// An Entry is one member's part in a decision.
type Entry struct {
	lifecycle.State
	pool.Seat
}

// Entries are by member.
type Entries map[string]Entry

// Dormant reports whether the member has nothing but its history.
func (e Entry) Dormant() bool { return e.Phase == lifecycle.Zero && e.Empty() }

func (e Entry) hasHistory() bool { return e.LoadTime+e.UnparkTime > 0 || e.Failures > 0 }

// A Member is one of a pool, and what can be seen of it. Its Standing and Last are ignored.
type Member struct {
	pool.Member
	Observed lifecycle.Observed
}

// maxRounds is more than the longest chain of steps that one moment can set off.
const maxRounds = 16

// Next returns the decision that follows last. One member's step can change what another is
// granted, as when a server has fallen asleep. So it goes on until no phase changes, and a
// swap takes one write of the store for each thing that happens, and not for each step.
func Next(pools model.Pools, members []Member, last Entries, now time.Time) Entries {
	states := make([]lifecycle.State, len(members))
	competing := make([]pool.Member, len(members))
	for i, m := range members {
		states[i] = last[m.ID].State
		competing[i] = m.Member
		competing[i].Last = last[m.ID].Seat
	}

	var allocations []pool.Allocation
	// A member that gives its room up does not get it back within one decision, or that might never end.
	gaveUp := make([]bool, len(members))
	changed := true
	for round := 0; changed && round < maxRounds; round++ {
		for i, m := range members {
			competing[i].Standing = states[i].Standing(m.Observed, now)
			competing[i].MayStart = competing[i].MayStart && !gaveUp[i]
		}
		allocations = pool.Allocate(pools, competing, now)
		changed = false
		for i, m := range members {
			before := states[i]
			states[i] = lifecycle.Step(before, m.Observed, allocations[i].Grant, now)
			changed = changed || states[i] != before
			gaveUp[i] = gaveUp[i] || before.HasRoom() && !states[i].HasRoom()
		}
	}

	next := make(Entries, len(last))
	for i, m := range members {
		if e := (Entry{states[i], allocations[i].Seat}); !e.Dormant() || e.hasHistory() {
			next[m.ID] = e
		}
	}
	return next
}
