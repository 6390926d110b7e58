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
	// TenantLimit is the maxConcurrency of its tenant, if that is what held it.
	TenantLimit int
	// Batch is set if it was batch work, which found no spare room.
	Batch bool
}

// Refused returns the error for a request whose model cannot wake for a cause.
func Refused(m *catalog.Model, cause error) *WaitError {
	return &WaitError{Model: m.Key.Name, Why: catalog.Refused(cause)}
}

func (e *WaitError) Error() string {
	switch {
	case e.After == 0:
		return fmt.Sprintf("The model %q cannot be woken: %s. Ask its operator, or try again later.", e.Model, e.Why.Message())
	case e.TenantLimit > 0:
		return fmt.Sprintf("The model %q did not take the request within %v: your tenant may run only %d at once. Send fewer, or ask the operator to raise the tenant's maxConcurrency.", e.Model, e.After, e.TenantLimit)
	case e.Batch && e.Why.Cause == wait.Busy:
		return fmt.Sprintf("The model %q had no spare room for batch work within %v. Try again.", e.Model, e.After)
	case e.Why.Cause == wait.Busy:
		return fmt.Sprintf("The model %q had no room for the request within %v. Try again, or raise its holdTimeout or its replicas.", e.Model, e.After)
	case e.Why.Cause.Routine() || e.Why.Cause == wait.Pool:
		return fmt.Sprintf("The model %q was not ready within %v: %s. Try again, or raise its holdTimeout.", e.Model, e.After, e.Why.Message())
	}
	return fmt.Sprintf("The model %q was not ready within %v: %s. Try again later, or ask its operator.", e.Model, e.After, e.Why.Message())
}

// A waiter is a request in the queue. The model's mutex guards it until it is out.
type waiter struct {
	lease      *Lease
	done       chan struct{}
	assignment assignment
	refusal    error
	displaced  error // Set if it lost its place to another tenant's request.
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
	m, w := l.asked, &waiter{lease: l, done: make(chan struct{})}
	var ticket *dispatch.Ticket[*waiter]
	if m.update(func() { ticket, err = m.push(r, w) }); err != nil {
		return assignment{}, err
	}
	if !l.counted && !ticket.Capped {
		l.count(time.Now())
	}
	fallback, err := l.hold(ctx, w.done)
	m.update(func() { m.dispatcher.Remove(ticket) })

	if w.assignment.model == nil && ctx.Err() == nil && !r.Batch {
		m.Meter.Defer(time.Now())
	}

	// Its own model may have answered in the moment that it gave up.
	switch {
	case w.assignment.model != nil:
		if fallback.model != nil {
			fallback.model.release(l, dispatch.Inconclusive)
		}
		return w.assignment, nil
	case w.displaced != nil && !fallback.found():
		return assignment{}, w.displaced
	case w.refusal != nil && !fallback.found():
		return l.fallbackOrRefusal(ctx, r, w.refusal)
	}
	return fallback, err
}

// push queues a request, and makes room in a full queue if it may. The caller holds the mutex.
func (m *Model) push(r dispatch.Request, w *waiter) (*dispatch.Ticket[*waiter], error) {
	for {
		ticket, full := m.dispatcher.Push(r, w)
		if full == nil {
			return ticket, nil
		}
		madeRoom := m.displace(r, full) || !r.Batch && m.spill()
		if !madeRoom {
			return nil, full
		}
	}
}

// displace ends the requests that must give their place to r, and reports whether there were any.
func (m *Model) displace(r dispatch.Request, full error) bool {
	displaced := m.dispatcher.MakeRoom(r)
	for _, t := range displaced {
		t.Value.displaced = full
		close(t.Value.done)
	}
	return displaced != nil
}

// spill sends the next held request to any pod that is at its measured limit. The caller holds the mutex.
func (m *Model) spill() (sent bool) {
	ticket, slot := m.dispatcher.Spill(time.Now())
	if ticket != nil {
		ticket.Value.finish(m.assign(ticket.Value.lease, slot), nil)
	}
	return ticket != nil
}

// spillUpTo spills the requests that are ahead of one, and that one. It reports whether its hold is then done.
func (m *Model) spillUpTo(done <-chan struct{}) (isDone bool) {
	m.update(func() {
		for isDone = closed(done); !isDone && m.spill(); {
			isDone = closed(done)
		}
	})
	return isDone
}

func closed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// timedOut says why a request has been held for as long as it may be.
func (l *Lease) timedOut(limit time.Duration) *WaitError {
	m := l.asked
	err := &WaitError{Model: m.Spec().Settings.Model, After: limit, Why: cmp.Or(m.Why(time.Now()), wait.Wait{Cause: wait.Busy})}
	err.Batch = l.request.Batch
	m.mu.Lock()
	defer m.mu.Unlock()
	if err.Why.Cause == wait.Busy && m.dispatcher.AtLimit(&l.request.Request) {
		err.TenantLimit = l.tenantLimit()
	}
	return err
}

// beginHold tells the client that it is held. The limit is for all its holds together.
func (l *Lease) beginHold() (limit time.Duration, end func(error)) {
	s, since := l.asked.Spec().Settings, time.Now()
	limit = s.HoldTimeout
	if l.request.Client.BeginHold() {
		limit = s.HeartbeatHoldTimeout
	}
	return limit, func(err error) {
		l.held += max(time.Since(since), 1)
		l.request.Client.EndHold(l.held, err)
	}
}

// hold waits for done. It returns early with a fallback, or
// with the reason for giving up.
func (l *Lease) hold(ctx context.Context, done <-chan struct{}) (_ assignment, err error) {
	if closed(done) {
		return assignment{}, nil
	}
	limit, endHold := l.beginHold()
	defer func() { endHold(err) }()
	timeout := time.NewTimer(limit - l.held)
	defer timeout.Stop()
	var fallbackDue <-chan time.Time
	s := l.asked.Spec().Settings
	mayFallBack := s.FallbackModel+s.FallbackRemote != "" && !l.request.Batch && s.FallbackAfter <= limit
	if mayFallBack {
		fallbackDue = after(s.FallbackAfter - l.held)
	}
	for {
		select {
		case <-done:
			return assignment{}, nil
		case <-ctx.Done():
			return assignment{}, context.Cause(ctx)
		case <-timeout.C:
			return l.expire(done, limit, mayFallBack)
		case <-fallbackDue:
			fallbackDue = time.After(fallbackRecheck)
			if l.mayPassOverAPod() {
				continue
			}
			if p := l.tryFallback(); p.found() {
				return p, nil
			}
		}
	}
}

// after is time.After, but sets no timer for a time that has come, which is the usual case.
func after(d time.Duration) <-chan time.Time {
	if d > 0 {
		return time.After(d)
	}
	due := make(chan time.Time)
	close(due)
	return due
}

// expire ends a hold that has reached its limit. It waits for no first check: any fallback beats an error.
func (l *Lease) expire(done <-chan struct{}, limit time.Duration, mayFallBack bool) (assignment, error) {
	if !l.request.Batch && l.asked.spillUpTo(done) {
		return assignment{}, nil
	}
	if mayFallBack {
		if fallback := l.tryFallback(); fallback.found() {
			return fallback, nil
		}
	}
	return assignment{}, l.timedOut(limit)
}
