package activator

import "context"

func (a assignment) found() bool { return a.model != nil || a.remote }

// tryFallback never waits for room. A model keeps a request that continues what one of
// its pods has, and batch work, for which no one waits.
func (l *Lease) tryFallback(ctx context.Context) assignment {
	if tied := l.request.Pod != ""; tied || l.request.Batch {
		return assignment{}
	}
	if a := l.tryFallbackModel(ctx); a.found() {
		return a
	}
	return assignment{remote: l.mayUseRemote()}
}

// tryFallbackModel never wakes the fallback. A model that is merely busy keeps its requests.
func (l *Lease) tryFallbackModel(ctx context.Context) assignment {
	a := l.asked.activator
	spec := a.config.Catalog.Table().Find(l.asked.Key.Namespace, l.asked.Spec().Settings.FallbackModel)
	if spec == nil || l.asked.Serving() || !l.request.Client.MayUse(spec) {
		return assignment{}
	}
	if m := a.CheckedModel(ctx, spec.Key); m != nil {
		return m.try(l, l.request.Request)
	}
	return assignment{}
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
