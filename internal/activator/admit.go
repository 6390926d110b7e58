package activator

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/rouse-scaler/rouse/internal/activator/dispatch"
	"github.com/rouse-scaler/rouse/internal/catalog"
)

// A Request is a request for a model, of any protocol.
type Request struct {
	dispatch.Request
	Client Client
}

// A Client is the side of a request that only its protocol knows. But for Cut, it is
// called only for a request that cannot be served at once, and on that request's goroutine.
type Client interface {
	Cutter
	// Buffer readies the request to be held, and returns the memory that it then takes.
	Buffer() (bytes int64, err error)
	// BeginHold reports whether the client is kept from timing out by
	// heartbeats. If so, it may be held for longer.
	BeginHold() (heartbeats bool)
	// EndHold is given the time that the request has been held in all, and the
	// reason if it was given up.
	EndHold(held time.Duration, err error)
	// MayUse reports whether the request may go to a fallback model.
	MayUse(fallback *catalog.Model) bool
	// MayUseRemote reports whether the model's remote would take it now.
	MayUseRemote() bool
}

// A Lease is an admitted request's right to a pod. It must be ended once.
type Lease struct {
	assignment

	asked   *Model
	request Request
	held    time.Duration
	counted bool // It is in the model's rate.
	visit   bool // It is no demand at all.

	holder Cutter
	cut    atomic.Bool
}

// Admit counts a request as demand, and returns its lease on a pod. If no pod
// has room it holds the request, until one has, the request is given up, or ctx
// ends. It fails with a *WaitError, an error of Push or Buffer, or ctx's cause.
func (m *Model) Admit(ctx context.Context, r Request) (*Lease, error) {
	l := &Lease{asked: m, request: r, holder: r.Client}
	now := time.Now()
	if l.tenantLimit() == 0 {
		l.count(now)
	}
	l.enter(m, now)
	if err := l.acquire(ctx, r.Request); err != nil {
		l.End(dispatch.Inconclusive)
		return nil, err
	}
	if !l.counted {
		l.count(time.Now())
	}
	return l, nil
}

// count adds the request to the model's rate. That of a tenant with a maxConcurrency
// is added only once the limit lets it by, since more pods would not help it before.
func (l *Lease) count(now time.Time) {
	if !l.request.Batch && l.asked.Meter.Count(now) {
		l.asked.announceRise()
	}
	l.counted = true
}

// enter counts the request as open at a model, until depart.
func (l *Lease) enter(m *Model, now time.Time) {
	if l.request.Batch {
		m.Meter.EnterBatch(now)
	} else {
		m.Meter.Enter(now)
	}
}

func (l *Lease) depart(m *Model) {
	if l.request.Batch {
		m.Meter.DepartBatch(time.Now())
	} else {
		m.Meter.Depart(time.Now())
	}
}

func (l *Lease) tenantLimit() int { return l.asked.activator.Tenant(l.request.Tenant).MaxConcurrency }

// Fallback returns the model that serves in place of the one that was asked for, or nil.
func (l *Lease) Fallback() *catalog.Model {
	if l.model == l.asked {
		return nil
	}
	return l.model.Spec()
}

// Remote reports whether the request is to go to its model's remote. It then has no pod.
func (l *Lease) Remote() bool { return l.remote }

// Retry moves the lease from a pod or a remote that has not taken the request, as
// Admit would. After an error, End is all that may be called.
func (l *Lease) Retry(ctx context.Context) error {
	r := l.request.Request
	r.Retry = !l.remote
	r.Returning = l.remote
	l.release(dispatch.Unreachable)
	return l.acquire(ctx, r)
}

// End ends the request.
func (l *Lease) End(outcome dispatch.Outcome) {
	l.release(outcome)
	if l.held > 0 && !l.request.Batch {
		l.asked.Series.held(l.held)
	}
	if !l.visit {
		l.depart(l.asked)
	}
}

func (l *Lease) acquire(ctx context.Context, r dispatch.Request) (err error) {
	if l.assignment = l.asked.try(l, r); l.model == nil {
		l.assignment, err = l.queue(ctx, r)
	}
	if err == nil && !l.remote && l.model != l.asked {
		l.model.Meter.Arrive(time.Now())
	}
	return err
}

// try never waits.
func (m *Model) try(l *Lease, r dispatch.Request) assignment {
	m.mu.Lock()
	defer m.mu.Unlock()
	if slot, ok := m.dispatcher.Try(r, time.Now()); ok {
		return m.assign(l, slot)
	}
	return assignment{}
}

func (l *Lease) release(outcome dispatch.Outcome) {
	m := l.model
	if m == nil {
		return
	}
	l.assignment = assignment{}
	m.release(l, outcome)
	if m != l.asked {
		l.depart(m)
	}
}
