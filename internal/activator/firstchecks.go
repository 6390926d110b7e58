package activator

import (
	"context"
	"slices"

	"github.com/rouse-scaler/rouse/internal/activator/dispatch"
)

// A model may be added with pods that run, as every model is when an activator starts.
// Until those are checked it looks asleep. So nothing that holds only of a sleeping
// model is done before then, such as sending its requests to a fallback.

// firstChecks are the checks of the pods that a model has when it is added. The
// model's mutex guards them.
type firstChecks struct {
	pods []*dispatch.Pod // Those that have no result yet.
	done chan struct{}   // Closed when none is left.
	// decided is closed when it is known whether the model is up: with done, or as soon as a pod passes.
	decided chan struct{}
}

func newFirstChecks(pods []*dispatch.Pod) firstChecks {
	return firstChecks{pods: slices.Clone(pods), done: make(chan struct{}), decided: make(chan struct{})}
}

func (f *firstChecks) pending() bool { return len(f.pods) > 0 }

func (f *firstChecks) answered(p *dispatch.Pod) {
	f.pods = slices.DeleteFunc(f.pods, func(other *dispatch.Pod) bool { return other == p })
}

// settleFirstChecks releases those who need wait no longer. The caller holds the mutex.
func (m *Model) settleFirstChecks() {
	f := &m.firstChecks
	if closed(f.done) {
		return
	}
	// A pod that has gone, as all do at shutdown, will never have a result.
	f.pods = slices.DeleteFunc(f.pods, func(p *dispatch.Pod) bool { return !needsCheck(p, false) })
	if !f.pending() {
		close(f.done)
	}
	if isDecided := !f.pending() || m.dispatcher.HasPod(); isDecided && !closed(f.decided) {
		close(f.decided)
	}
}

func (m *Model) checked() <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.firstChecks.done
}

func (m *Model) decided() <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.firstChecks.decided
}

// AwaitState waits until it is known whether the model is up. It fails with ctx's cause.
func (m *Model) AwaitState(ctx context.Context) error { return await(ctx, m.decided()) }

// AwaitPods waits until it is known which of the model's pods run. It fails with ctx's cause.
func (m *Model) AwaitPods(ctx context.Context) error { return await(ctx, m.checked()) }

func await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Starting reports whether a model of the first table still has pods to check.
func (a *Activator) Starting() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.atStart = slices.DeleteFunc(a.atStart, closed)
	return len(a.atStart) > 0
}
