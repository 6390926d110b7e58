package activator

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// This file lets the workloads that share a model be compared.

// An Answer is how a request has fared on a pod.
type Answer struct {
	Workload string
	Status   int
	Failed   bool
	// These start when it went to the pod. Either is zero if it is not to be timed.
	FirstToken, Duration time.Duration
}

// Served records an answer, if its workload is one of those that share the model.
func (m *Model) Served(a Answer) {
	if spec := m.Spec(); spec.Settings.Sharing == model.Unshared || spec.Variant(a.Workload) == nil {
		return
	}
	in := m.Series.get()
	in.workloadRequests.WithLabelValues(a.Workload, strconv.Itoa(a.Status)).Inc()
	served := model.Served{Ended: 1}
	if a.Failed {
		served.Failed = 1
	}
	if a.FirstToken > 0 {
		served.FirstToken.Add(a.FirstToken)
		in.workloadFirstToken.WithLabelValues(a.Workload).Observe(a.FirstToken.Seconds())
	}
	if a.Duration > 0 {
		served.Duration.Add(a.Duration)
		in.workloadDuration.WithLabelValues(a.Workload).Observe(a.Duration.Seconds())
	}
	m.Observer.withLatency(func(l *model.Latency) { l.Add(a.Workload, served) })
}

// dropWorkloads deletes the series of those that have left a model, as each rollout brings a new one.
func (s *Series) dropWorkloads(before, after *catalog.Model) {
	in := s.made.Load()
	if in == nil {
		return
	}
	for _, w := range before.Variants {
		if after.Variant(w.Ref.Name) == nil {
			gone := prometheus.Labels{"workload": w.Ref.Name}
			in.workloadRequests.DeletePartialMatch(gone)
			in.workloadFirstToken.DeletePartialMatch(gone)
			in.workloadDuration.DeletePartialMatch(gone)
		}
	}
}
