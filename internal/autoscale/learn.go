package autoscale

import (
	"cmp"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/autoscale/policy"
	"github.com/rouse-scaler/rouse/internal/capacity"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// This file runs a learner for each workload. The activators keep what it has
// learned, apply its limit, and hand it on to a scaler that is new.

// Lessons joins the autoscaler to the activators' side of learning.
type Lessons interface {
	// Samples returns every activator's latest of a model's pods. The caller may change the slice.
	Samples(m *catalog.Model, now time.Time) []capacity.Sample
	// Teach gives the activators an estimate.
	Teach(ref model.Ref, e capacity.Estimate)
	// Recall returns the best estimate that any activator has handed on, or that has been taught.
	Recall(ref model.Ref) capacity.Estimate
}

const (
	// teachAge is how far an estimate may move on before it is taught again with the same limit.
	teachAge = 10
	// watchAge is the least after which it means anything that no pod has shown a limit.
	watchAge = 10
)

type learner struct {
	capacity.Learner
	taught      capacity.Estimate
	taughtLimit int
}

func (a *Autoscaler) learn(m *catalog.Model, demand model.Demand, now time.Time) {
	if a.config.Lessons == nil {
		return
	}
	samples := capacity.ByPod(a.config.Lessons.Samples(m, now))
	for _, w := range m.Variants {
		if w.Settings.Measures() {
			a.learnOne(w, samplesOf(w, samples), demand)
		}
	}
}

// samplesOf returns one for each of a workload's replicas that has any.
func samplesOf(w *catalog.Workload, all []capacity.Sample) (own []capacity.Sample) {
	for _, pod := range w.Status().Targets() {
		i := slices.IndexFunc(all, func(s capacity.Sample) bool { return s.Pod == pod.Addr })
		if i < 0 || w.Status().Superseded(pod.Name) {
			continue
		}
		for range pod.Size() {
			own = append(own, all[i].Each(pod.Size()))
		}
	}
	return own
}

func (a *Autoscaler) learnOne(w *catalog.Workload, samples []capacity.Sample, demand model.Demand) {
	recalled := a.config.Lessons.Recall(w.Ref)
	status := w.Status()
	pressed := demand.Held > 0 && demand.InFlight > 0 && status.Ready() > 0

	a.mu.Lock()
	l := a.learners[w.Ref]
	if l == nil {
		l = new(learner)
		a.learners[w.Ref] = l
	}
	l.Adopt(capacity.Best(status.Revision, l.Estimate, recalled))
	l.LoadTime = cmp.Or(w.LoadTime(demand.LoadTime), l.LoadTime)
	l.Learn(&w.Settings, samples, pressed)
	estimate, due := l.lesson(&w.Settings)
	a.mu.Unlock()

	if due {
		a.config.Lessons.Teach(w.Ref, estimate)
	}
}

// lesson returns the estimate, and whether the activators should be told of it.
func (l *learner) lesson(s *model.Settings) (_ capacity.Estimate, due bool) {
	limit := l.Capacity(s).Limit
	renewed := l.Generation != l.taught.Generation || l.LoadTime != l.taught.LoadTime
	due = renewed || limit != l.taughtLimit || l.Age >= l.taught.Age+teachAge
	if due {
		l.taught = l.Estimate
		l.taughtLimit = limit
	}
	return l.Estimate, due
}

// Estimate returns what has been learned of a workload's present pods.
func (a *Autoscaler) Estimate(w *catalog.Workload) capacity.Estimate {
	estimate, _ := a.learned(w)
	return estimate
}

func (a *Autoscaler) learned(w *catalog.Workload) (_ capacity.Estimate, queued float64) {
	if a.config.Lessons == nil {
		return capacity.Estimate{}, 0
	}
	var own capacity.Estimate
	a.mu.Lock()
	if l := a.learners[w.Ref]; l != nil {
		own = l.Estimate
		queued = l.Queued()
	}
	a.mu.Unlock()
	return capacity.Best(w.Status().Revision, own, a.config.Lessons.Recall(w.Ref)), queued
}

// Plot returns how long requests have taken on a workload's pods, by their load.
func (a *Autoscaler) Plot(w *catalog.Workload) []capacity.Mark {
	a.mu.Lock()
	defer a.mu.Unlock()
	if l := a.learners[w.Ref]; l != nil {
		return l.Plot()
	}
	return nil
}

// measured returns what sizes a workload that learns.
func (a *Autoscaler) measured(w *catalog.Workload) policy.Measured {
	estimate, queued := a.learned(w)
	m := readTrend(a, w, func(t *trend) policy.Measured { return t.measured.Measured() })
	m.Capacity = estimate.Capacity(&w.Settings)
	m.Queued = queued
	m.Watched = estimate.Age >= watchAge && !w.Status().Rolling
	return m
}
