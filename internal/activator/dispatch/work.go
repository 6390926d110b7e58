package dispatch

import (
	"math"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

// keep is the share of the past that Work keeps each time a request finishes.
const keep = 1 - 1.0/model.WorkSamples

// A workMeter sums the time that requests spend on pods, while they spend it.
type workMeter struct {
	model.Work
	workMark
	until time.Time
}

// A workMark is a reading of a meter, by which it can take one request's time out again.
type workMark struct {
	busySeconds float64 // The time with any request open, decayed as Seconds is.
	finished    int
}

func (m *workMeter) mark() workMark { return m.workMark }

// advance adds the time since the last call, for which so many requests were on pods.
func (m *workMeter) advance(inFlight int, now time.Time) {
	if inFlight > 0 {
		seconds := now.Sub(m.until).Seconds()
		m.Seconds, m.busySeconds = m.Seconds+float64(inFlight)*seconds, m.busySeconds+seconds
	}
	m.until = now
}

// end is for a request that has left its pod.
func (m *workMeter) end(began workMark, outcome Outcome) {
	if outcome == Served || outcome == Inconclusive {
		m.finish()
	} else {
		m.forget(began)
	}
}

func (m *workMeter) finish() {
	m.Seconds, m.Done, m.busySeconds = m.Seconds*keep, (m.Done+1)*keep, m.busySeconds*keep
	m.finished++
}

// forget takes out what is left of a failed request's time, which says nothing
// of how long the work takes.
func (m *workMeter) forget(began workMark) {
	left := m.busySeconds - began.busySeconds*math.Pow(keep, float64(m.finished-began.finished))
	m.Seconds = max(m.Seconds-left, 0)
}
