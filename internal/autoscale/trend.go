package autoscale

import (
	"maps"
	"time"

	"github.com/rouse-scaler/rouse/internal/autoscale/policy"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// A trend is the recent past of a model. Each kind of model uses one field.
type trend struct {
	rate     policy.Peak     // With variants.
	load     policy.History  // With maxConcurrency.
	capacity policy.Capacity // With neither.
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

// Capacity returns the most requests per second that one of a model's pods has
// been seen to take without slowing down, or zero.
func (a *Autoscaler) Capacity(m *catalog.Model) float64 {
	return readTrend(a, m.Key, func(t *trend) float64 { return t.capacity.RPS })
}

// Track adds this moment to a model's past. It should be called each second for
// as long as it returns true, and again once the model has demand.
func (a *Autoscaler) Track(m *catalog.Model, demand model.Demand, now time.Time) (more bool) {
	s, inUse := m.Settings, demand.Arrivals+demand.InFlight+demand.Held > 0
	a.mu.Lock()
	defer a.mu.Unlock()
	t := a.trends[m.Key]
	if t == nil && !inUse {
		return false
	} else if t == nil {
		t = new(trend)
		a.trends[m.Key] = t
	}
	rate := float64(demand.Arrivals) / s.Window.Seconds()
	switch {
	case len(m.Variants) > 1:
		t.rate.Add(rate, now, s.Window)
		t.load = policy.History{}
		return inUse || t.rate.Value() > 0
	case s.MaxConcurrency > 0:
		t.rate = policy.Peak{}
		return t.load.Add(s, demand, now)
	}
	t.rate, t.load = policy.Peak{}, policy.History{}
	t.capacity.Observe(rate, demand, m.Variants[0].Status().Counts.Ready, now, s.Window)
	return inUse
}

func (a *Autoscaler) pruneTrends(table *catalog.Table) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	before := len(a.trends)
	maps.DeleteFunc(a.trends, func(key model.Key, _ *trend) bool { return table.Model(key) == nil })
	return before - len(a.trends)
}
