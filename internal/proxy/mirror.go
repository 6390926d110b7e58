package proxy

import (
	"net/http"
	"strings"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/proxy/route"
)

// NewMirror returns a handler for copies of requests that went elsewhere. It
// counts them and forwards none. metrics serves the routes under /metrics, which
// a mirror's consumers read from the traffic port.
func NewMirror(cfg Config, metrics http.Handler) *Handler {
	cfg.AllowedRoutes = []string{"*"} // No server can be reached, so none needs a guard.
	h := New(cfg)
	h.answer = (*exchange).mirror
	h.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if model.Under(r.URL.Path, "/metrics") && (r.Method == http.MethodGet || r.Method == http.MethodHead) {
			metrics.ServeHTTP(w, r)
			return
		}
		r.Host = strings.TrimSuffix(model.PlainHost(r.Host), "-shadow") // Envoy adds this to a mirrored request.
		h.handle(w, r)
	})
	return h
}

// mirror answers 204 to all but /v1/models and the health checks that any service
// has, since the gateway throws the answer away.
func (x *exchange) mirror(s scope, denied error) error {
	if x.route.Universal {
		return x.lookUp(s, denied)
	} else if denied != nil {
		return denied
	}
	x.header()
	if x.route.Kind == route.Work {
		x.count(s)
	}
	x.body.Discard()
	x.w.WriteHeader(http.StatusNoContent)
	return nil
}

// count counts what it can, since the request is not Rouse's to refuse.
func (x *exchange) count(s scope) {
	spec := x.routed
	if spec == nil && (x.route.FindName() == nil || x.route.FindNameOutsideBody()) {
		spec = s.findTagged(x.Catalog.Table(), x.route.Name)
	}
	if spec != nil && x.use(spec) == nil {
		x.model.Meter.Arrive(time.Now())
		x.status = http.StatusNoContent
		x.record(nil)
		x.model.Meter.Depart(time.Now())
	}
}
