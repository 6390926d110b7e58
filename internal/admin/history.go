package admin

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/rouse-scaler/rouse/internal/admin/history"
	"github.com/rouse-scaler/rouse/internal/autoscale"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// maxPlotted bounds the work of one request for history.
const maxPlotted = 200

// RunHistory keeps the history until ctx ends, in a process that has no
// autoscaler to call Record.
func (a *Handler) RunHistory(ctx context.Context) {
	wait.NonSlidingUntil(func() { a.Record(autoscale.Sweep{At: time.Now(), Table: a.Catalog.Table()}) }, history.Interval, ctx.Done())
}

// Record adds a second to the history. Calls must not overlap.
func (a *Handler) Record(s autoscale.Sweep) {
	if s.Table != a.recorded {
		a.history.Retain(s.Table.Has)
		a.gpuTime.Retain(func(key model.Key) bool { return s.Table.Model(key) != nil })
		a.recorded = s.Table
	}
	if !s.Table.Loaded() || a.Aggregator != nil && !a.Aggregator.Settled() {
		return // A new process's low numbers would be plotted as a dip.
	}
	whole := a.hasAllDemand()
	if whole {
		a.recordGPUTime(s)
	}
	shares := a.freeShares(s.Table)
	a.history.Record(s.At, func(yield func(history.Reading) bool) {
		for w := range s.Table.Workloads() {
			if !yield(a.reading(w, s, whole, shares)) {
				return
			}
		}
	})
}

// reading runs for every workload each second, so it allocates nothing.
func (a *Handler) reading(w *catalog.Workload, s autoscale.Sweep, whole bool, shares freeShares) history.Reading {
	r := history.Reading{Object: w.Ref, Replicas: w.Status().Replicas}
	if !w.Live() {
		return r
	}
	v := view{model: w.Model, autoscaler: a.Autoscaler}
	if whole {
		d := s.Decisions[w]
		v.demand, r.Desired = d.Demand, d.Replicas
	} else {
		v.demand = a.Activator.Demand(w.SizedBy.Key, s.At)
	}
	if a.Activator != nil && len(w.Status().Pods) > 0 {
		v.local = a.Activator.Model(w.Model.Key)
	}
	if w == w.Model.Variants[0] {
		r.SavedGPUs = v.savedGPUs(shares)
	}
	r.Ready, r.Rate = v.ready(w), float64(v.demand.Arrivals)/w.SizedBy.Settings.Window.Seconds()
	r.Secondary, r.LoadTime = w != w.SizedBy.Variants[0], v.demand.LoadTime
	entry := v.entry(w)
	r.Parked = v.parked(w) || entry.ComingFromParked()
	r.UnparkTime = entry.UnparkTime
	if v.demand.Waking(w.SizedBy.Settings, s.At) {
		r.WakeStarted = v.demand.WakeStarted
	}
	if f := w.Status().Failure; f != nil && f.Loading > 0 && r.Ready == 0 {
		r.FailedAt = f.At
		r.FailedAfter = f.Loading
	}
	return r
}

// past answers the page. Each "object" in the query is a namespace/name.
func (a *Handler) past(w http.ResponseWriter, r *http.Request) {
	ids := r.URL.Query()["object"]
	if len(ids) > maxPlotted {
		http.Error(w, fmt.Sprintf("ask for at most %d objects", maxPlotted), http.StatusBadRequest)
		return
	}
	refs := make([]model.Ref, len(ids))
	for i, id := range ids {
		refs[i].Namespace, refs[i].Name, _ = strings.Cut(id, "/")
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(a.history.Report(time.Now(), refs))
}
