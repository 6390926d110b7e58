package capacity

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/model"
)

func TestNewRevisionStartsAfreshAndTakesThePlaceOfTheOld(t *testing.T) {
	old := Estimate{Revision: "a", Generation: 3, Age: 1000, LoadTime: time.Minute}
	assert.Equal(t, old, Best("", Estimate{}, old), "with no pods, it stays")
	assert.Equal(t, old, Best("a", Estimate{Revision: "a", Generation: 1, Age: 5}, old))
	assert.Equal(t, Estimate{Revision: "b", Generation: 4}, Best("b", old, Estimate{}))

	// A new scaler has begun on the new pods before it is handed the old estimate.
	var shelf Shelf
	ref := model.Ref{Name: "m"}
	shelf.Put(ref, old)
	young := Estimate{Revision: "b", Generation: 1, Age: 2}
	assert.False(t, shelf.Put(ref, young))
	assert.True(t, shelf.Put(ref, Best("b", young, old)))
	assert.False(t, shelf.Put(ref, old))
}

// full is a second of a pod that runs four streams of 20 steps, while others wait.
var full = Sample{
	Pod: "p", Open: 8, Waiting: 4, Flowing: 4, Ended: 4,
	Steps: 80, TimedStreams: 4, TimedSteps: 80, QueuedAbove: 10,
}

func TestSeveralActivatorsTeachWhatOneWould(t *testing.T) {
	var one, two Learner
	settings := new(model.Settings)
	for range 30 {
		one.Learn(settings, []Sample{full}, true)
		unaware := full.Times(0.25)
		unaware.QueuedAbove = 0
		two.Learn(settings, ByPod([]Sample{unaware, full.Times(0.75)}), true)
	}
	c := one.Capacity(settings)
	assert.InDelta(t, 4, c.AtOnce, 1e-9)
	assert.InDelta(t, 4, c.RPS, 1e-9)
	assert.Equal(t, 5, c.Limit)
	assert.Equal(t, c, two.Capacity(settings))
}

func TestWaitForALongPromptIsNoQueue(t *testing.T) {
	for bytes, queued := range map[int64]bool{100: true, 400_000: false} {
		var o Observer
		now := time.Unix(0, 0)
		running := &Request{Streamed: true}
		o.Sent(running, "p", now)
		o.Began(running, now)
		o.Sent(&Request{Streamed: true, Bytes: bytes}, "p", now)
		running.Stepped(50)
		samples := o.Samples(now.Add(time.Second))
		require.Len(t, samples, 1)
		assert.Equal(t, queued, samples[0].queued(0), bytes)
	}
}

func TestRequestThatIsOvertakenIsInNoQueueUnlessBothCameTogether(t *testing.T) {
	for gap, queued := range map[time.Duration]bool{time.Millisecond: true, 300 * time.Millisecond: false} {
		var o Observer
		now := time.Unix(0, 0)
		o.Sent(&Request{Streamed: true}, "p", now)
		later := &Request{Streamed: true}
		o.Sent(later, "p", now.Add(gap))
		o.Began(later, now.Add(gap+time.Millisecond))
		later.Stepped(50)
		assert.Equal(t, queued, o.Samples(now.Add(time.Second))[0].queued(0), gap)
	}
}

func TestNoSamplesSpoilAnEstimate(t *testing.T) {
	chance := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		var l Learner
		settings := &model.Settings{TargetTPOT: time.Duration(chance.IntN(3)) * 20 * time.Millisecond}
		for range 50 {
			var s Sample
			sums := s.sums()
			for _, field := range append(sums[:], &s.QueuedAbove) {
				*field = []float64{0, 0, 1e-9, 0.5, 1, 7, 1e6}[chance.IntN(7)]
			}
			l.Learn(settings, []Sample{s}, chance.IntN(2) == 0)
			c := l.Capacity(settings)
			require.GreaterOrEqual(t, c.Limit, 0, "%+v", l.Estimate)
			require.True(t, c.RPS == 0 && c.AtOnce == 0 || c.RPS > 0 && c.AtOnce >= 1, "%+v", c)
		}
	}
}

func TestRoomIsForgottenOnceAPodTakesMore(t *testing.T) {
	var l Learner
	settings := new(model.Settings)
	for range 3 {
		l.Learn(settings, []Sample{{Open: 2, Refusals: 1, RefusedLoad: 2}}, true)
	}
	require.Equal(t, 2, l.Capacity(settings).Limit)
	for range 150 {
		l.Learn(settings, []Sample{{Open: float64(l.Capacity(settings).Limit)}}, true)
	}
	assert.Zero(t, l.Capacity(settings).Limit)
}
