package autoscale

import (
	"maps"
	"math"
	"time"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// halfLife is how fast a model's past popularity fades.
const halfLife = 15 * time.Minute

// popularity is a count of requests that fades.
type popularity struct {
	count float64
	at    time.Time
	rate  float64 // As of at.

	onlyBatch bool
}

// noteUse reports whether the group's last use was batch work, with no other for a while.
func (p *popularity) noteUse(interactive, batch bool) (onlyBatch bool) {
	p.onlyBatch = !interactive && (batch || p.onlyBatch)
	return p.onlyBatch
}

// TrackPopularity adds a group's present demand to its popularity, and returns that. It
// must not be called while Run runs.
func (a *Autoscaler) TrackPopularity(group catalog.Group, demand model.Demand, now time.Time) float64 {
	root := group[0]
	p := a.popularity[root.Ref]
	if p == nil {
		p = &popularity{at: now}
		a.popularity[root.Ref] = p
	}
	window := root.Settings.Window
	elapsed := now.Sub(p.at)
	p.count *= math.Exp2(-float64(elapsed) / float64(halfLife))
	p.count += p.rate * min(elapsed, window).Seconds()
	p.at = now
	p.rate = float64(demand.Arrivals) / window.Seconds()
	return p.count + float64(demand.Arrivals) // The rate takes a window to add them.
}

func (a *Autoscaler) prunePopularity(t *catalog.Table) {
	maps.DeleteFunc(a.popularity, func(ref model.Ref, _ *popularity) bool {
		w := t.Workload(ref)
		return w == nil || w.Group == nil
	})
}
