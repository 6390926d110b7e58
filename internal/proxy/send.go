package proxy

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"go.uber.org/zap"

	"github.com/rouse-scaler/rouse/internal/activator"
	"github.com/rouse-scaler/rouse/internal/activator/dispatch"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/proxy/memory"
	"github.com/rouse-scaler/rouse/internal/proxy/route"
	"github.com/rouse-scaler/rouse/internal/proxy/upstream"
	"github.com/rouse-scaler/rouse/internal/proxy/usage"
)

// A destination is a pod that a request is sent to.
type destination struct {
	dispatch.Target
	// fallback is set if the pod is not of the model that was asked for.
	fallback *catalog.Model
	// lease is nil for a listing or the like, which is too brief to need one.
	lease *activator.Lease
}

// send passes the request to a pod and streams the answer back. Unless the
// error is an errBroken, no part of the pod's answer has been sent.
func (x *exchange) send(p destination) error {
	if err := x.prepare(p); err != nil {
		return err
	}
	x.beginTiming(p)
	served := false
	defer func() { x.endTiming(served) }() // Deferred, since a write to the client may panic.
	err := x.deliver(p)
	if errors.Is(err, errOptionRefused) {
		x.askedForUsage, x.mayUnask = false, false
		if err := x.route.UnaskForUsage(); err != nil {
			return err
		}
		err = x.deliver(p)
	}

	served = err == nil && x.status < http.StatusMultipleChoices
	_, refused := errors.AsType[*podError](err)
	lackedMemory := errors.Is(err, memory.ErrNoRoom) && !x.reached
	lacksRoute := errors.Is(err, errUnknownRoute) || errors.Is(err, errUseHTTP)
	if err == nil || refused || lackedMemory || lacksRoute {
		return err
	}
	if !x.interrupted(err) {
		x.Log.Warn("a pod failed a request",
			zap.Stringer("model", x.model.Key), zap.String("pod", p.Addr), zap.Error(err))
	}
	return errors.Join(errUpstream, err)
}

// prepare makes the request what the pod is to get.
func (x *exchange) prepare(p destination) error {
	// An upload that is still arriving stays with the others, where the slowest gives way.
	if x.body.Complete() || route.IsGRPC(x.r) {
		if err := x.account.Run(x.model.Key); err != nil {
			return err
		}
	}
	if x.body.Complete() && !p.Settings.Plain {
		x.route.Search()
	}
	if err := x.rename(p); err != nil {
		return err
	}
	if err := x.askForUsage(p); err != nil {
		return err
	}
	if !x.body.Complete() {
		// Or the server would close the upload when the answer begins.
		_ = x.control().EnableFullDuplex()
	}
	x.prepareHeader()
	return nil
}

// rename gives the request the name that the pod's server expects.
func (x *exchange) rename(p destination) error {
	m, name := x.spec, x.asked
	if p.fallback != nil {
		m, name = p.fallback, m.Settings.FallbackModel
	}
	if !slices.Contains(m.Settings.Aliases, name) && (p.Settings.ServedName != "" || m.Settings.IsRenamedAlias(name)) {
		name = cmp.Or(p.Settings.ServedName, m.Settings.Model)
	}
	if x.route.API == route.Ollama && name == model.ToggleLatest(x.route.Name) {
		return nil // Ollama takes either.
	}
	return x.route.Rename(name)
}

// deliver sends the request again for as long as it meets connections that the pod has closed.
func (x *exchange) deliver(p destination) error {
	err := x.roundTrip(p)
	for errors.Is(err, upstream.ErrStale) && !x.body.Spent() {
		err = x.roundTrip(p)
	}
	return err
}

// noSuchSocket is how servers refuse a WebSocket on a path that has none. Uvicorn's is 403.
var noSuchSocket = []int{http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed}

func (x *exchange) roundTrip(p destination) error {
	span := x.span.Forward(p.Addr, x.r.Header)
	defer span.End()
	req := x.requestFor(p)
	if req.H2C && !x.hasWindow {
		if err := x.account.Take(upstream.H2CWindow); err != nil {
			return err
		}
		x.hasWindow = true
	}
	resp, err := x.call(&req, p)
	if err != nil {
		span.Answered(0)
		return err
	}
	defer resp.Body.Close()
	if x.standsInFor(resp.StatusCode) {
		return errUnknownRoute
	}

	span.Answered(resp.StatusCode)
	if slices.Contains(noSuchSocket, resp.StatusCode) && x.isResponsesSocket() && !p.Settings.Plain {
		return errSocketRefused
	}
	err = x.respond(resp, p)
	if errors.Is(err, errBroken) && !x.interrupted(err) || x.usage.Failure() == http.StatusBadGateway {
		span.Broke()
	}
	return err
}

func (x *exchange) requestFor(p destination) upstream.Request {
	return upstream.Request{
		Addr:     p.Addr,
		H2C:      p.H2C && x.r.Header["Upgrade"] == nil || route.IsGRPC(x.r),
		Serial:   p.Settings.MaxConcurrency == 1,
		Method:   x.r.Method,
		Host:     x.hostFor(p.Pod),
		Target:   x.route.Target(),
		Header:   x.r.Header,
		Body:     x.body,
		Trailer:  x.r.Trailer,
		Informed: x,
	}
}

func (x *exchange) hostFor(p catalog.Pod) string {
	if p.Behind > 0 || p.Local {
		return p.Addr // A mesh finds the Service by it, and Ollama on loopback refuses any other.
	}
	return x.r.Host
}

// call returns the head of the pod's answer.
func (x *exchange) call(req *upstream.Request, p destination) (upstream.Response, error) {
	resp, err := x.pods.Do(x.ctx, req)
	x.reached = upstream.Reached(err)
	if err == nil && x.refusesOption(p, resp.StatusCode) {
		_ = resp.Body.Close()
		err = errOptionRefused
	}
	return resp, err
}

// respond gives the client the pod's answer.
func (x *exchange) respond(resp upstream.Response, p destination) error {
	x.watchAnswer(resp, p)
	x.sawHead()
	x.body.Release()
	x.answering.Store(true)
	if !x.body.Complete() {
		_ = x.account.Run(x.model.Key) // If refused, it stays among the uploads.
	}
	x.beat.stop()
	x.status = resp.StatusCode
	switch {
	case x.beat.started():
		if err := x.resume(resp.Response, p); err != nil {
			return err
		}
	case resp.StatusCode == http.StatusSwitchingProtocols:
		return x.tunnel(resp, p)
	default:
		x.answerHeader(resp, p)
		x.w.WriteHeader(resp.StatusCode)
	}

	x.watchResponse(resp, p)
	err := x.relay(resp)
	// Streams and gRPC have their errors within a 200.
	if failure := x.usage.Failure(); failure != usage.NoFailure {
		x.status = int(failure)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", errBroken, err)
	}
	if route.IsGRPC(x.r) && isServerFault(cmp.Or(resp.Header.Get("Grpc-Status"), resp.Trailer.Get("Grpc-Status"))) {
		x.status = http.StatusInternalServerError
	}
	return nil
}
