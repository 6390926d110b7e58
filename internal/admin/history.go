package admin

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/rouse-scaler/rouse/internal/admin/history"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// maxPlotted bounds the work of one request for history.
const maxPlotted = 200

// record keeps the history until ctx ends.
func (a *admin) record(ctx context.Context) {
	ticker := time.NewTicker(history.Interval)
	defer ticker.Stop()
	for retained := a.Catalog.Table(); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		table, now := a.Catalog.Table(), time.Now()
		if table != retained {
			a.history.Retain(func(ref model.Ref) bool { return table.Workload(ref) != nil })
			retained = table
		}
		// A new scaler's low numbers would be plotted as a dip.
		if a.Decider == nil || a.Decider.Settled() {
			a.recordAt(table, now)
		}
	}
}

func (a *admin) recordAt(table *catalog.Table, now time.Time) {
	whole := a.whole()
	a.history.Record(now, func(yield func(history.Reading) bool) {
		for o := range table.Workloads() {
			if !yield(a.reading(o, whole, now)) {
				return
			}
		}
	})
}

// reading runs for every object each second, so unlike view it allocates nothing.
func (a *admin) reading(o *catalog.Workload, whole bool, now time.Time) history.Reading {
	r := history.Reading{Object: o.Ref, Replicas: o.Status().Replicas}
	if !o.Live() {
		return r
	}
	var v view
	if whole {
		v.demand = a.Decider.Demand(o, now)
	} else {
		v.demand = a.Fleet.Demand(o.Root().Primary(), now)
	}
	// Most models of a large catalog have no pod, no request and no other claim to one.
	dormant := r.Replicas == 0 && v.demand.LastActive.IsZero() && o.Settings.MinReplicas == 0 && o.Group == nil
	if whole && !dormant {
		r.Desired = a.Decider.Decide(o, v.demand, now).Replicas
	}
	if a.Fleet != nil && len(o.Status().Pods) > 0 {
		v.state = a.Fleet.Model(o.Key())
	}
	settings := &o.Root().Primary().Settings
	r.Ready, r.Rate = a.ready(o, v), float64(v.demand.Arrivals)/settings.Window.Seconds()
	r.Secondary, r.LoadTime = o.Leader != nil || o != o.Primary(), v.demand.LoadTime
	if v.demand.Waking(settings, now) {
		r.WakeStarted = v.demand.WakeStarted
	}
	return r
}

// past answers the page. Each "object" in the query is a namespace/name.
func (a *admin) past(w http.ResponseWriter, r *http.Request) {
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
