package autoscale

import (
	"maps"
	"time"

	"github.com/rouse-scaler/rouse/internal/autoscale/policy"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// A trend is the recent past of a workload. Variants that share a model by cost have one, which is the first's.
type trend struct {
	rate     policy.Peak    // With variants.
	load     policy.History // With maxConcurrency.
	measured policy.Past    // If it learns its capacity.
	batch    policy.Peak    // Of the batch work in flight.
}

// metricAge is more than the time for which a reading of a pod's metric stands.
const metricAge = 10 * time.Second

// interactiveShare returns the part of a pod metric that is not the doing of batch work.
func (a *Autoscaler) interactiveShare(m *catalog.Model, demand model.Demand) float64 {
	batch := readTrend(a, m.Variants[0], func(t *trend) float64 { return t.batch.Value() })
	batch = max(batch, float64(demand.Batch.InFlight))
	if batch == 0 {
		return 1
	}
	return float64(demand.InFlight) / (float64(demand.InFlight) + batch)
}

// readTrend returns the zero value for a workload that has had no request.
func readTrend[T any](a *Autoscaler, w *catalog.Workload, read func(*trend) T) (value T) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if t := a.trends[w.Ref]; t != nil {
		return read(t)
	}
	return value
}

// Track adds this moment to a model's past, and learns from its pods. It should be called
// each second for as long as it returns true, and again once the model has demand.
func (a *Autoscaler) Track(m *catalog.Model, demand model.Demand, now time.Time) (more bool) {
	if demand.InUse() {
		a.learn(m, demand, now)
	}
	tracked := m.Variants
	if m.SharedByCost() {
		tracked = tracked[:1]
	}
	for _, w := range tracked {
		more = a.trackOne(w, demand, now) || more
	}
	return more || demand.InUse()
}

func (a *Autoscaler) trackOne(w *catalog.Workload, demand model.Demand, now time.Time) (more bool) {
	hasPast := readTrend(a, w, func(*trend) bool { return true })
	if !demand.InUse() && !hasPast {
		return false
	}
	part, _ := a.demandOn(w, demand)
	seen := a.observe(w, demand, now)

	a.mu.Lock()
	defer a.mu.Unlock()
	t := a.trends[w.Ref]
	if t == nil {
		t = new(trend)
		a.trends[w.Ref] = t
	}
	t.batch.Add(float64(demand.Batch.InFlight), now, metricAge)
	return t.add(w, part, seen, now) || t.batch.Value() > 0
}

func (t *trend) add(w *catalog.Workload, demand model.Demand, seen policy.Observed, now time.Time) (more bool) {
	s := &w.Settings
	if w.Model.SharedByCost() {
		*t = trend{rate: t.rate, batch: t.batch}
		t.rate.Add(policy.SharedRate(s, demand), now, policy.SharedSpan(s, demand))
		return t.rate.Value() > 0
	}
	t.rate = policy.Peak{}
	if s.MaxConcurrency > 0 {
		more = t.load.Add(s, demand, now)
	} else {
		t.load = policy.History{}
	}
	if s.Learns {
		more = t.measured.Add(s, demand, seen, now) || more
	} else {
		t.measured = policy.Past{}
	}
	return more
}

func (a *Autoscaler) pruneTrends(table *catalog.Table) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	before := len(a.trends) + len(a.learners)
	maps.DeleteFunc(a.trends, func(ref model.Ref, _ *trend) bool { return table.Workload(ref) == nil })
	maps.DeleteFunc(a.learners, func(ref model.Ref, _ *learner) bool { return table.Workload(ref) == nil })
	return before - len(a.trends) - len(a.learners)
}
