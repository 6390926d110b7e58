package admin

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/capacity"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// This file shows what has been learned of each workload's pods.

// A replicaGauge has a label for the workload only where a model has several.
type replicaGauge struct{ ofModel, ofVariant []*prometheus.Desc }

func newReplicaGauge(name, help string) replicaGauge {
	variantLabels := []string{"namespace", "model_name", "workload"}
	return replicaGauge{descs(help, modelLabels, name), descs(help, variantLabels, name)}
}

var (
	replicaRPS = newReplicaGauge("rouse_replica_capacity_rps",
		"Requests per second that one replica is taken to handle.")
	replicaConcurrency = newReplicaGauge("rouse_replica_concurrency",
		"Requests that one replica is taken to run at once.")
)

// emit leaves out a value that is not known.
func (g replicaGauge) emit(ch chan<- prometheus.Metric, w *catalog.Workload, value float64) {
	key := w.Key()
	switch {
	case value == 0:
	case len(w.Model.Variants) > 1:
		emit(ch, g.ofVariant, prometheus.GaugeValue, value, key.Namespace, key.Name, w.Ref.Name)
	default:
		emit(ch, g.ofModel, prometheus.GaugeValue, value, key.Namespace, key.Name)
	}
}

func (a *Handler) collectCapacity(ch chan<- prometheus.Metric, m *catalog.Model) {
	for _, w := range m.Variants {
		var measured capacity.Capacity
		if w.Settings.Learns {
			estimate := a.estimate(w)
			measured = estimate.Capacity(&w.Settings)
		}
		if w.Settings.Follows == "" {
			replicaRPS.emit(ch, w, cmp.Or(w.Settings.CapacityRPS, measured.RPS))
			replicaConcurrency.emit(ch, w, cmp.Or(measured.AtOnce, float64(w.Settings.MaxConcurrency)))
		}
	}
}

func (a *Handler) estimate(w *catalog.Workload) capacity.Estimate {
	if a.Autoscaler != nil {
		return a.Autoscaler.Estimate(w)
	}
	return a.Activator.Estimates.Get(w.Ref).Of(w.Status().Revision)
}

func (a *Handler) addCapacity(s *status.Model, w *catalog.Workload) {
	estimate := a.estimate(w)
	s.UsualLoadSeconds = cmp.Or(s.UsualLoadSeconds, estimate.LoadTime.Round(time.Millisecond).Seconds())
	if estimate.Age == 0 {
		return
	}
	c := estimate.Capacity(&w.Settings)
	s.Capacity = &status.Capacity{InUse: w.Settings.Learns, RPS: rounded(c.RPS), AtOnce: rounded(c.AtOnce)}
	s.SuggestedCapacityRPS = s.Capacity.RPS
	if w.Settings.Learns {
		s.Capacity.Limit = c.Limit
	}
	if c.TPOT > 0 {
		s.Capacity.TargetTTFT = rounded(c.TargetTTFT.Seconds())
		s.Capacity.TargetTPOT = rounded(c.TargetTPOT.Seconds())
	}
	if a.Autoscaler != nil {
		for _, mark := range a.Autoscaler.Plot(w) {
			s.Capacity.Curve = append(s.Capacity.Curve, [2]float64{rounded(mark.Load), rounded(mark.Seconds)})
		}
	}
	if c.UnmetTTFT {
		s.Warnings = append(s.Warnings, unmet("targetTTFT", w.Settings.TargetTTFT, c.TTFT, c.TargetTTFT))
	}
	if c.UnmetTPOT {
		s.Warnings = append(s.Warnings, unmet("targetTPOT", w.Settings.TargetTPOT, c.TPOT, c.TargetTPOT))
	}
}

func unmet(key string, stated, unloaded, applied time.Duration) string {
	return fmt.Sprintf(
		"no number of replicas can meet the %s of %v, as a pod with little to do takes %v; %v applies instead",
		key, stated, unloaded.Round(time.Millisecond/10), applied.Round(time.Millisecond))
}

func latencyStatus(l model.Latency) status.Latency {
	return status.Latency{
		Streams:    l.FirstToken.Count(),
		FirstToken: rounded(l.FirstToken.P90().Seconds()),
		InServer:   rounded(l.InServer.P90().Seconds()),
		PerToken:   rounded(l.PerToken.P90().Seconds()),
	}
}

// rounded keeps three digits, which is more than any of these is sure to.
func rounded(f float64) float64 {
	short, _ := strconv.ParseFloat(strconv.FormatFloat(f, 'g', 3, 64), 64) // It has just been formatted.
	return short
}
