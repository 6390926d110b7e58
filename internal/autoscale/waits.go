package autoscale

import (
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/autoscale/decision"
	"github.com/rouse-scaler/rouse/internal/catalog"
)

// waits are those for room that is on its way, by pool.
type waits struct {
	// patience has the least maxWait of the models whose clients wait for a first replica.
	patience map[string]time.Duration
	// wanted has the pools where any interactive work waits, for a further replica too.
	wanted map[string]bool
}

func waitsOf(members []decision.Member, entries decision.Entries) waits {
	all := waits{map[string]time.Duration{}, map[string]bool{}}
	for _, m := range members {
		e := entries[m.ID]
		forFirst := e.Position > 0 && !e.Denied && m.Awaited()
		if !forFirst && !awaitsFurtherReplica(m, e) {
			continue
		}
		for _, part := range m.Parts {
			all.wanted[part.Pool] = true
			if least, ok := all.patience[part.Pool]; forFirst && (!ok || m.MaxWait < least) {
				all.patience[part.Pool] = m.MaxWait
			}
		}
	}
	delete(all.patience, "")
	delete(all.wanted, "")
	return all
}

// awaitsFurtherReplica does not ask whether it is denied, as it may be for all but the next.
func awaitsFurtherReplica(m decision.Member, e decision.Entry) bool {
	if !m.Active || !e.HasRoom() || m.Need < 2 || m.Need > len(m.Steps) {
		return false
	}
	return e.Replicas[m.Parts[0].Name] < m.Steps[m.Need-1][0]
}

// patience reports whether the clients of any model wait for room that is on its way in
// one of a group's pools, and that model's maxWait.
func (p *Pools) patience(group catalog.Group) (maxWait time.Duration, awaited bool) {
	waits := p.waits.Load()
	if waits == nil {
		return 0, false
	}
	for _, w := range group {
		if maxWait, ok := waits.patience[w.Settings.Pool]; ok {
			return maxWait, true
		}
	}
	return 0, false
}

// wanted reports whether interactive work waits for room in one of a group's pools.
func (p *Pools) wanted(group catalog.Group) bool {
	waits := p.waits.Load()
	inWantedPool := func(w *catalog.Workload) bool { return waits.wanted[w.Settings.Pool] }
	return waits != nil && slices.ContainsFunc(group, inWantedPool)
}
