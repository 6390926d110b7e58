package proxy

import (
	"errors"
	"net/http"
	"time"

	"github.com/rouse-scaler/rouse/internal/activator"
	"github.com/rouse-scaler/rouse/internal/activator/dispatch"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/proxy/accesslog"
	"github.com/rouse-scaler/rouse/internal/proxy/upstream"
)

// forward admits a request, and tries pods until one takes it or it cannot be sent again.
func (x *exchange) forward(s scope) (err error) {
	answered := false
	if x.route.MayBeStored() {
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
	if err := x.prepareCount(); err != nil {
		return err
	}
	x.span = x.Tracer.Request(x.r, x.id, x.model.Key, x.arrived)
	lease, err := x.admit()
	if err != nil {
		x.record(err)
		return err
	}
	defer func() { // Deferred, since a write to the client may panic.
		outcome := x.outcome(err)
		x.record(err)
		if x.job.ID != "" {
			x.followJob(lease)
		}
		lease.End(outcome)
	}()
	for {
		var again bool
		if again, err = x.try(lease); !again {
			return err
		}
		if err = lease.Retry(x.ctx); err != nil {
			return err
		}
	}
}

// try sends the request where its lease says. It reports whether nothing has had it, so that it can be sent again.
func (x *exchange) try(lease *activator.Lease) (again bool, err error) {
	if lease.Remote() {
		err = x.sendToRemote()
		return errors.Is(err, errNotTaken), err
	}
	err = x.send(destination{lease.Target, lease.Fallback(), lease})
	if x.reached {
		x.onPod = time.Since(x.timing.sent)
		x.workload = lease.Variant
		x.podName = lease.Name
	}
	return errors.Is(err, upstream.ErrUnreachable) && !x.body.Spent(), err
}

// record puts a request that has ended into the metrics, the trace and the access log.
func (x *exchange) record(err error) {
	x.beat.stop()
	if err != nil {
		status := answerFor(x.cause(err)).status
		// Clients hang up when they have what they want, so their answer keeps its status.
		hungUp := status == statusClientLeft && errors.Is(err, errBroken) && !errors.Is(err, errUnread)
		if !hungUp {
			x.status = status
		}
	}
	x.model.Series.Ended(x.status)
	if x.batch && x.status == http.StatusTooManyRequests {
		x.model.Series.BatchDeferred()
	}
	now := time.Now()
	failed := x.failed(now)
	x.model.Meter.Ended(now, failed)
	x.model.Tally(x.tenant, model.Tally{Requests: 1, Failed: oneIf(failed), Remote: oneIf(x.remote != "")})
	x.model.Served(x.answerOfPod(failed))
	used := x.countTokens(err)
	perToken := x.timePerToken(used)
	if x.remote != "" {
		x.model.Series.RemoteEnded(x.remote, x.tenant, x.status, used.Tokens)
	} else if perToken > 0 {
		x.model.PerToken(perToken)
	}
	x.span.Timed(x.timeToFirstToken(), perToken)
	x.span.Answered(x.status)
	x.span.End()
	x.AccessLog.Add(accesslog.Entry{
		ID:         x.id,
		Arrived:    x.arrived,
		Model:      x.model.Key,
		Tenant:     x.tenant,
		Batch:      x.batch,
		Status:     x.status,
		Held:       x.held,
		WaitCause:  x.waitCause,
		Workload:   x.workload,
		Pod:        x.podName,
		Remote:     x.remote,
		OnPod:      x.onPod,
		FirstToken: x.timeToFirstToken(),
		Usage:      used,
	})
}

func oneIf(condition bool) uint64 {
	if condition {
		return 1
	}
	return 0
}

// answerOfPod has no workload if the request reached none.
func (x *exchange) answerOfPod(failed bool) activator.Answer {
	a := activator.Answer{Workload: x.workload, Status: x.status, Failed: failed}
	if t := &x.timing; !t.firstToken.IsZero() {
		a.FirstToken = t.firstToken.Sub(t.sent)
	}
	if x.status < http.StatusBadRequest {
		a.Duration = x.onPod
	}
	return a
}

// failed reports whether a request that has ended went without its answer,
// through no fault of its own.
func (x *exchange) failed(now time.Time) bool {
	if x.batch && (x.status == statusClientLeft || x.status == http.StatusTooManyRequests) {
		return false // It is meant to wait, and to give way.
	}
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
	case err != nil && errors.Is(x.cause(err), errGaveWay):
		return dispatch.Inconclusive
	case errors.Is(err, errUpstream) && !x.interrupted(err):
		return dispatch.Dropped
	case x.blamesServer():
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
