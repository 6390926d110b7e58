package activator

import (
	"context"
	"slices"

	"github.com/rouse-scaler/rouse/internal/activator/probe"
	"github.com/rouse-scaler/rouse/internal/model"
)

// A model may be added with pods that run, as every model is when an activator starts.
// Until those are checked it looks asleep: its requests would go to a fallback, and
// its stored responses would not be found. This file lets them wait for the truth.

// firstChecks are the checks of the pods that a model has when it is added.
type firstChecks struct {
	done   <-chan struct{}
	finish func()
}

// newFirstChecks gives a silent pod no more than the time of one check.
func newFirstChecks() firstChecks {
	ctx, finish := context.WithTimeout(context.Background(), probe.Timeout)
	return firstChecks{done: ctx.Done(), finish: finish}
}

func (f firstChecks) pending() bool { return !closed(f.done) }

// finishFirstChecks does so if every pod has answered. The caller holds the mutex.
func (m *Model) finishFirstChecks() {
	if !m.firstChecks.pending() {
		return
	}
	for _, c := range m.checks {
		if !c.answered {
			return
		}
	}
	m.firstChecks.finish()
}

// CheckedModel is like Model, but waits until it is known which of the model's
// pods run, or ctx ends. It takes no lock once that is known.
func (a *Activator) CheckedModel(ctx context.Context, key model.Key) *Model {
	m := a.Model(key)
	if m != nil && m.firstChecks.pending() {
		select {
		case <-m.firstChecks.done:
		case <-ctx.Done():
		}
	}
	return m
}

// Starting reports whether a model of the first table still has pods to check.
func (a *Activator) Starting() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.ContainsFunc(a.atStart, firstChecks.pending)
}
