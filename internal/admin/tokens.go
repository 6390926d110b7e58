package admin

import (
	"maps"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/model"
)

var (
	tokensUsed = descs("Tokens that the model's servers reported: input, output, and cached, which is part of input.",
		[]string{"namespace", "model_name", "tenant", "type"}, "rouse_tokens_total")
	withoutUsage = descs("Answers whose tokens are missing from rouse_tokens_total, in whole or in part.",
		[]string{"namespace", "model_name", "tenant"}, "rouse_answers_without_usage_total")
)

// collectTokens sends only this activator's own, so that the series can be summed.
func (v view) collectTokens(ch chan<- prometheus.Metric) {
	key := v.model.Key
	for tenant, t := range v.local.Tokens.Totals() {
		emit(ch, tokensUsed, prometheus.CounterValue, t.Input, key.Namespace, key.Name, tenant, "input")
		emit(ch, tokensUsed, prometheus.CounterValue, t.Output, key.Namespace, key.Name, tenant, "output")
		emit(ch, tokensUsed, prometheus.CounterValue, t.Cached, key.Namespace, key.Name, tenant, "cached")
		emit(ch, withoutUsage, prometheus.CounterValue, t.WithoutUsage, key.Namespace, key.Name, tenant)
	}
}

func (a *Handler) tokens(v view) (rows []status.Tokens) {
	var tallies model.Tallies
	if a.Aggregator != nil {
		tallies = a.Aggregator.Tokens(v.model.Key)
	} else if v.local != nil {
		tallies = v.local.Tokens.Totals()
	}
	for _, tenant := range slices.Sorted(maps.Keys(tallies)) {
		t := tallies[tenant]
		rows = append(rows, status.Tokens{Tenant: tenant, Input: t.Input, Output: t.Output, Cached: t.Cached, Answers: t.Answers, WithoutUsage: t.WithoutUsage})
	}
	return rows
}
