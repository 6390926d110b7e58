package proxy

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/rouse-scaler/rouse/internal/activator/dispatch"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/proxy/accesslog"
	"github.com/rouse-scaler/rouse/internal/proxy/memory"
	"github.com/rouse-scaler/rouse/internal/proxy/route"
	"github.com/rouse-scaler/rouse/internal/proxy/upstream"
)

// A destination is a pod that a request is sent to.
type destination struct {
	dispatch.Target
	// fallback is set if the pod is not of the model that was asked for.
	fallback *catalog.Model
}

// forward admits a request, and tries pods until one takes it or it cannot be sent again.
func (x *exchange) forward(s scope) (err error) {
	answered := false
	if x.route.InResponses() {
		answered, err = x.resolveResponses(s)
	} else {
		err = x.resolve(s)
	}
	if answered || err != nil {
		return err
	}
	if answered, err := x.spareParked(); answered {
		return err
	}
	x.span = x.Tracer.Request(x.r, x.model.Key, x.arrived)
	lease, err := x.admit()
	if err != nil {
		x.record(err)
		return err
	}
	defer func() { // Deferred, since a write to the client may panic.
		outcome := x.outcome(err)
		x.record(err)
		lease.End(outcome)
	}()
	for {
		sent := time.Now()
		if err = x.send(destination{lease.Target, lease.Fallback()}); x.reached {
			x.onPod = time.Since(sent)
		}
		if !errors.Is(err, upstream.ErrUnreachable) || x.body.Spent() {
			return err
		}
		if err = lease.Retry(x.ctx); err != nil {
			return err
		}
	}
}

// record puts a request that has ended into the metrics, the trace and the access log.
func (x *exchange) record(err error) {
	x.beat.stop()
	if err != nil {
		// A client that stops reading has not made a failure of its answer.
		if a := answerFor(x.cause(err)); a.status != statusClientLeft || !errors.Is(err, errBroken) {
			x.status = a.status
		}
	}
	x.model.Series.Ended(x.status)
	now := time.Now()
	x.model.Meter.Ended(now, x.failed(now))
	used := x.countTokens(err)
	x.span.Answered(x.status)
	x.span.End()
	x.AccessLog.Add(accesslog.Entry{Arrived: x.arrived, Model: x.model.Key, Tenant: x.tenant, Status: x.status, Held: x.held, OnPod: x.onPod, Usage: used})
}

// failed reports whether a request that has ended went without its answer,
// through no fault of its own.
func (x *exchange) failed(now time.Time) bool {
	if x.status == statusClientLeft {
		return !x.answering.Load() && now.Sub(x.arrived) >= model.LongHold // It gave up waiting.
	}
	return x.blamesServer()
}

// blamesServer reports whether the request's status is the server's fault.
func (x *exchange) blamesServer() bool {
	return x.status >= http.StatusInternalServerError && x.status != http.StatusNotImplemented ||
		// A replica that lacks its model, or sheds load, also answers at once.
		x.status == http.StatusNotFound && x.r.Method == http.MethodPost && !x.spec.Settings.Plain && !x.refers || x.status == http.StatusTooManyRequests
}

// outcome judges the pod by how a request on it has ended.
func (x *exchange) outcome(err error) dispatch.Outcome {
	switch {
	case errors.Is(err, upstream.ErrUnreachable):
		return dispatch.Unreachable
	case errors.Is(err, errUpstream) && !x.interrupted(err), x.blamesServer():
		return dispatch.Failed
	case err == nil && x.status < http.StatusBadRequest:
		return dispatch.Served
	}
	return dispatch.Inconclusive
}

// interrupted reports whether err came of the client's leaving, an eviction or a shutdown.
func (x *exchange) interrupted(err error) bool {
	return x.ctx.Err() != nil || x.body.Err() != nil || errors.Is(err, errClientGone)
}

// send passes the request to a pod and streams the answer back. Unless the
// error is an errBroken, no part of the pod's answer has been sent.
func (x *exchange) send(p destination) error {
	// An upload that is still arriving stays with the others, where the slowest gives way.
	if x.body.Complete() || route.IsGRPC(x.r) {
		if err := x.account.Run(x.model.Key); err != nil {
			return err
		}
	}
	if err := x.rename(p); err != nil {
		return err
	}
	if !x.body.Complete() {
		// Or the server would close the upload when the answer begins.
		_ = x.control().EnableFullDuplex()
	}
	x.prepareHeader()

	err := x.roundTrip(p)
	for errors.Is(err, upstream.ErrStale) && !x.body.Spent() {
		err = x.roundTrip(p)
	}
	if _, refused := errors.AsType[*podError](err); err == nil || refused || errors.Is(err, errUnknownRoute) || errors.Is(err, memory.ErrNoRoom) && !x.reached {
		return err
	}
	if !x.interrupted(err) {
		x.Log.Warn("a pod failed a request", zap.Stringer("model", x.model.Key), zap.String("pod", p.Addr), zap.Error(err))
	}
	return errors.Join(errUpstream, err)
}

func (x *exchange) roundTrip(p destination) error {
	span := x.span.Forward(p.Addr, x.r.Header)
	defer span.End()
	req := upstream.Request{
		Addr: p.Addr, H2C: p.H2C && x.r.Header["Upgrade"] == nil || route.IsGRPC(x.r), Serial: p.Settings.MaxConcurrency == 1,
		Method: x.r.Method, Host: x.r.Host, Target: x.route.Target(),
		Header: x.r.Header, Body: x.body, Trailer: x.r.Trailer, Informed: x,
	}
	if p.Behind > 0 || p.Local {
		req.Host = p.Addr // A mesh finds the Service by it, and Ollama on loopback refuses any other.
	}
	if req.H2C && !x.hasWindow {
		if err := x.account.Take(upstream.H2CWindow); err != nil {
			return err
		}
		x.hasWindow = true
	}
	// Only work is metered, since a server that hangs may still answer its health checks.
	work, sent := x.route.Kind == route.Work, time.Now()
	if work {
		x.model.Meter.Sent(sent)
	}
	resp, err := x.pods.Do(x.ctx, &req)
	x.reached = upstream.Reached(err)
	if err != nil {
		if work {
			x.model.Meter.Unanswered()
		}
		span.Answered(0)
		return err
	}
	if work {
		answered := time.Now()
		x.model.Meter.Answered(sent, answered)
		x.model.Series.FirstByte(answered.Sub(x.arrived))
	}
	defer resp.Body.Close()
	if x.standsInFor(resp.StatusCode) {
		return errUnknownRoute
	}

	span.Answered(resp.StatusCode)
	x.body.Drop()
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
	x.expectUsage(resp, p)
	x.watchResponse(resp, p)
	if err := x.relay(resp); err != nil {
		if !x.interrupted(err) {
			span.Broke()
		}
		return fmt.Errorf("%w: %w", errBroken, err)
	}
	if route.IsGRPC(x.r) && isServerFault(cmp.Or(resp.Header.Get("Grpc-Status"), resp.Trailer.Get("Grpc-Status"))) {
		x.status = http.StatusInternalServerError // gRPC's errors travel in a 200.
	}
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
	return x.route.Rename(name)
}
