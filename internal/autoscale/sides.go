package autoscale

import (
	"cmp"
	"slices"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// This file divides a model's demand between workloads that have a trafficWeight. Each is then sized by itself.

// demandOn returns the part of its model's demand that a workload must cover. ok is false if it has none to cover.
func (a *Autoscaler) demandOn(w *catalog.Workload, whole model.Demand) (part model.Demand, ok bool) {
	if !w.Model.Weighted() {
		return whole, true
	}
	share := a.shareOf(w)
	if share == 0 {
		return model.Demand{}, false
	}
	part = whole.OfSide(w.Ref.Name, share)
	if !w.Retired() && w != a.sideForBatch(w.Model) {
		part.Batch = model.BatchDemand{}
	}
	return part, true
}

// sideForBatch returns the one workload that batch work keeps awake.
func (a *Autoscaler) sideForBatch(m *catalog.Model) *catalog.Workload {
	awake := func(w *catalog.Workload) bool {
		if w.Group != nil {
			return a.Pools.Entry(w.Group).HasRoom()
		}
		return w.Status().Replicas > 0
	}
	denied := func(w *catalog.Workload) bool { return a.Pools.Entry(w.Group).Denied }
	return slices.MinFunc(m.Variants, func(x, y *catalog.Workload) int {
		return cmp.Or(
			model.TrueFirst(!x.Retired(), !y.Retired()),
			model.TrueFirst(!x.CannotWake(), !y.CannotWake()),
			model.TrueFirst(awake(x), awake(y)),
			model.TrueFirst(!denied(x), !denied(y)),
			cmp.Compare(y.TrafficShare(), x.TrafficShare()),
		)
	})
}

// shareOf returns that of the requests which a workload gets now, or will once it has a pod.
func (a *Autoscaler) shareOf(w *catalog.Workload) float64 {
	own := w.TrafficShare()
	if a.ready(w) == 0 {
		return own
	}
	var served float64
	for _, side := range w.Model.Variants {
		if a.ready(side) > 0 {
			served += side.TrafficShare()
		}
	}
	if served == 0 {
		return 1
	}
	return own / served
}
