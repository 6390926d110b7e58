package autoscale

import (
	"cmp"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/autoscale/policy"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// Desired returns what a live workload would get if room in its pool were no matter.
func (a *Autoscaler) Desired(w *catalog.Workload, demand model.Demand, now time.Time) policy.Decision {
	d := a.needed(w, demand, now)
	if w.Orders.MayWake(now) {
		d = a.obey(d, w, demand, now)
	}
	// A broken command must not keep its room in a pool, nor evict others for
	// tries that no one waits for. A role or a variant can be missed with no wake.
	awaited := d.Waking || d.Kept || w.Settings.MinReplicas > 0 || w.Leader != nil || len(w.Model.Variants) > 1
	if status := w.Status(); status.Down && (status.Startup.Permanent || !awaited) {
		return policy.Decision{Reason: policy.Reason{Activity: policy.Failed, Rate: d.Reason.Rate}}
	}
	return d
}

// obey raises a decision to what the workload's orders and schedules ask for.
func (a *Autoscaler) obey(d policy.Decision, w *catalog.Workload, demand model.Demand, now time.Time) policy.Decision {
	running := w.Status().Replicas
	wakeTime := a.LoadTime(w, demand)
	entry := a.Pools.Entry(w.Group)
	if entry.KeepsParked() {
		running = 0
		wakeTime = cmp.Or(entry.UnparkTime, wakeTime)
	}
	return d.Obey(&w.Settings, &w.Orders, running, wakeTime, now)
}

// LoadTime returns how long a workload's pod last took to load, or zero.
func (a *Autoscaler) LoadTime(w *catalog.Workload, demand model.Demand) time.Duration {
	return cmp.Or(w.LoadTime(demand.LoadTime), a.Pools.Entry(w.Group).LoadTime, a.Estimate(w).LoadTime)
}

// needed returns what a workload's requests call for.
func (a *Autoscaler) needed(w *catalog.Workload, demand model.Demand, now time.Time) policy.Decision {
	switch {
	case w.Leader != nil:
		leader := a.Desired(w.Leader, demand, now)
		leader.Replicas = max(leader.Replicas, w.Leader.Settings.MinReplicaCount) // KEDA sees to that.
		return policy.Follow(&w.Settings, leader, a.observe(w, demand, now), now)
	case w.Model.SharedByCost():
		return a.share(w.Model, demand, now)[slices.Index(w.Model.Variants, w)]
	}
	part, wanted := a.demandOn(w, demand)
	seen := a.observe(w, demand, now)
	if !wanted {
		return policy.Decide(&w.Settings, demand, seen, now).Retired(&w.Settings)
	}
	if w.Settings.MaxConcurrency > 0 {
		seen.Trend = readTrend(a, w, func(t *trend) policy.Trend { return t.load.Trend() })
	}
	return policy.Decide(&w.Settings, part, seen, now)
}

// ready returns a workload's replicas that take requests.
func (a *Autoscaler) ready(w *catalog.Workload) int {
	if a.Pools.Entry(w.Group).OutOfService() {
		return 0
	}
	return w.Status().Counts.Ready
}

func (a *Autoscaler) observe(w *catalog.Workload, demand model.Demand, now time.Time) policy.Observed {
	seen := policy.Observed{Initial: w.Initial, Ready: a.ready(w), NewestPod: w.Status().Newest}
	if w.Settings.PodMetric != "" && !a.Pools.Entry(w.Group).OutOfService() {
		reading, _ := a.config.PodMetric(w) // The status shows the error.
		seen.Metric = reading.Part(a.interactiveShare(w.SizedBy, demand))
	}
	if w.Settings.Learns {
		seen.Measured = a.measured(w)
	}
	if a.config.Demand.Known() {
		seen.SleptAt = w.SizedBy.SleptAt()
	} else {
		seen.Initial.At = now // No activator has reported, so keep the initial size.
	}
	return seen
}

// share returns a decision for each of a model's variants.
func (a *Autoscaler) share(m *catalog.Model, demand model.Demand, now time.Time) []policy.Decision {
	var found policy.Observed // The model was found running if any variant was.
	variants := make([]policy.Variant, len(m.Variants))
	for i, w := range m.Variants {
		status := w.Status()
		v := policy.Variant{
			Settings: &w.Settings, Observed: a.observe(w, demand, now), ServiceTime: demand.ServiceTime(),
			Stuck: status.Counts.Unschedulable > 0 || w.WakeErr != nil || !w.Scalable(), Room: status.Counts.Running - status.Counts.Unschedulable,
		}
		if status.Startup.Permanent {
			v.Stuck, v.Room = true, 0
		}
		if entry := a.Pools.Entry(w.Group); entry.Denied {
			v.Stuck = true
			v.Room = entry.Replicas[w.Ref.Name]
		}
		if initial := v.Observed.Initial; initial.Replicas > 0 && initial.At.After(found.Initial.At) {
			found.Initial = initial
		}
		if v.Observed.NewestPod.After(found.NewestPod) {
			found.NewestPod = v.Observed.NewestPod
		}
		variants[i], found.SleptAt = v, v.Observed.SleptAt
	}
	whole := policy.Decide(m.Settings, demand, found, now)
	peakRate := readTrend(a, m.Variants[0], func(t *trend) float64 { return t.rate.Value() })
	return policy.Share(whole, max(whole.Reason.Rate, peakRate), variants, now)
}
