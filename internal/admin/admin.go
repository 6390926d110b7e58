// Package admin serves the admin port: health, metrics, status and the page.
package admin

import (
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/rouse-scaler/rouse/internal/activator"
	"github.com/rouse-scaler/rouse/internal/admin/gputime"
	"github.com/rouse-scaler/rouse/internal/admin/history"
	"github.com/rouse-scaler/rouse/internal/admin/page"
	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/autoscale"
	"github.com/rouse-scaler/rouse/internal/autoscale/scrape"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/local/output"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/report"
)

// Config names the parts of a process. Those that it lacks are nil.
type Config struct {
	Catalog   *catalog.Catalog
	Activator *activator.Activator
	Reporter  *report.Reporter
	// Aggregator, Autoscaler and Scraper are all set in a process that answers KEDA.
	Aggregator *report.Aggregator
	Autoscaler *autoscale.Autoscaler
	Scraper    *scrape.Scraper

	// CatalogErr says why the catalog may be out of date, and Ready why the process
	// should get no traffic.
	CatalogErr, Ready func() error
	Writers           []Writer
	// HasRemote reports whether a namespace may use a remote. It is nil in a scaler.
	HasRemote func(name, namespace string) bool

	// SetOrders and Log are set under "rouse serve", which takes orders on this port.
	// Loopback says that it then listens for this machine alone.
	SetOrders func(model.Ref, model.Orders) error
	Log       func(model.Ref) *output.Log
	Loopback  bool

	Version  string
	Registry *prometheus.Registry
}

// A Writer is a part that writes to the cluster, as far as the status shows it.
type Writer struct {
	// Err says why its last write failed, and Failure what follows from that.
	Err     func() error
	Failure string
}

// A Handler serves the admin port.
type Handler struct {
	Config
	http.Handler

	history  *history.History
	recorded *catalog.Table // The table of the last Record.

	gpuTime      gputime.Ledger
	gpuTimeUntil time.Time
}

// New returns a handler. Its page has no history unless Record or RunHistory is called.
func New(cfg Config) *Handler {
	a := &Handler{Config: cfg, history: history.New(time.Now()), gpuTimeUntil: time.Now()}
	a.Registry.MustRegister(unchecked{a.collect})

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
	mux.Handle("GET /api/v1/models", a.private(a.settled(http.HandlerFunc(a.status))))
	mux.HandleFunc("GET /page/history", a.past)
	if a.SetOrders != nil {
		mux.HandleFunc("POST "+status.OrdersPath, a.order)
		mux.HandleFunc("GET "+status.LogsPath, a.logs)
	}
	page.Register(mux)
	a.Handler = mux
	return a
}

// settled keeps a new scaler from showing too low a number, since other
// autoscalers act on these routes as KEDA does on gRPC.
func (a *Handler) settled(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if a.Aggregator == nil || a.Aggregator.Settle(r.Context()) == nil {
			next.ServeHTTP(w, r)
		}
	})
}

func (a *Handler) modelMetrics(w http.ResponseWriter, r *http.Request) {
	m := a.Catalog.Table().Model(model.Key{Namespace: r.PathValue("namespace"), Name: r.PathValue("model")})
	if m == nil {
		http.Error(w, "no such model", http.StatusNotFound)
		return
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.CollectorFunc(func(ch chan<- prometheus.Metric) { a.view(m, time.Now()).collect(ch) }))
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, r)
}
