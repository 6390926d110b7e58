// Package proxy is the traffic port. It finds each request's model, has the
// activator admit it, and passes it to the pod and the answer back. Start
// reading at Handler.handle.
package proxy

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/cors"
	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/rouse-scaler/rouse/internal/activator"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/model/wait"
	"github.com/rouse-scaler/rouse/internal/podclient"
	"github.com/rouse-scaler/rouse/internal/proxy/accesslog"
	"github.com/rouse-scaler/rouse/internal/proxy/apikey"
	"github.com/rouse-scaler/rouse/internal/proxy/body"
	"github.com/rouse-scaler/rouse/internal/proxy/memory"
	"github.com/rouse-scaler/rouse/internal/proxy/remote"
	"github.com/rouse-scaler/rouse/internal/proxy/route"
	"github.com/rouse-scaler/rouse/internal/proxy/socket"
	"github.com/rouse-scaler/rouse/internal/proxy/stored"
	"github.com/rouse-scaler/rouse/internal/proxy/tracing"
	"github.com/rouse-scaler/rouse/internal/proxy/upstream"
	"github.com/rouse-scaler/rouse/internal/proxy/usage"
)

// Config configures a Handler.
type Config struct {
	Catalog   *catalog.Catalog
	Activator *activator.Activator
	Budget    *memory.Budget
	Bodies    body.Limits
	// MaxConnections also counts each HTTP/2 request and each WebSocket.
	MaxConnections int
	Dial           socket.Dialer
	Keys           *apikey.Ring    // Nil admits everyone.
	AccessLog      *accesslog.Log  // May be nil.
	Remotes        *remote.Set     // Likewise.
	Tracer         *tracing.Tracer // Likewise.
	// AllowedRoutes are the management routes that are forwarded.
	AllowedRoutes []string
	// CORSOrigins are those whose pages may call models; "*" stands for all.
	CORSOrigins []string
	// RefusePages refuses the requests of all other pages. Loopback says that the
	// port then listens for this machine alone.
	RefusePages, Loopback bool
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
	http.Handler
	pods        *upstream.Client
	takeOption  *lru.Cache[catalog.Pod, struct{}] // The pods that have taken stream_options.
	responses   *stored.Finder
	jobs        jobs
	connections *connections
	suggestions *rate.Limiter // Of the names that may be compared with an unknown one.
	cors        *cors.Cors    // Nil if that is left to the pods.
	refused     *prometheus.CounterVec
	open        atomic.Int64

	remoteWarnings rate.Sometimes
	// answer is proxy or mirror. denied is the error of authorization, if any.
	answer func(x *exchange, s scope, denied error) error
}

// New returns a handler, which must be closed after use.
func New(cfg Config) *Handler {
	takeOption, _ := lru.New[catalog.Pod, struct{}](rememberedPods) // It fails only for a size below 1.
	h := &Handler{
		Config:      cfg,
		answer:      (*exchange).proxy,
		connections: newConnections(cfg.MaxConnections),
		suggestions: rate.NewLimiter(comparedPerSecond, 5*comparedPerSecond),
		pods:        upstream.New(cfg.Dial),
		takeOption:  takeOption,
		responses:   stored.NewFinder(podclient.New(cfg.Dial)),
		cors:        newCORS(cfg.CORSOrigins),
		refused: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "rouse_errors_total", Help: "Error answers that Rouse gave itself, by their code.",
		}, []string{"reason"}),
	}
	h.remoteWarnings.Interval = 10 * time.Second
	h.jobs.ctx, h.jobs.stop = context.WithCancel(context.Background())
	if h.Handler = http.HandlerFunc(h.handle); h.cors != nil {
		h.Handler = h.cors.Handler(h.Handler)
	}
	cfg.Registry.MustRegister(h.refused, prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "rouse_buffered_bytes", Help: "Memory taken by requests' bodies and buffers, out of --max-buffered.",
	}, func() float64 { return float64(cfg.Budget.Used()) }))
	return h
}

// An exchange is one request on its way through.
type exchange struct {
	*Handler
	w       http.ResponseWriter
	r       *http.Request
	ctx     context.Context // Unlike that of r, it also ends on eviction.
	cancel  context.CancelCauseFunc
	arrived time.Time
	id      string
	account *memory.Account
	body    *body.Body
	route   *route.Request

	tenant    string
	batch     bool           // The class that its tenant had when it came.
	routed    *catalog.Model // The one whose hosts or pathPrefix match, if any.
	spec      *catalog.Model // The model that was asked for, once it is known.
	model     *activator.Model
	asked     string        // The name that it was asked for by, as the settings spell it.
	pod       string        // The address of the pod that has the response which it refers to, if known.
	held      time.Duration // In all, if it was held more than once.
	waitCause wait.Cause    // Why it was.
	onPod     time.Duration
	// workload and podName are those of the pod that it reached.
	workload, podName string
	timing            timing
	refers            bool          // It is about a stored response, so a 404 is no fault of the pod.
	byID              bool          // Its path names that response.
	reached           bool          // Its last try got as far as a pod.
	midLine           bool          // What has been relayed ends within a line.
	hasWindow         bool          // The window of a pod's HTTP/2 stream is on the account.
	prepared          bool          // The headers are as the pod gets them.
	beat              *heartbeat    // Nil unless it is a held stream.
	span              *tracing.Span // Nil unless it is traced.
	holdSpan          *tracing.Span
	answering         atomic.Bool               // It may be blocked in a write to the client.
	socket            atomic.Pointer[webSocket] // Nil unless it has become one.
	job               route.Reference           // Any work that its pod still does after the answer.
	status            int                       // What the request is counted as.

	causeWatch  *causeWatch // Of its present or last hold.
	keyProtocol string      // The WebSocket subprotocol that had its key, if any.

	remote         string // The name of the one that has had it, if any.
	unfitForRemote bool

	hasTenants    bool             // The key file names some.
	askedForUsage bool             // Rouse has, where the client did not.
	mayUnask      bool             // The body is kept, to be sent again without the option.
	hidesUsage    bool             // So the answer has an event that the client must not get.
	servedBy      *activator.Model // Nil unless its answer should have token counts.
	usage         usage.Reader
}

func (h *Handler) handle(w http.ResponseWriter, r *http.Request) {
	h.open.Add(1)
	defer h.open.Add(-1)
	x := &exchange{Handler: h, w: w, r: r, arrived: time.Now(), tenant: model.DefaultTenant}
	x.id = identify(w, r)
	x.ctx, x.cancel = context.WithCancelCause(r.Context())
	defer x.cancel(nil)
	x.account = h.Budget.Open(x.ctx, x, x.arrived)
	defer x.account.Close()
	x.body = body.New(w, r, x.account, h.Bodies)
	defer x.body.Close()
	x.route = route.Parse(r, x.body)

	stream := isStream(r)
	if err := h.connections.enter(r, stream); err != nil {
		w.Header().Set("Connection", "close")
		x.fail(err)
		return
	} else if stream {
		defer h.connections.leaveStream()
	}
	if err := x.serve(); err != nil {
		x.fail(err)
	}
}

func (x *exchange) serve() error {
	if err := x.chargeHead(); err != nil {
		return err
	}
	if err := x.refusePages(); err != nil {
		return err
	}
	scope, err := x.authorize()
	if err == nil && x.route.Kind != route.Health {
		err = x.awaitCatalog()
	}
	if err == nil {
		x.routed = x.matchRoute(scope)
		err = x.guardEarly()
	}
	return x.answer(x, scope, err)
}

func (x *exchange) proxy(s scope, denied error) error {
	switch {
	case x.route.Kind != route.Work:
		return x.lookUp(s, denied)
	case denied != nil:
		return denied
	case x.lacksSlash():
		x.addSlash()
		return nil
	}
	return x.forward(s)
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

// Close stops following jobs, and closes the connections to pods.
func (h *Handler) Close() {
	h.jobs.close()
	h.pods.Close()
	h.Remotes.Close()
}

func (x *exchange) control() *http.ResponseController { return http.NewResponseController(x.w) }
