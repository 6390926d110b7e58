package meter

import (
	"sync/atomic"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/window"
)

// outcomes is the part of a Meter that follows how requests fare.
type outcomes struct {
	ended, failed, answered, slow tally

	unanswered  atomic.Int64
	silentSince stamp // Meaningful only while unanswered is above zero.
}

// Sent records that a request is on its way to a pod. The caller must then call
// either Answered or Unanswered.
func (m *Meter) Sent(now time.Time) {
	// Stamp first: a reader must never find a new request beside an old stamp.
	if m.unanswered.Load() == 0 {
		m.silentSince.swap(now)
	}
	m.unanswered.Add(1)
}

// Answered records that a pod has begun to answer a request that was sent at a time.
func (m *Meter) Answered(sent, now time.Time) {
	m.silentSince.swap(now)
	m.unanswered.Add(-1)
	m.answered.add(now)
	if now.Sub(sent) >= model.SlowAnswer {
		m.slow.add(now)
	}
}

// Unanswered records that a request has left its pod with no answer.
func (m *Meter) Unanswered() { m.unanswered.Add(-1) }

// Ended counts a request that has ended.
func (m *Meter) Ended(now time.Time, failed bool) {
	m.ended.add(now)
	if failed {
		m.failed.add(now)
	}
}

// Ailing reports whether any request has lately failed or been answered slowly.
func (m *Meter) Ailing(now time.Time) bool { return m.failed.count(now)+m.slow.count(now) > 0 }

// Outcomes returns all but Hold, which only the queue knows.
func (m *Meter) Outcomes(now time.Time) model.Outcomes {
	o := model.Outcomes{Failed: m.failed.count(now), Slow: m.slow.count(now)}
	// Each window has its own bucket edges, so a part may outlast its whole by a moment.
	o.Ended, o.Answered = max(m.ended.count(now), o.Failed), max(m.answered.count(now), o.Slow)
	if m.unanswered.Load() > 0 {
		o.Silence = max(now.Sub(m.silentSince.load()), 0)
	}
	return o
}

// A tally is a window that takes no memory until its first event, since most
// models of a large catalog have none.
type tally struct{ window atomic.Pointer[window.Window] }

func (t *tally) add(now time.Time) {
	if t.window.Load() == nil {
		t.window.CompareAndSwap(nil, window.New(model.OutcomeWindow, now))
	}
	t.window.Load().Add(now)
}

func (t *tally) count(now time.Time) int {
	if w := t.window.Load(); w != nil {
		return w.Count(now)
	}
	return 0
}
