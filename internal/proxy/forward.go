package proxy

import (
	"errors"
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/rouse-scaler/rouse/internal/route"
	"github.com/rouse-scaler/rouse/internal/upstream"
)

// forward sends the request to a pod and streams the answer back. It releases
// the place. If it returns an error, no part of an answer has been sent.
func (x *exchange) forward(p place) error {
	defer p.Release()
	defer func(sent time.Time) { x.onPod = time.Since(sent) }(time.Now())
	if p.fallback != nil {
		p.fallback.Meter.Arrive(time.Now())
		defer func() { p.fallback.Meter.Depart(time.Now()) }()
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
	if _, relayed := errors.AsType[*podError](err); err == nil || relayed {
		return err
	}
	if errors.Is(err, upstream.ErrUnreachable) {
		p.Unreachable()
	}
	x.blame(p, err)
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
	if err != nil {
		span.Answered(0)
		return err
	}
	defer resp.Body.Close()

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
		// Only a broken connection keeps the client from taking this for the whole.
		x.blame(p, err)
		panic(http.ErrAbortHandler)
	}
	return nil
}

// blame logs a failure, unless it was the client's doing.
func (x *exchange) blame(p place, err error) {
	if x.r.Context().Err() == nil && x.body.Err() == nil && !errors.Is(err, errClientGone) {
		x.Log.Warn("a pod failed a request", zap.Stringer("model", x.model.Key), zap.String("pod", p.Addr), zap.Error(err))
	}
}
