package admin

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rouse-scaler/rouse/internal/catalog"
)

// descs describes one figure under each of its names.
func descs(help string, labels []string, names ...string) []*prometheus.Desc {
	all := make([]*prometheus.Desc, len(names))
	for i, name := range names {
		all[i] = prometheus.NewDesc(name, help, labels, nil)
	}
	return all
}

var (
	modelLabels = []string{"namespace", "model_name"}

	desiredReplicas = descs("Replicas that the model needs.", modelLabels,
		"rouse_desired_replicas", "vllm_deployment_replicas", "vllm:deployment_replicas")
	requestRate = descs("Requests per second over the model's window.", modelLabels,
		"rouse_request_rate", "vllm_observed_rps", "vllm:observed_rps")
	inFlight    = descs("Requests that a pod is working on.", modelLabels, "rouse_requests_in_flight")
	held        = descs("Requests that wait for a pod.", modelLabels, "rouse_requests_held")
	readyPods   = descs("Pods that have passed this activator's readiness check.", modelLabels, "rouse_ready_pods")
	ejectedPods = descs("Ready pods that this activator leaves out for failing.", modelLabels, "rouse_ejected_pods")
	waiting     = descs("1 while the model's requests wait, or would, for this cause.", []string{"namespace", "model_name", "cause"}, "rouse_waiting")
	parked      = descs("1 while a model that has park is parked.", modelLabels, "rouse_parked")
	shadowed    = descs("Names of the model that lead to another model.", modelLabels, "rouse_name_conflicts")

	catalogCurrent = descs("1 while changes to models and pods are being seen.", nil, "rouse_catalog_up")
	invalidObjects = descs("ScaledObjects that have a mistake, or no workload.", nil, "rouse_invalid_objects")
	scalersKnown   = descs("Addresses that --report-to resolves to.", nil, "rouse_scalers_known")
	scalersUp      = descs("Scalers that answer this activator's reports.", nil, "rouse_scalers_connected")
	reportsSent    = descs("Reports sent to scalers.", nil, "rouse_reports_sent_total")
	reportFailures = descs("Report streams that broke or could not be opened.", nil, "rouse_report_failures_total")
	activatorsUp   = descs("Activators whose reports are arriving.", nil, "rouse_activators_reporting")
)

func emit[N int | uint64 | float64](ch chan<- prometheus.Metric, names []*prometheus.Desc, kind prometheus.ValueType, value N, labels ...string) {
	for _, desc := range names {
		ch <- prometheus.MustNewConstMetric(desc, kind, float64(value), labels...)
	}
}

// collect reads the series from the catalog at each scrape. So every model has
// an explicit zero, a deleted one has nothing, and no client can add a label.
func (a *Handler) collect(ch chan<- prometheus.Metric) {
	table, now := a.Catalog.Table(), time.Now()
	invalid, pools := 0, a.pools(table)
	for o := range table.Workloads() {
		if o.Problem() != nil {
			invalid++
		}
	}
	shares := a.freeShares(table)
	for m := range table.Models() {
		v := a.view(m, now)
		v.collect(ch)
		a.collectCapacity(ch, m)
		if why := m.Explain(v.traffic(a.poolNote(m.Variants[0], pools, now), now), now); why.Cause != "" {
			emit(ch, waiting, prometheus.GaugeValue, 1, m.Key.Namespace, m.Key.Name, string(why.Cause))
		}
		emit(ch, gpusSaved, prometheus.GaugeValue, v.savedGPUs(shares), m.Key.Namespace, m.Key.Name)
		if v.local != nil {
			v.local.Series.Collect(ch)
			v.collectTallies(ch)
		}
		a.collectGPUTime(ch, m.Key)
	}
	emit(ch, invalidObjects, prometheus.GaugeValue, invalid)

	emit(ch, catalogCurrent, prometheus.GaugeValue, bit(table.Loaded() && a.CatalogErr() == nil))
	a.collectPools(ch, pools)
	if a.Reporter != nil {
		health := a.Reporter.Health()
		emit(ch, scalersKnown, prometheus.GaugeValue, health.Known)
		emit(ch, scalersUp, prometheus.GaugeValue, health.Connected)
		emit(ch, reportsSent, prometheus.CounterValue, health.Sent)
		emit(ch, reportFailures, prometheus.CounterValue, health.Failures)
	}
	if a.Aggregator != nil {
		emit(ch, activatorsUp, prometheus.GaugeValue, a.Aggregator.Reporting(now))
	}
}

func (v view) collect(ch chan<- prometheus.Metric) {
	key := v.model.Key
	gauge := func(names []*prometheus.Desc, value float64) {
		emit(ch, names, prometheus.GaugeValue, value, key.Namespace, key.Name)
	}
	if v.decisions != nil {
		replicas := 0
		for _, d := range v.decisions {
			replicas += d.Replicas
		}
		gauge(desiredReplicas, float64(replicas))
		first := v.decisions[0] // Its demand is that of the whole model.
		gauge(requestRate, float64(first.Demand.Arrivals)/first.Workload.SizedBy.Settings.Window.Seconds())
	}
	gauge(inFlight, float64(v.inFlight()))
	gauge(held, float64(v.held()))
	if v.local != nil {
		ready := 0
		for _, w := range v.model.Variants {
			ready += v.local.Ready(w)
		}
		gauge(readyPods, float64(ready))
		gauge(ejectedPods, float64(len(v.local.Ejected())))
	}
	if slices.ContainsFunc(v.model.Variants, func(w *catalog.Workload) bool { return w.Settings.Park != "" }) {
		gauge(parked, float64(bit(slices.ContainsFunc(v.model.Variants, v.parked))))
	}
	if v.model.NameConflicts > 0 {
		gauge(shadowed, float64(v.model.NameConflicts))
	}
}

// An unchecked collector describes nothing, since its series and their labels change with the catalog.
type unchecked struct{ prometheus.CollectorFunc }

func (unchecked) Describe(chan<- *prometheus.Desc) {}
