package history

import (
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

// An Outcome is how a wake has gone.
type Outcome string

// The outcomes.
const (
	UnderWay Outcome = "waking"
	Woke     Outcome = "woke"
	Unparked Outcome = "unparked" // It woke with no load.
	Failed   Outcome = "failed"
)

type wake struct {
	object  model.Ref
	started time.Time
	took    time.Duration // So far, if it is under way.
	outcome Outcome
}

// updateWake starts or ends the track's wake. It must be called before the reading
// is added to the series, since it looks at the previous point.
func (h *History) updateWake(t *track, r Reading, now time.Time) {
	loaded := r.LoadTime > 0 && r.LoadTime != t.loadTime
	if r.Ready == 0 || loaded {
		t.parked = r.Parked
	}
	switch w := t.wake; {
	case !r.WakeStarted.IsZero():
		if w == nil {
			t.wake = h.addWake(wake{object: r.Object, started: r.WakeStarted, outcome: UnderWay})
		}
		t.wake.took = now.Sub(t.wake.started)
	case t.parked && r.Ready > 0 && !r.Parked:
		h.endUnpark(t, r, now)
	case t.parked && r.Ready > 0: // The unpark is yet to be timed.
	case w != nil:
		t.wake, w.took, w.outcome = nil, now.Sub(w.started), Failed
		if loaded || r.Ready > 0 {
			w.outcome = Woke
		}
		// With several activators, the load time may be that of an earlier wake.
		if loaded && (w.took-r.LoadTime).Abs() < maxWakeLag {
			w.took = r.LoadTime
		}
	case loaded && r.LoadTime < maxWakeLag && t.last().ready == 0 && now.Sub(h.last) < minGap:
		// It began and ended between two readings. After a gap, as in a new scaler,
		// the load time may be that of a wake long ago.
		h.addWake(wake{object: r.Object, started: now.Add(-r.LoadTime), took: r.LoadTime, outcome: Woke})
	case r.FailedAt.After(t.failedAt): // It failed before any reading saw it.
		h.addFailure(t, r)
	}
	if r.Ready > 0 {
		t.failure = nil
	}
	if !r.FailedAt.IsZero() {
		t.failedAt = r.FailedAt
	}
	if loaded {
		t.loadTime = r.LoadTime
	}
}

// addFailure keeps only the latest of those in a row, or a crash loop would push out all other wakes.
func (h *History) addFailure(t *track, r Reading) {
	h.wakes = slices.DeleteFunc(h.wakes, func(w *wake) bool { return w == t.failure })
	started := r.FailedAt.Add(-r.FailedAfter)
	t.failure = h.addWake(wake{object: r.Object, started: started, took: r.FailedAfter, outcome: Failed})
}

// endUnpark records an unpark, which is often over between two readings.
func (h *History) endUnpark(t *track, r Reading, now time.Time) {
	switch w := t.wake; {
	case w != nil:
		if w.took, w.outcome = now.Sub(w.started), Unparked; r.UnparkTime > 0 && (w.took-r.UnparkTime).Abs() < maxWakeLag {
			w.took = r.UnparkTime
		}
	case r.UnparkTime > 0 && now.Sub(h.last) < minGap:
		h.addWake(wake{object: r.Object, started: now.Add(-r.UnparkTime), took: r.UnparkTime, outcome: Unparked})
	}
	t.wake, t.parked = nil, false
}

func (h *History) addWake(w wake) *wake {
	if len(h.wakes) == maxWakes {
		h.wakes = slices.Delete(h.wakes, 0, 1)
	}
	h.wakes = append(h.wakes, &w)
	return &w
}
