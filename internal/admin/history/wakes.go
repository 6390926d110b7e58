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
	switch w := t.wake; {
	case !r.WakeStarted.IsZero():
		if w == nil {
			t.wake = h.addWake(wake{object: r.Object, started: r.WakeStarted, outcome: UnderWay})
		}
		t.wake.took = now.Sub(t.wake.started)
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
	}
	if loaded {
		t.loadTime = r.LoadTime
	}
}

func (h *History) addWake(w wake) *wake {
	if len(h.wakes) == maxWakes {
		h.wakes = slices.Delete(h.wakes, 0, 1)
	}
	h.wakes = append(h.wakes, &w)
	return &w
}
