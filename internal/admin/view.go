package admin

import (
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/activator"
	"github.com/rouse-scaler/rouse/internal/autoscale"
	"github.com/rouse-scaler/rouse/internal/autoscale/decision"
	"github.com/rouse-scaler/rouse/internal/autoscale/lifecycle"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// A view is all that this process knows of one live model, at one moment. The
// metrics and the status both come from it.
type view struct {
	model *catalog.Model
	// demand is this activator's own, or in a scaler that of all activators.
	demand model.Demand
	// decisions has one for each variant. It is nil where only part of the
	// demand is known.
	decisions  []autoscale.Decision
	local      *activator.Model      // Nil in a scaler.
	autoscaler *autoscale.Autoscaler // Nil in an activator alone.
}

// hasAllDemand reports whether this process has every activator's count. One that
// reports has it only if it is reported to.
func (a *Handler) hasAllDemand() bool {
	return a.Aggregator != nil && (a.Reporter == nil || a.Aggregator.Heard())
}

func (a *Handler) view(m *catalog.Model, now time.Time) view {
	v := view{model: m, autoscaler: a.Autoscaler}
	if a.hasAllDemand() {
		demand := a.Aggregator.Demand(m.Variants[0].SizedBy, now)
		for _, w := range m.Variants {
			v.decisions = append(v.decisions, a.Autoscaler.DecideFor(w, demand, now))
		}
		if !m.IsRole() {
			v.demand = demand
		}
	}
	if a.Activator != nil {
		v.demand, v.local = a.Activator.Demand(m.Key, now), a.Activator.Model(m.Key)
	}
	return v
}

// inFlight and held count requests of every kind.
func (v view) inFlight() int { return v.demand.InFlight + v.demand.Batch.InFlight }
func (v view) held() int     { return v.demand.Held + v.demand.Capped + v.demand.Batch.Held }

// entry returns w's part in the pools' decision. It is empty where that is not known.
func (v view) entry(w *catalog.Workload) decision.Entry {
	if v.autoscaler == nil {
		return decision.Entry{}
	}
	return v.autoscaler.Pools.Entry(w.Group)
}

// ready returns the pods of w that take requests, as far as this process knows.
func (v view) ready(w *catalog.Workload) int {
	if v.local != nil && w.Settings.TakesRequests() {
		return v.local.Ready(w)
	}
	if v.entry(w).OutOfService() {
		return 0
	}
	return max(w.Status().Ready(), w.Status().Counts.Ready)
}

// parked reports whether w's one replica is parked.
func (v view) parked(w *catalog.Workload) bool {
	if v.autoscaler != nil {
		return v.entry(w).Phase == lifecycle.Parked
	}
	return w.Settings.Park != "" && w.Status().Replicas > 0 && v.local != nil && v.local.Parked()
}

// traffic is an activator's own, or else what the reports and the pods imply.
func (v view) traffic(poolNote string, now time.Time) (t catalog.Traffic) {
	if v.local != nil && v.model.Settings.TakesRequests() {
		t = v.local.Traffic(now)
	} else {
		t = v.model.TrafficOf(v.demand, now)
		// A wake goes on for as long as an activator reaches no pod.
		t.Serving = t.Waking == 0 && slices.ContainsFunc(v.model.Variants, func(w *catalog.Workload) bool { return v.ready(w) > 0 })
		if v.autoscaler != nil {
			t.Notice = v.autoscaler.Notice(v.model)
		}
		t.Notice.Note = poolNote
	}
	t.Wanted = t.Wanted || slices.ContainsFunc(v.decisions, func(d autoscale.Decision) bool { return d.Replicas > 0 && !d.Parked() })
	return t
}
