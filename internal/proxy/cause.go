package proxy

import (
	"cmp"
	"sync"
	"time"

	"github.com/rouse-scaler/rouse/internal/activator"
	"github.com/rouse-scaler/rouse/internal/model/wait"
)

// leastInterval is the least time between two looks at a request's cause.
const leastInterval = 250 * time.Millisecond

// A causeWatch finds the main cause of a wait. The first tells little, as every wake
// begins with "starting". It looks whenever the wait has doubled, which is cheap, so
// the last look falls in the wait's second half.
type causeWatch struct {
	model *activator.Model
	since time.Time

	mu      sync.Mutex
	cause   wait.Cause
	timer   *time.Timer
	stopped bool
}

func watchCause(m *activator.Model) *causeWatch {
	w := &causeWatch{model: m, since: time.Now(), cause: wait.Busy}
	w.mu.Lock()
	defer w.mu.Unlock()
	// A look takes much stack, which the request would keep for as long as it is held.
	w.timer = time.AfterFunc(0, w.look)
	return w
}

func (w *causeWatch) look() {
	now := time.Now()
	cause := w.model.Why(now).Cause // It has none if the request is being released.
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.stopped {
		w.cause = cmp.Or(cause, w.cause)
		w.timer.Reset(max(now.Sub(w.since), leastInterval))
	}
}

func (w *causeWatch) stop() wait.Cause {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = true
	w.timer.Stop()
	return w.cause
}
