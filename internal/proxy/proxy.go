// Package proxy is the path of a request: it is routed to a model, counted,
// held until a pod has room, and forwarded.
package proxy

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/cors"
	"go.uber.org/zap"

	"github.com/rouse-scaler/rouse/internal/activator"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/proxy/accesslog"
	"github.com/rouse-scaler/rouse/internal/proxy/apikey"
	"github.com/rouse-scaler/rouse/internal/proxy/body"
	"github.com/rouse-scaler/rouse/internal/proxy/route"
	"github.com/rouse-scaler/rouse/internal/proxy/socket"
	"github.com/rouse-scaler/rouse/internal/proxy/tracing"
	"github.com/rouse-scaler/rouse/internal/proxy/upstream"
)

// Config configures a Handler.
type Config struct {
	Catalog   *catalog.Catalog
	Fleet     *activator.Activator
	Budget    *body.Budget
	Dial      socket.Dialer
	Keys      *apikey.Ring    // Nil admits everyone.
	AccessLog *accesslog.Log  // May be nil.
	Tracer    *tracing.Tracer // Likewise.
	// Mirror counts requests, and forwards none.
	Mirror bool
	// AllowedRoutes are the management routes that are forwarded.
	AllowedRoutes []string
	// CORSOrigins are those whose pages may call models; "*" stands for all.
	CORSOrigins []string
	// While Draining, each answer closes its connection, so that clients move
	// to another activator of their own accord.
	Draining func() bool
	// Ready is the answer to /readyz.
	Ready    func() error
	Registry prometheus.Registerer
	Log      *zap.Logger
}

// A Handler serves the traffic port.
type Handler struct {
	Config
	pods    *upstream.Client
	cors    *cors.Cors // Nil if that is left to the pods.
	refused *prometheus.CounterVec
	open    atomic.Int64
}

// New returns a handler, which must be closed after use.
func New(cfg Config) *Handler {
	h := &Handler{
		Config: cfg,
		pods:   upstream.New(cfg.Dial),
		cors:   newCORS(cfg.CORSOrigins),
		refused: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "rouse_errors_total", Help: "Error answers that Rouse gave itself, by their code.",
		}, []string{"reason"}),
	}
	cfg.Registry.MustRegister(h.refused, prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "rouse_buffered_bytes", Help: "Memory taken by request bodies, out of --max-buffered.",
	}, func() float64 { return float64(cfg.Budget.Used()) }))
	return h
}

// An exchange is one request on its way through.
type exchange struct {
	*Handler
	w       http.ResponseWriter
	r       *http.Request
	arrived time.Time
	body    *body.Body
	route   *route.Request

	routed     *catalog.Workload // The one whose hosts or pathPrefix match, if any.
	object     *catalog.Workload // The model that was asked for, once it is known.
	model      *activator.Model
	asked      string        // The name that it was asked for by.
	held       time.Duration // In all, if it was held more than once.
	onPod      time.Duration
	reached    bool          // Its last try got as far as a pod.
	failedGRPC bool          // The pod's gRPC status blames the pod.
	midLine    bool          // What has been relayed ends within a line.
	prepared   bool          // The headers are as the pod gets them.
	beat       *heartbeat    // Nil unless it is a held stream.
	span       *tracing.Span // Nil unless it is traced.
	status     int           // What the request is counted as.
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if h.cors != nil {
		h.cors.ServeHTTP(w, r, h.handle)
	} else {
		h.handle(w, r)
	}
}

func (h *Handler) handle(w http.ResponseWriter, r *http.Request) {
	h.open.Add(1)
	defer h.open.Add(-1)
	x := &exchange{Handler: h, w: w, r: r, arrived: time.Now(), body: h.Budget.New(w, r)}
	defer x.body.Close()
	if route.IsGRPC(r) {
		x.body.AllowPauses()
	}
	x.route = route.Parse(r, x.body)
	if err := x.serve(); err != nil {
		x.fail(err)
	}
}

func (x *exchange) serve() error {
	scope, err := x.authorize()
	if err == nil && x.route.Kind != route.Health {
		err = x.awaitCatalog()
	}
	if err == nil {
		x.routed = x.matchRoute(scope)
		err = x.guard(x.routed)
	}
	switch {
	case x.route.Kind != route.Work:
		return x.lookUp(scope, err)
	case err != nil:
		return err
	case x.Mirror:
		x.serveMirror(scope)
		return nil
	}

	if err := x.resolve(scope); err != nil {
		return err
	}
	x.model.Meter.Arrive(time.Now())
	x.span = x.Tracer.Request(x.r, x.model.Key, x.arrived)
	defer x.depart()
	if err = x.deliver(); err != nil {
		// A client that has read enough has not made a failure of its answer.
		if a := answerFor(x.cause(err)); a.status != statusClientLeft || !errors.Is(err, errBroken) {
			x.status = a.status
		}
	}
	return err
}

// deliver tries pods until one takes the request, or it cannot be sent again.
func (x *exchange) deliver() error {
	for returning := false; ; returning = true {
		place, err := x.acquire(returning)
		if err != nil {
			return err
		}
		if err := x.forward(place); !errors.Is(err, upstream.ErrUnreachable) || x.body.Spent() {
			return err
		}
	}
}

func (x *exchange) depart() {
	x.beat.stop()
	if x.held > 0 {
		x.model.Series.Held(x.held)
	}
	x.model.Series.Ended(x.status)
	x.span.Answered(x.status)
	x.span.End()
	x.AccessLog.Add(accesslog.Entry{Arrived: x.arrived, Model: x.model.Key, Status: x.status, Held: x.held, OnPod: x.onPod})
	x.model.Meter.Depart(time.Now())
}

// guard refuses a request that would manage the server of o, which is nil if it
// is not known yet. The paths of a plain service mean whatever it likes.
func (x *exchange) guard(o *catalog.Workload) error {
	var prefix string
	if o != nil {
		prefix = o.Settings.PathPrefix
	}
	if x.Mirror || o != nil && o == x.routed && o.Settings.Plain || !x.route.Manages(prefix, x.AllowedRoutes) {
		return nil
	}
	return errManagement
}

// Wait returns when no request is open, or ctx ends. Unlike the server's
// Shutdown, it waits for WebSockets too.
func (h *Handler) Wait(ctx context.Context) error {
	for h.open.Load() > 0 {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
	}
	return nil
}

// Close closes the connections to pods.
func (h *Handler) Close() { h.pods.Close() }

func (x *exchange) control() *http.ResponseController { return http.NewResponseController(x.w) }
