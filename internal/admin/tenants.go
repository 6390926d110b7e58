package admin

import (
	"maps"
	"math"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rouse-scaler/rouse/internal/admin/gputime"
	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/autoscale"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// This file shows what each tenant has used.

var (
	tenantLabels = []string{"namespace", "model_name", "tenant"}

	tokensUsed = descs("Tokens that the model's servers reported: input, output, and cached, which is part of input.",
		[]string{"namespace", "model_name", "tenant", "type"}, "rouse_tokens_total")
	withoutUsage = descs("Answers whose tokens are missing from rouse_tokens_total, in whole or in part.",
		tenantLabels, "rouse_answers_without_usage_total")
	tenantRequests = descs("Requests that have ended.", tenantLabels, "rouse_tenant_requests_total")
	tenantErrors   = descs("Requests that went without their answer, through no fault of their own.",
		tenantLabels, "rouse_tenant_errors_total")
	gpuSeconds = descs("The time of the model's replicas, times their GPUs, shared by time on the pods.",
		tenantLabels, "rouse_gpu_seconds_total")
)

// collectTallies sends only this activator's own, so that the series can be summed.
func (v view) collectTallies(ch chan<- prometheus.Metric) {
	key := v.model.Key
	for tenant, t := range v.local.Tallies() {
		count := func(names []*prometheus.Desc, n uint64, labels ...string) {
			emit(ch, names, prometheus.CounterValue, n, append([]string{key.Namespace, key.Name, tenant}, labels...)...)
		}
		count(tenantRequests, t.Requests)
		count(tenantErrors, t.Failed)
		if t.Answers > 0 {
			count(tokensUsed, t.Input, "input")
			count(tokensUsed, t.Output, "output")
			count(tokensUsed, t.Cached, "cached")
			count(withoutUsage, t.WithoutUsage)
		}
	}
}

func (a *Handler) collectGPUTime(ch chan<- prometheus.Metric, key model.Key) {
	for tenant, seconds := range a.gpuTime.Of(key) {
		emit(ch, gpuSeconds, prometheus.CounterValue, seconds.Counted, key.Namespace, key.Name, tenant)
	}
}

// recordGPUTime shares out the time since the last sweep.
func (a *Handler) recordGPUTime(s autoscale.Sweep) {
	elapsed := s.At.Sub(a.gpuTimeUntil)
	a.gpuTimeUntil = s.At
	counted := a.Aggregator.TakeAccountable()
	if standsAlone := a.Activator != nil && a.Reporter == nil; standsAlone {
		counted = elapsed
	}
	for m := range s.Table.Models() {
		if r := a.gpuReading(m); r.GPUs > 0 {
			r.Tallies = a.Aggregator.Tallies(m.Key)
			a.gpuTime.Add(m.Key, r, elapsed, counted)
		}
	}
}

func (a *Handler) gpuReading(m *catalog.Model) (r gputime.Reading) {
	v := view{model: m, autoscaler: a.Autoscaler}
	for _, w := range m.Scaled {
		s := &w.Settings
		if !s.HasGPUs() || s.CountOnly { // Behind a mirror, no one knows whose requests a pod has.
			continue
		}
		pending := float64(w.Status().Counts.Unschedulable) * s.GPUs.Float()
		gpus := max(v.takenGPUs(w)-pending, 0)
		r.GPUs += gpus
		if s.TakesRequests() {
			r.ServingGPUs += gpus
		}
	}
	return r
}

func (a *Handler) addTenants(s *status.Model, v view) {
	var tallies model.Tallies
	if a.Aggregator != nil {
		tallies = a.Aggregator.Tallies(v.model.Key)
	} else if v.local != nil {
		tallies = v.local.Tallies()
	}
	gpuTime := a.gpuTime.Of(v.model.Key)
	tenants := slices.AppendSeq(slices.Collect(maps.Keys(tallies)), maps.Keys(gpuTime))
	slices.Sort(tenants)
	for _, tenant := range slices.Compact(tenants) {
		t := tallies[tenant]
		s.Usage = append(s.Usage, status.Usage{
			Tenant:     tenant,
			Requests:   t.Requests,
			Failed:     t.Failed,
			Remote:     t.Remote,
			GPUSeconds: math.Round(1000*gpuTime[tenant].Seen) / 1000,
		})
		if t.Answers > 0 {
			s.Tokens = append(s.Tokens, tokensStatus(tenant, t))
		}
	}
}

func tokensStatus(tenant string, t model.Tally) status.Tokens {
	return status.Tokens{
		Tenant:       tenant,
		Input:        t.Input,
		Output:       t.Output,
		Cached:       t.Cached,
		Answers:      t.Answers,
		WithoutUsage: t.WithoutUsage,
	}
}
