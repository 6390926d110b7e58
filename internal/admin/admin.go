// Package admin serves the admin port: health, metrics, status and the page.
package admin

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/rouse-scaler/rouse/internal/activator"
	"github.com/rouse-scaler/rouse/internal/admin/history"
	"github.com/rouse-scaler/rouse/internal/admin/page"
	"github.com/rouse-scaler/rouse/internal/autoscale/policy"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/kube"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/report"
	"github.com/rouse-scaler/rouse/internal/scaler"
)

// Config names the parts of a process. Those that it lacks are nil.
type Config struct {
	Catalog *catalog.Catalog
	// CatalogErr says why the catalog may be out of date.
	CatalogErr func() error
	Fleet      *activator.Activator
	Reporter   *report.Reporter
	Decider    *scaler.Decider
	Raiser     *kube.DirectScaler
	Mirror     bool
	Version    string
	// Ready says why the process should get no traffic.
	Ready    func() error
	Registry *prometheus.Registry
}

type admin struct {
	Config
	history *history.History
}

// New returns the admin port's handler, and a loop that keeps the page's
// history until its context ends.
func New(cfg Config) (_ http.Handler, record func(context.Context)) {
	a := &admin{cfg, history.New(time.Now())}
	a.Registry.MustRegister(prometheus.CollectorFunc(a.collect))

	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := a.Ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok")
	})
	mux.Handle("GET /metrics", a.settled(promhttp.HandlerFor(a.Registry, promhttp.HandlerOpts{})))
	mux.Handle("GET /metrics/{namespace}/{model...}", a.settled(http.HandlerFunc(a.modelMetrics)))
	mux.Handle("GET /api/v1/models", a.settled(http.HandlerFunc(a.status)))
	mux.HandleFunc("GET /page/history", a.past)
	page.Register(mux)
	return mux, a.record
}

// settled keeps a new scaler from showing too low a number, since other
// autoscalers act on these routes as KEDA does on gRPC.
func (a *admin) settled(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if a.Decider == nil || a.Decider.Settle(r.Context()) == nil {
			next.ServeHTTP(w, r)
		}
	})
}

func (a *admin) modelMetrics(w http.ResponseWriter, r *http.Request) {
	o := a.Catalog.Table().Model(model.Key{Namespace: r.PathValue("namespace"), Name: r.PathValue("model")})
	if o == nil {
		http.Error(w, "no such model", http.StatusNotFound)
		return
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.CollectorFunc(func(ch chan<- prometheus.Metric) { a.view(o, time.Now()).collect(ch) }))
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, r)
}

// A view is all that this process knows of one live model, at one moment.
type view struct {
	object *catalog.Workload // The primary variant.
	// demand is this activator's own, or in a scaler that of all activators.
	demand model.Demand
	// decisions has one for each variant. It is nil where only part of the
	// demand is known.
	decisions []policy.Decision
	state     *activator.Model // Nil in a scaler.
}

// whole reports whether this process has every activator's count. One that
// reports has it only if it is reported to.
func (a *admin) whole() bool {
	return a.Decider != nil && (a.Reporter == nil || a.Decider.Ledger.Heard())
}

func (a *admin) view(o *catalog.Workload, now time.Time) view {
	v := view{object: o}
	if a.whole() {
		demand := a.Decider.Demand(o, now)
		for _, variant := range o.Variants {
			v.decisions = append(v.decisions, a.Decider.Decide(variant, demand, now))
		}
		if o.Leader == nil {
			v.demand = demand
		}
	}
	if a.Fleet != nil {
		v.demand, v.state = a.Fleet.Demand(o, now), a.Fleet.Model(o.Key())
	}
	return v
}
