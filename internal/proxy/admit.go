package proxy

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/rouse-scaler/rouse/internal/activator"
	"github.com/rouse-scaler/rouse/internal/activator/dispatch"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/proxy/route"
)

// This file makes an exchange an activator.Client.

// admit returns the request's lease on a pod.
func (x *exchange) admit() (*activator.Lease, error) {
	// A small body is read ahead, so that it can be sent again after a failed dial.
	if x.body.Small() {
		if _, err := x.body.All(); err != nil {
			return nil, err
		}
	}
	if route.IsGRPC(x.r) {
		x.body.AllowPauses()
	}
	r := dispatch.Request{Tenant: x.tenant, Batch: x.batch, Arrived: x.arrived, Pod: x.pod, ByID: x.byID}
	if x.spec.Settings.PrefixAffinity || x.spec.Weighted() {
		r.Affinity = x.route.Affinity()
	}
	r.Draw = cmp.Or(r.Affinity, rand.Uint64()) //nolint:gosec // It only spreads the requests.
	if err := x.body.WillStream(); err != nil {
		return nil, err
	}
	return x.model.Admit(x.ctx, activator.Request{Request: r, Client: x})
}

// Buffer reads the whole body, since over HTTP/1 a client's departure goes
// unnoticed until then. A gRPC body may have no end, so it waits in its stream's window.
func (x *exchange) Buffer() (int64, error) {
	if !route.IsGRPC(x.r) {
		if _, err := x.body.All(); err != nil {
			return 0, err
		}
		x.route.Search()
	}
	x.account.Hold(x.model.Key)
	return x.account.Used(), nil
}

// BeginHold starts the heartbeats of a stream whose SDKs can take them. Batch
// work gets none, since a 429 could not follow them.
func (x *exchange) BeginHold() (heartbeats bool) {
	x.holdSpan = x.span.Hold()
	x.causeWatch = watchCause(x.model)
	s := x.spec.Settings
	due := s.HeartbeatAfter > 0 && s.HeartbeatAfter < s.HoldTimeout
	heartbeats = due && x.route.TakesComments() && !x.batch
	if heartbeats && !x.beat.started() {
		x.beat = startHeartbeat(x.w, s.HeartbeatAfter, x.held)
	}
	return heartbeats
}

// EndHold spares a request that has had no heartbeat yet from getting any: the
// pod's own status and headers are worth more.
func (x *exchange) EndHold(held time.Duration, err error) {
	x.beat.stopUnlessStarted()
	x.held = held
	x.waitCause = x.causeWatch.stop()
	if gaveUp, ok := errors.AsType[*activator.WaitError](err); ok {
		x.waitCause = gaveUp.Why.Cause
	}
	x.holdSpan.Waited(x.waitCause)
	x.holdSpan.End()
}

// MayUse keeps a request from a route that the fallback's own clients may not call.
func (x *exchange) MayUse(fallback *catalog.Model) bool { return x.guard(fallback) == nil }

// Cut ends a request that has held up another model for drainTimeout, or at all if it is batch work.
func (x *exchange) Cut() {
	if socket := x.socket.Load(); socket != nil {
		go socket.goAway()
		return
	}
	const lastWords = time.Second
	cause := errCut
	if x.batch {
		cause = errGaveWay
	}
	x.interrupt(cause, time.Now().Add(lastWords))
}
