package proxy

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/rouse-scaler/rouse/internal/activator/dispatch"
	"github.com/rouse-scaler/rouse/internal/proxy/route"
	"github.com/rouse-scaler/rouse/internal/proxy/upstream"
)

// forward has a request served at its place, and releases that.
func (x *exchange) forward(p place) error {
	m, sent := cmp.Or(p.fallback, x.model), time.Now()
	if p.fallback != nil {
		m.Meter.Arrive(sent)
		defer func() { m.Meter.Depart(time.Now()) }()
	}
	outcome := dispatch.Inconclusive
	defer func() {
		if p.lease.Release(outcome) {
			x.Log.Warn("a pod keeps failing, and is ejected until it succeeds", zap.Stringer("model", m.Key), zap.String("pod", p.Addr))
		}
	}()

	err := x.send(p)
	if outcome = x.outcome(err); outcome == dispatch.Served {
		m.Served(p.Target)
	}
	if x.reached {
		x.onPod = time.Since(sent)
	}
	return err
}

// outcome judges the pod by how a request on it has ended.
func (x *exchange) outcome(err error) dispatch.Outcome {
	switch {
	case errors.Is(err, upstream.ErrUnreachable):
		return dispatch.Unreachable
	case errors.Is(err, errUpstream) && !x.interrupted(err), x.failedGRPC:
		return dispatch.Failed
	case x.status >= http.StatusInternalServerError && x.status != http.StatusNotImplemented:
		return dispatch.Failed
	case err == nil && x.status < http.StatusBadRequest:
		return dispatch.Served
	}
	return dispatch.Inconclusive
}

// interrupted reports whether err came of the client's leaving, or of a shutdown.
func (x *exchange) interrupted(err error) bool {
	return x.r.Context().Err() != nil || x.body.Err() != nil || errors.Is(err, errClientGone)
}

// send passes the request to a pod and streams the answer back. Unless the
// error is an errBroken, no part of the pod's answer has been sent.
func (x *exchange) send(p place) error {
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
	if _, refused := errors.AsType[*podError](err); err == nil || refused || errors.Is(err, errUnknownRoute) {
		return err
	}
	if !x.interrupted(err) {
		x.Log.Warn("a pod failed a request", zap.Stringer("model", x.model.Key), zap.String("pod", p.Addr), zap.Error(err))
	}
	return errors.Join(errUpstream, err)
}

func (x *exchange) roundTrip(p place) error {
	span := x.span.Forward(p.Addr, x.r.Header)
	defer span.End()
	req := upstream.Request{
		Addr: p.Addr, H2C: p.H2C && x.r.Header["Upgrade"] == nil || route.IsGRPC(x.r),
		Method: x.r.Method, Host: x.r.Host, Target: x.route.Target(),
		Header: x.r.Header, Body: x.body, Trailer: x.r.Trailer, Informed: x,
	}
	if p.Behind > 0 {
		req.Host = p.Addr // A mesh finds the Service by it.
	}
	resp, err := x.pods.Do(x.r.Context(), &req)
	x.reached = upstream.Reached(err)
	if err != nil {
		span.Answered(0)
		return err
	}
	defer resp.Body.Close()
	if x.standsInFor(resp.StatusCode) {
		return errUnknownRoute
	}

	span.Answered(resp.StatusCode)
	x.body.Drop()
	x.beat.stop()
	x.status = resp.StatusCode
	if x.route.Kind == route.Work {
		x.model.Series.FirstByte(time.Since(x.arrived))
	}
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
	if err := x.relay(resp); err != nil {
		if !x.interrupted(err) {
			span.Broke()
		}
		return fmt.Errorf("%w: %w", errBroken, err)
	}
	x.failedGRPC = route.IsGRPC(x.r) && isServerFault(cmp.Or(resp.Header.Get("Grpc-Status"), resp.Trailer.Get("Grpc-Status")))
	return nil
}
