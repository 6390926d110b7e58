package activator

import "context"

func (a assignment) found() bool { return a.model != nil || a.remote }

// tryFallback never waits, nor wakes the fallback. It passes over no pod that has yet to be checked.
func (l *Lease) tryFallback() assignment {
	if l.staysWithItsModel() || !closed(l.asked.checked()) {
		return assignment{}
	}
	if m := l.fallbackModel(); m != nil {
		unchecked := !closed(m.checked())
		if a := m.try(l, l.request.Request); a.found() || unchecked {
			return a
		}
	}
	return assignment{remote: l.mayUseRemote()}
}

// fallbackOrRefusal ends the wait of a request whose model cannot wake.
func (l *Lease) fallbackOrRefusal(ctx context.Context, refusal error) (assignment, error) {
	if m := l.fallbackModel(); m != nil && !l.staysWithItsModel() {
		if err := m.AwaitFirstChecks(ctx); err != nil {
			return assignment{}, err
		}
	}
	if fallback := l.tryFallback(); fallback.found() {
		return fallback, nil
	}
	return assignment{}, Refused(l.asked.Spec(), refusal)
}

// staysWithItsModel is true of a request that continues what one of the model's pods
// has, and of batch work, for which no one waits.
func (l *Lease) staysWithItsModel() bool { return l.request.Pod != "" || l.request.Batch }

// fallbackModel returns the one to try, or nil. A model that is merely busy keeps its requests.
func (l *Lease) fallbackModel() *Model {
	a := l.asked.activator
	spec := a.config.Catalog.Table().Find(l.asked.Key.Namespace, l.asked.Spec().Settings.FallbackModel)
	if spec == nil || l.asked.Serving() || !l.request.Client.MayUse(spec) {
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
