package proxy

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/rouse-scaler/rouse/internal/proxy/route"
)

// This file has the calls about one server that are no work for it. A pod that
// is up answers for itself, and otherwise Rouse does. Nothing is counted.

const allMethods = "GET, HEAD, POST, PUT, PATCH, DELETE, OPTIONS"

// errUnknownRoute is a pod's 404 for a route that only other servers have.
var errUnknownRoute = errors.New("the pod does not have the route")

// lookUp answers any request that is not work. denied is why it may reach no model.
func (x *exchange) lookUp(s scope, denied error) error {
	if x.route.Kind == route.Health || x.route.Kind == route.Greeting {
		return x.health(s, denied)
	} else if denied != nil {
		return denied
	}
	switch x.route.Kind {
	case route.Wake:
		return x.wake(s)
	case route.OllamaShow:
		return x.describe(s, x.ollamaShow)
	case route.LlamaProps:
		return x.describe(s, x.llamaProps)
	case route.Polled:
		return x.describe(s, x.atRest)
	case route.Description:
		return x.describeServer(s)
	case route.OllamaVersion:
		return x.ollamaVersion(s)
	default:
		return x.list(s)
	}
}

// passOn lets a pod of the model answer, and reports whether one has.
func (x *exchange) passOn() bool {
	target, up := x.model.AnyPod()
	if !up {
		return false
	}
	err := x.send(destination{Target: target})
	if errors.Is(err, errBroken) {
		abort()
	}
	return err == nil
}

// standsInFor reports whether Rouse answers in place of a pod's 404. If it did
// not, a call that works while the model sleeps would fail once it is up.
func (x *exchange) standsInFor(status int) bool {
	switch {
	case x.route.Kind == route.Work || x.route.Kind == route.StoredResponse || status != http.StatusNotFound || x.spec.Settings.Plain:
		return false
	case x.route.AsksOfServer(): // Tools tell servers apart by which of these they have.
		return false
	case x.route.API == route.Ollama:
		return x.model.Server.Info().OllamaVersion == "" // Else it lacks the model, not the route.
	}
	return x.route.Route != "/metrics" && x.route.Kind != route.ShowModel && !x.route.AsksModelReady()
}

func (x *exchange) describe(s scope, own func() error) error {
	if err := x.resolveChecked(s); err != nil || x.passOn() {
		return err
	}
	return own()
}

func (x *exchange) llamaProps() error {
	if props := x.model.Server.Info().Props; props != nil {
		return reply(x, props)
	}
	var props struct {
		Alias    string `json:"model_alias"`
		Slots    int    `json:"total_slots,omitempty"`
		Settings struct {
			NCtx int `json:"n_ctx,omitempty"`
		} `json:"default_generation_settings"`
	}
	props.Alias, props.Slots = x.spec.Settings.Model, x.spec.Settings.MaxConcurrency
	props.Settings.NCtx = x.model.Card(x.asked).ContextLength
	return reply(x, props)
}

// readiness is how KServe's protocols describe a model. A sleeping one is
// ready in the sense that matters to a client: its request will be answered.
type readiness struct {
	Name  string `json:"name"`
	Ready bool   `json:"ready"`
}

// health needs no key, since load balancers send none. Without one it reaches no pod.
func (x *exchange) health(s scope, err error) error {
	if errors.Is(err, route.ErrManagement) && x.r.Method != http.MethodOptions {
		return err
	}
	if err == nil {
		err = x.resolve(s)
	}
	if err == nil && x.passOn() {
		return nil
	}

	well := !x.route.AsksReady() || x.Ready() == nil
	switch {
	case x.r.Method == http.MethodOptions:
		x.header().Set("Allow", allMethods)
		x.w.WriteHeader(http.StatusNoContent)
	case x.route.AsksModelReady() && err != nil:
		return err
	case route.IsGRPC(x.r):
		x.replyGRPC(well)
	case x.route.AsksModelReady():
		return reply(x, readiness{x.asked, true})
	case x.route.Route == "/metrics":
		http.Error(x.w, "Rouse's metrics are on its admin port.", http.StatusNotFound)
	case !well:
		http.Error(x.w, "not ready", http.StatusServiceUnavailable)
	default:
		x.writeJSON(http.StatusOK, []byte(`{"status":"ok"}`))
	}
	return nil
}

// replyGRPC answers a health check of KServe's or of gRPC's own. Both have
// their verdict in field 1, where 1 is good.
func (x *exchange) replyGRPC(well bool) {
	message := []byte{0, 0, 0, 0, 2, 1 << 3, 0} // Not compressed; the length; the field's tag; its value.
	if well {
		message[len(message)-1] = 1
	}
	x.header().Set("Content-Type", "application/grpc")
	x.w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
	_, _ = x.w.Write(message)
}

func reply[T any](x *exchange, value T) error {
	data, err := json.Marshal(value)
	if err == nil && len(data) > freeHeaderBytes {
		err = x.account.Take(int64(2 * len(data))) // A list of many models, which the client may leave unread.
	}
	if err == nil {
		x.answering.Store(true)
		x.writeJSON(http.StatusOK, data)
	}
	return err
}
