package activator

import (
	"context"
	"time"

	"github.com/rouse-scaler/rouse/internal/activator/dispatch"
)

func (a assignment) found() bool { return a.model != nil || a.remote }

// tryFallback never waits, nor wakes the fallback.
func (l *Lease) tryFallback() assignment {
	if m := l.fallbackModel(); m != nil {
		if a := m.try(l, l.request.Request); a.found() {
			return a
		}
	}
	return assignment{remote: !l.staysWithItsModel() && l.mayUseRemote()}
}

// fallbackOrRefusal ends the wait of a request whose model cannot wake.
func (l *Lease) fallbackOrRefusal(ctx context.Context, r dispatch.Request, refusal error) (assignment, error) {
	if m := l.undecidedFallback(); m != nil {
		if err := l.holdWhileRefused(ctx, m.decided()); err != nil {
			return assignment{}, err
		}
		if !l.asked.refusesNow() {
			return l.queue(ctx, r)
		}
	}
	if fallback := l.tryFallback(); fallback.found() {
		return fallback, nil
	}
	return assignment{}, Refused(l.asked.Spec(), refusal)
}

// holdWhileRefused waits for done, as long as the request may be held and its model cannot wake.
// Such a model keeps no queue, so the request looks at it from time to time.
func (l *Lease) holdWhileRefused(ctx context.Context, done <-chan struct{}) (err error) {
	limit, endHold := l.beginHold()
	defer func() { endHold(err) }()
	timeout := after(limit - l.held)
	for l.asked.refusesNow() {
		select {
		case <-done:
			return nil
		case <-timeout:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(fallbackRecheck):
		}
	}
	return nil
}

// mayPassOverAPod reports whether a fallback could now take the request from a
// better pod that runs, and has yet to be checked.
func (l *Lease) mayPassOverAPod() bool {
	return !closed(l.asked.decided()) || l.undecidedFallback() != nil
}

// undecidedFallback returns the fallback model while it is not known whether that is up, or nil.
func (l *Lease) undecidedFallback() *Model {
	if m := l.fallbackModel(); m != nil && !closed(m.decided()) {
		return m
	}
	return nil
}

// staysWithItsModel is true of a request that continues what one of the model's pods
// has, and of batch work, for which no one waits.
func (l *Lease) staysWithItsModel() bool { return l.request.Pod != "" || l.request.Batch }

// fallbackModel returns the one to try, or nil. A model that is merely busy keeps its requests.
func (l *Lease) fallbackModel() *Model {
	a := l.asked.activator
	spec := a.config.Catalog.Table().Find(l.asked.Key.Namespace, l.asked.Spec().Settings.FallbackModel)
	if spec == nil || l.staysWithItsModel() || l.asked.Serving() || !l.request.Client.MayUse(spec) {
		return nil
	}
	return a.Model(spec.Key)
}

// mayUseRemote keeps back a request that waits for its tenant's own limit, and not for the model.
func (l *Lease) mayUseRemote() bool {
	m := l.asked
	if m.Spec().Settings.FallbackRemote == "" {
		return false
	}
	m.mu.Lock()
	atLimit := m.dispatcher.AtLimit(&l.request.Request)
	m.mu.Unlock()
	return !atLimit && l.request.Client.MayUseRemote()
}
