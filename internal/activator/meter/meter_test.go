package meter

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rouse-scaler/rouse/internal/model"
)

var start = time.Unix(1_700_000_000, 0)

func at(seconds int) time.Time { return start.Add(time.Duration(seconds) * time.Second) }

func settings(window time.Duration) *model.Settings {
	return &model.Settings{Window: window, IdleTimeout: 30 * time.Second, WakeTimeout: 100 * time.Second}
}

func TestEdgeComesOnlyAfterASilence(t *testing.T) {
	edges := 0
	m := New(settings(30*time.Second), start, func() { edges++ })
	request := func(from, to int) { m.Arrive(at(from)); m.Depart(at(to)) }

	request(0, 1)
	assert.Equal(t, 1, edges)
	request(28, 500)
	request(527, 530)
	assert.Equal(t, 1, edges)
	request(559, 561)
	assert.Equal(t, 2, edges)
}

func TestWakeOutlivesItsClientAndEndsAtAReadyPod(t *testing.T) {
	edges := 0
	m := New(settings(30*time.Second), start, func() { edges++ })
	m.Queue(at(1), 1, false)
	m.Queue(at(2), 2, false)
	m.Queue(at(3), 0, false)
	assert.Equal(t, model.Demand{WakeStarted: at(1)}, m.Demand(at(50)))
	assert.Equal(t, 1, edges)

	m.Loaded(at(61))
	took, ok := m.Queue(at(61), 0, true)
	assert.True(t, ok)
	assert.Equal(t, time.Minute, took)
	assert.Equal(t, model.Demand{LastActive: at(61), LoadTime: time.Minute}, m.Demand(at(61)))
}

func TestOnlyANewRequestRestartsAWakeThatTimedOut(t *testing.T) {
	m := New(settings(30*time.Second), start, func() {})
	m.Queue(at(0), 2, false)
	m.Queue(at(200), 1, false)
	assert.Equal(t, at(0), m.Demand(at(200)).WakeStarted)
	m.Queue(at(201), 2, false)
	assert.Equal(t, at(201), m.Demand(at(201)).WakeStarted)
}

func TestChangingTheWindowKeepsTheCount(t *testing.T) {
	m := New(settings(30*time.Second), start, func() {})
	m.Arrive(at(0))
	m.Arrive(at(15))
	m.Configure(settings(time.Minute), false, at(16))
	m.Arrive(at(17))
	assert.Equal(t, 3, m.Demand(at(18)).Arrivals)

	m.Configure(settings(10*time.Second), false, at(19))
	assert.Equal(t, 2, m.Demand(at(19)).Arrivals, "the first is too old for the shorter window")
	assert.Zero(t, m.Demand(at(40)).Arrivals)
}

func TestRecordingDoesNotAllocate(t *testing.T) {
	m := New(settings(30*time.Second), start, func() {})
	assert.Zero(t, testing.AllocsPerRun(100, func() { m.Arrive(start); m.Depart(start) }))
}

func TestOutcomesCostARequestNoAllocation(t *testing.T) {
	m := New(settings(time.Minute), start, func() {})
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		m.Sent(at(1))
		m.Answered(at(1), at(2))
		m.Ended(at(3), false)
	}))
}

func TestOnlyAnAnswerEndsASilence(t *testing.T) {
	m := New(settings(time.Minute), start, func() {})
	m.Sent(at(10))
	m.Sent(at(20))
	m.Sent(at(25))
	m.Unanswered()
	assert.Equal(t, 20*time.Second, m.Outcomes(at(30)).Silence)
	m.Answered(at(20), at(35))
	assert.Equal(t, 5*time.Second, m.Outcomes(at(40)).Silence)
	m.Unanswered()
	assert.Zero(t, m.Outcomes(at(50)).Silence)
}

func TestOnlyARiseIsAnnounced(t *testing.T) {
	m := New(settings(30*time.Second), start, func() {})
	rises := func(second, arrivals int) (n int) {
		for range arrivals {
			if m.Count(start.Add(time.Duration(second) * time.Second)) {
				n++
			}
		}
		return n
	}
	assert.Positive(t, rises(0, 100))
	for second := 1; second < 60; second++ {
		rises(second, 100)
	}
	assert.Zero(t, rises(60, 110))
	assert.Positive(t, rises(61, 130))
}

func TestEarlierRequestCannotCancelAnOrderToSleep(t *testing.T) {
	m := New(settings(time.Hour), start, func() {})
	m.Arrive(at(100))
	m.Depart(at(100))
	ordered := at(98) // By a clock that is behind.
	m.Sleep(ordered, at(101))
	assert.Less(t, m.Demand(at(101)).LastArrival.Add(10*time.Second), ordered, "even after a slow report")

	m.Arrive(at(102))
	assert.Equal(t, at(102), m.Demand(at(102)).LastArrival)
	m.Sleep(ordered, at(1000))
	assert.Equal(t, at(102), m.Demand(at(1000)).LastArrival, "an order that is learnt late goes by its time")
}
