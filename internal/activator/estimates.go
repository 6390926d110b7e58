package activator

import (
	"github.com/rouse-scaler/rouse/internal/activator/dispatch"
	"github.com/rouse-scaler/rouse/internal/capacity"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// Learn takes in what a scaler has learned of a workload, and applies its limit.
func (a *Activator) Learn(ref model.Ref, e capacity.Estimate) {
	if !a.Estimates.Put(ref, e) {
		return
	}
	w := a.config.Catalog.Table().Workload(ref)
	if w == nil || !w.Live() {
		return
	}
	m := a.Model(w.Key())
	if m == nil {
		return
	}
	m.update(func() {
		if !m.closed.Load() {
			m.setPods(m.Spec())
		}
	})
}

// setPods gives the dispatcher the pods, with what has been learned of them. The caller holds the mutex.
func (m *Model) setPods(spec *catalog.Model) {
	estimates := &m.activator.Estimates
	m.dispatcher.SetPods(dispatch.Targets(spec, estimates.Get))
	m.Meter.RecallLoadTime(estimates.Get(spec.Variants[0].Ref).LoadTime)
}
