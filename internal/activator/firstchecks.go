package activator

import (
	"context"
	"slices"

	"github.com/rouse-scaler/rouse/internal/activator/dispatch"
)

// A model may be added with pods that run, as every model is when an activator starts.
// Until those are checked it looks asleep. So its requests are neither refused nor sent
// to a fallback before then, and a question about its pods waits.

// firstChecks are the checks of the pods that a model has when it is added. The
// model's mutex guards them.
type firstChecks struct {
	pods []*dispatch.Pod // Those that have no result yet.
	done chan struct{}   // Closed when none is left.
}

func newFirstChecks(pods []*dispatch.Pod) firstChecks {
	f := firstChecks{pods: slices.Clone(pods), done: make(chan struct{})}
	if !f.pending() {
		close(f.done)
	}
	return f
}

func (f *firstChecks) pending() bool { return len(f.pods) > 0 }

// drop stops waiting for some of the pods.
func (f *firstChecks) drop(which func(*dispatch.Pod) bool) {
	if !f.pending() {
		return
	}
	f.pods = slices.DeleteFunc(f.pods, which)
	if !f.pending() {
		close(f.done)
	}
}

// checked returns a channel that is closed once it is known which of the model's pods run.
func (m *Model) checked() <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.firstChecks.done
}

// AwaitFirstChecks waits until it is known which of the model's pods run. It fails with ctx's cause.
func (m *Model) AwaitFirstChecks(ctx context.Context) error {
	select {
	case <-m.checked():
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
