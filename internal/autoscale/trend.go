package autoscale

import (
	"maps"
	"time"

	"github.com/rouse-scaler/rouse/internal/autoscale/policy"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// A trend is the recent past of a model.
type trend struct {
	rate     policy.Peak    // With variants.
	load     policy.History // With maxConcurrency.
	measured policy.Past    // If it learns its capacity.
}

// readTrend returns the zero value for a model that has had no request.
func readTrend[T any](a *Autoscaler, key model.Key, read func(*trend) T) (value T) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if t := a.trends[key]; t != nil {
		return read(t)
	}
	return value
}

// Track adds this moment to a model's past, and learns from its pods. It should be called
// each second for as long as it returns true, and again once the model has demand.
func (a *Autoscaler) Track(m *catalog.Model, demand model.Demand, now time.Time) (more bool) {
	inUse := demand.InUse()
	tracked := readTrend(a, m.Key, func(*trend) bool { return true })
	if !inUse && !tracked {
		return false
	}
	if inUse {
		a.learn(m, demand, now)
	}
	seen := a.observe(m.Variants[0], demand, now)

	a.mu.Lock()
	defer a.mu.Unlock()
	t := a.trends[m.Key]
	if t == nil {
		t = new(trend)
		a.trends[m.Key] = t
	}
	return t.add(m, demand, seen, now) || inUse
}

func (t *trend) add(m *catalog.Model, demand model.Demand, seen policy.Observed, now time.Time) (more bool) {
	s := m.Settings
	if len(m.Variants) > 1 {
		*t = trend{rate: t.rate}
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
	maps.DeleteFunc(a.trends, func(key model.Key, _ *trend) bool { return table.Model(key) == nil })
	maps.DeleteFunc(a.learners, func(ref model.Ref, _ *learner) bool { return table.Workload(ref) == nil })
	return before - len(a.trends) - len(a.learners)
}
