package activator

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/rouse-scaler/rouse/internal/activator/dispatch"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model/wait"
)

// fallbackRecheck is how often a held request looks again at a fallback that
// was not ready for it.
const fallbackRecheck = 250 * time.Millisecond

// A WaitError ends a request that no pod took. Its text is fit for the client.
type WaitError struct {
	Model string
	Why   wait.Wait
	After time.Duration // The limit that it was held to; zero if it was refused.
}

// Refused returns the error for a request whose model cannot wake for a cause.
func Refused(m *catalog.Model, cause error) *WaitError {
	return &WaitError{Model: m.Key.Name, Why: catalog.Refused(cause)}
}

func (e *WaitError) Error() string {
	switch {
	case e.After == 0:
		return fmt.Sprintf("The model %q cannot be woken: %s. Ask its operator, or try again later.", e.Model, e.Why.Message())
	case e.Why.Cause == wait.Busy:
		return fmt.Sprintf("The model %q had no room for the request within %v. Try again, or raise its holdTimeout or its replicas.", e.Model, e.After)
	case e.Why.Cause.Routine() || e.Why.Cause == wait.Pool:
		return fmt.Sprintf("The model %q was not ready within %v: %s. Try again, or raise its holdTimeout.", e.Model, e.After, e.Why.Message())
	}
	return fmt.Sprintf("The model %q was not ready within %v: %s. Try again later, or ask its operator.", e.Model, e.After, e.Why.Message())
}

// A waiter is a request in the queue. The model's mutex guards it until it is out.
type waiter struct {
	done       chan struct{}
	assignment assignment
	refusal    error
}

func (w *waiter) finish(p assignment, refusal error) {
	w.assignment, w.refusal = p, refusal
	close(w.done)
}

// queue holds a request until it has a pod, with its own model or the fallback.
func (l *Lease) queue(ctx context.Context, r dispatch.Request) (_ assignment, err error) {
	if r.Bytes, err = l.request.Client.Buffer(); err != nil {
		return assignment{}, err
	}
	m, w := l.asked, &waiter{done: make(chan struct{})}
	var ticket *dispatch.Ticket[*waiter]
	if m.update(func() { ticket, err = m.dispatcher.Push(r, w) }); err != nil {
		return assignment{}, err
	}
	fallback, err := l.hold(ctx, w.done)
	m.update(func() { m.dispatcher.Remove(ticket) })

	// Its own model may have answered in the moment that it gave up.
	switch {
	case w.assignment.model != nil:
		if fallback.model != nil {
			fallback.release(dispatch.Inconclusive)
		}
		return w.assignment, nil
	case w.refusal != nil && fallback.model == nil:
		if fallback = l.tryFallback(); fallback.model == nil {
			return assignment{}, Refused(m.Spec(), w.refusal)
		}
		return fallback, nil
	}
	return fallback, err
}

// hold waits for done. It returns early with a pod of the fallback model, or
// with the reason for giving up.
func (l *Lease) hold(ctx context.Context, done <-chan struct{}) (_ assignment, err error) {
	select {
	case <-done:
		return assignment{}, nil
	default:
	}
	s, since := l.asked.Spec().Settings, time.Now()
	limit := s.HoldTimeout
	if l.request.Client.BeginHold() {
		limit = s.HeartbeatHoldTimeout
	}
	defer func() {
		l.held += max(time.Since(since), 1)
		l.request.Client.EndHold(l.held, err)
	}()
	timeout := time.NewTimer(limit - l.held)
	defer timeout.Stop()
	var fallbackDue <-chan time.Time
	if s.FallbackModel != "" {
		fallbackDue = time.After(s.FallbackAfter - l.held)
	}
	for {
		select {
		case <-done:
			return assignment{}, nil
		case <-ctx.Done():
			return assignment{}, context.Cause(ctx)
		case <-timeout.C:
			return assignment{}, &WaitError{Model: s.Model, After: limit, Why: cmp.Or(l.asked.Why(time.Now()), wait.Wait{Cause: wait.Busy})}
		case <-fallbackDue:
			if p := l.tryFallback(); p.model != nil {
				return p, nil
			}
			fallbackDue = time.After(fallbackRecheck)
		}
	}
}

// tryFallback never waits and never wakes the fallback. A model that is merely
// busy keeps its requests.
func (l *Lease) tryFallback() assignment {
	a := l.asked.activator
	spec := a.config.Catalog.Table().Find(l.asked.Key.Namespace, l.asked.Spec().Settings.FallbackModel)
	if spec == nil || l.asked.Serving() || !l.request.Client.MayUse(spec) {
		return assignment{}
	}
	if m := a.Model(spec.Key); m != nil {
		return m.try(l.request.Request)
	}
	return assignment{}
}
