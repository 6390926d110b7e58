package proxy

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/activator"
	"github.com/rouse-scaler/rouse/internal/activator/dispatch"
	"github.com/rouse-scaler/rouse/internal/model/wait"
	"github.com/rouse-scaler/rouse/internal/proxy/route"
)

// fallbackRecheck is how often a held request looks again at a fallback that
// was not ready for it.
const fallbackRecheck = 250 * time.Millisecond

// A place is a request's turn on a pod.
type place struct {
	dispatch.Target
	lease *dispatch.Lease // Nil for a call that is no work.
	// fallback is set if the pod is not of the model that was asked for.
	fallback *activator.Model
}

// placeOf returns the zero place if there is no lease.
func placeOf(lease *dispatch.Lease, fallback *activator.Model) place {
	if lease == nil {
		return place{}
	}
	return place{lease.Target, lease, fallback}
}

// acquire finds the request a place, holding it if need be. returning means
// that it had one before, on a pod that could not be reached.
func (x *exchange) acquire(returning bool) (place, error) {
	// A small body is read ahead, so that any failed start can be repeated.
	if x.body.Small() {
		if _, err := x.body.All(); err != nil {
			return place{}, err
		}
	}
	if lease := x.model.Gate.Try(); lease != nil {
		return placeOf(lease, nil), nil
	}
	// Over HTTP/1, a client's departure goes unnoticed until its body has been
	// read. A gRPC body may have no end, but is over HTTP/2.
	if !route.IsGRPC(x.r) {
		if _, err := x.body.All(); err != nil {
			return place{}, err
		}
		x.route.FindStream()
	}
	ticket, err := x.model.Gate.Join(dispatch.Request{Arrived: x.arrived, Bytes: x.body.Reserved(), Returning: returning})
	if err != nil {
		return place{}, err
	}

	fallback, gaveUp := x.hold(ticket)
	lease, refused := ticket.Leave()
	switch {
	case lease != nil && fallback.lease != nil:
		fallback.lease.Release(dispatch.Inconclusive)
		fallthrough
	case lease != nil:
		return placeOf(lease, nil), nil
	case fallback.lease != nil:
		return fallback, nil
	case refused != nil:
		if p := x.fallbackPlace(); p.lease != nil {
			return p, nil
		}
		return place{}, unavailable(x.object, refused)
	}
	return place{}, gaveUp
}

// hold waits for the ticket's turn. It returns early with a place on the
// fallback model, or with the reason for giving up.
func (x *exchange) hold(ticket *dispatch.Ticket) (place, error) {
	select {
	case <-ticket.Done():
		return place{}, nil
	default:
	}
	s, since := &x.object.Settings, time.Now()
	defer func() { x.held += max(time.Since(since), 1) }()
	span := x.span.Hold()
	defer span.End()
	span.Waits(x.model.Why)

	limit := s.HoldTimeout
	if x.route.TakesComments() && s.HeartbeatAfter > 0 && s.HeartbeatAfter < limit {
		limit = s.HeartbeatHoldTimeout
		if !x.beat.started() {
			x.beat = startHeartbeat(x.w, s.HeartbeatAfter, x.held)
		}
		// Once released, a request that has had no heartbeat gets none: the pod's
		// own status and headers are worth more.
		defer x.beat.stopUnlessStarted()
	}
	timeout := time.NewTimer(limit - x.held)
	defer timeout.Stop()
	var tryFallback <-chan time.Time
	if s.FallbackModel != "" {
		tryFallback = time.After(s.FallbackAfter - x.held)
	}

	for {
		select {
		case <-ticket.Done():
			return place{}, nil
		case <-x.r.Context().Done():
			return place{}, context.Cause(x.r.Context())
		case <-timeout.C:
			span.Waits(x.model.Why)
			return place{}, &waitError{model: s.Model, after: limit, why: cmp.Or(x.model.Why(time.Now()), wait.Wait{Cause: wait.Busy})}
		case <-tryFallback:
			if p := x.fallbackPlace(); p.lease != nil {
				return p, nil
			}
			tryFallback = time.After(fallbackRecheck)
		}
	}
}

// fallbackPlace never waits and never wakes the fallback. A model that is merely
// busy keeps its requests.
func (x *exchange) fallbackPlace() place {
	o := x.Catalog.Table().Find(x.object.Ref.Namespace, x.object.Settings.FallbackModel)
	if o == nil || x.model.Gate.Serving() || x.guard(o) != nil {
		return place{}
	}
	m := x.Fleet.Model(o.Key())
	if m == nil {
		return place{}
	}
	return placeOf(m.Gate.Try(), m)
}

// rename gives the request the name that the pod's server expects.
func (x *exchange) rename(p place) error {
	o, name := x.object, x.asked
	if p.fallback != nil {
		o, name = p.fallback.Object(), o.Settings.FallbackModel
	}
	if p.Settings.ServedName != "" && !slices.Contains(o.Settings.Aliases, name) {
		name = p.Settings.ServedName
	}
	return x.route.Rename(name)
}

// cause prefers what ended the request over the error that this led to.
func (x *exchange) cause(err error) error {
	if upload := x.body.Err(); upload != nil {
		return &uploadError{upload}
	}
	if cause := context.Cause(x.r.Context()); cause != nil && !errors.Is(err, cause) {
		return cause
	}
	return err
}
