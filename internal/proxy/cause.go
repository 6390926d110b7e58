package proxy

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/rouse-scaler/rouse/internal/model/wait"
)

// Looks at a request's cause grow rarer as its wait grows, between these bounds.
const (
	leastInterval = 250 * time.Millisecond
	mostInterval  = 5 * time.Second
)

// An explainer says why a model's requests wait.
type explainer interface {
	Why(now time.Time) wait.Wait
}

// A causeWatch finds the cause that took the most of a wait. The first and the last
// tell little: every wake begins with "starting", and ends with "loading".
type causeWatch struct {
	model explainer
	since time.Time

	mu      sync.Mutex
	latest  wait.Cause
	counted time.Time // The wait until then is in shares.
	shares  []causeShare
	timer   *time.Timer
	stopped bool
}

type causeShare struct {
	cause wait.Cause
	took  time.Duration
}

func watchCause(m explainer) *causeWatch {
	now := time.Now()
	w := &causeWatch{model: m, since: now, counted: now, latest: wait.Busy}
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
	if w.stopped {
		return
	}
	w.latest = cmp.Or(cause, w.latest)
	w.countUntil(now)
	quarter := now.Sub(w.since) / 4
	w.timer.Reset(min(max(quarter, leastInterval), mostInterval))
}

// countUntil puts the time that has not been counted down to the latest cause.
func (w *causeWatch) countUntil(now time.Time) {
	i := slices.IndexFunc(w.shares, func(s causeShare) bool { return s.cause == w.latest })
	if i < 0 {
		i = len(w.shares)
		w.shares = append(w.shares, causeShare{cause: w.latest})
	}
	w.shares[i].took += now.Sub(w.counted)
	w.counted = now
}

func (w *causeWatch) stop() wait.Cause {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = true
	w.timer.Stop()
	w.countUntil(time.Now())
	return slices.MaxFunc(w.shares, func(a, b causeShare) int { return cmp.Compare(a.took, b.took) }).cause
}
