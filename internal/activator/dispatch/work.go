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
	single   float64 // What Seconds would be had one request been open throughout.
	finished int
}

func (m *workMeter) mark() workMark { return m.workMark }

// advance adds the time since the last call, for which so many requests were on pods.
func (m *workMeter) advance(inFlight int, now time.Time) {
	if inFlight > 0 {
		seconds := now.Sub(m.until).Seconds()
		m.Seconds, m.single = m.Seconds+float64(inFlight)*seconds, m.single+seconds
	}
	m.until = now
}

func (m *workMeter) finish() {
	m.Seconds, m.Done, m.single = m.Seconds*keep, (m.Done+1)*keep, m.single*keep
	m.finished++
}

// forget takes out what is left of a failed request's time, which says nothing
// of how long the work takes.
func (m *workMeter) forget(began workMark) {
	left := m.single - began.single*math.Pow(keep, float64(m.finished-began.finished))
	m.Seconds = max(m.Seconds-left, 0)
}
