package history

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/model"
)

var (
	began = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	llama = model.Ref{Namespace: "default", Name: "llama"}
	qwen  = model.Ref{Namespace: "default", Name: "qwen"}
)

func at(seconds float64) time.Time { return began.Add(time.Duration(seconds * float64(time.Second))) }

// play records what each second's function returns, from 1 to last.
func play(last int, readings func(second int) []Reading) *History {
	h := New(began)
	for second := 1; second <= last; second++ {
		h.Record(at(float64(second)), slices.Values(readings(second)))
	}
	return h
}

func (h *History) both() Report { return h.Report(h.last, []model.Ref{llama, qwen}) }

func TestOnlyChangesAreKept(t *testing.T) {
	h := play(2000, func(second int) []Reading {
		r := Reading{Object: llama}
		if second >= 100 && second < 1900 {
			r.Level, r.Replicas = Level{Rate: 1.5, Desired: 2, Ready: 1}, 2
		}
		return []Reading{r, {Object: qwen}}
	})
	past := h.both().Objects["default/llama"]
	assert.Equal(t, [][4]float32{{100, 1.5, 2, 1}, {1900, 0, 0, 0}}, past.Points)
	assert.InDelta(t, 1, past.ReplicaHours, 1e-9, "a replica that is not ready is paid for too")
	assert.Len(t, h.tracks, 1, "a model that never woke has no state")
}

func TestThePastExpiresButNotItsCost(t *testing.T) {
	r := play(2*spanSeconds, func(second int) []Reading {
		return []Reading{{Object: llama, Level: Level{Ready: min(360/second, 1)}}, {Object: qwen, Level: Level{Ready: 1}}}
	}).both()
	assert.Empty(t, r.Objects["default/llama"].Points)
	assert.InDelta(t, 0.1, r.Objects["default/llama"].ReplicaHours, 1e-9)
	assert.Equal(t, [][4]float32{{1, 0, 0, 1}}, r.Objects["default/qwen"].Points)
}

func TestVariantsShareOneRate(t *testing.T) {
	level := Level{Rate: 3, Desired: 1, Ready: 1}
	r := play(1, func(int) []Reading {
		return []Reading{{Object: llama, Level: level}, {Object: qwen, Level: level, Secondary: true}}
	}).both()
	assert.Equal(t, [][4]float32{{1, 3, 2, 2}}, r.Total.Points)
}

func TestABriefReplicaOutlastsTheNoiseOfTheRate(t *testing.T) {
	past := play(3000, func(second int) []Reading {
		r := Reading{Object: llama, Level: Level{Rate: float64(10 + second%3)}}
		if second == 50 {
			r.Ready = 1
		}
		return []Reading{r}
	}).both().Objects["default/llama"]
	require.Len(t, past.Points, maxPoints)
	assert.Subset(t, past.Points, [][4]float32{{50, 12, 0, 1}, {51, 10, 0, 0}, {3000, 10, 0, 0}})
	assert.Zero(t, past.From)
}

func TestManyBusyModelsShareOneBudget(t *testing.T) {
	readings := make([]Reading, 5000)
	for i := range readings {
		readings[i].Object = model.Ref{Namespace: "default", Name: fmt.Sprint(i)}
	}
	readings[0].Object = llama
	h := play(120, func(second int) []Reading {
		for i := range readings {
			readings[i].Level = Level{Rate: float64(second), Ready: second % 2}
		}
		if second < 100 { // Those that came first must give room back.
			return readings[:100]
		}
		return readings
	})
	room := 0
	for _, track := range h.tracks {
		room += cap(track.points)
	}
	assert.LessOrEqual(t, room, pointBudget*5/4)
	past := h.both().Objects["default/llama"]
	assert.EqualValues(t, past.Points[0][0], past.From, "what was dropped is unknown, not zero")
}

func TestWakes(t *testing.T) {
	waking := Reading{WakeStarted: at(0.5)}
	woke := func(loadTime time.Duration) Reading { return Reading{Level: Level{Ready: 1}, LoadTime: loadTime} }
	parked, unparking := Reading{Replicas: 1, Parked: true}, Reading{Replicas: 1, Parked: true, WakeStarted: at(1.5)}
	untimed, unparked := Reading{Level: Level{Ready: 1}, Parked: true}, Reading{Level: Level{Ready: 1}, UnparkTime: 250 * time.Millisecond}
	for name, test := range map[string]struct {
		readings []Reading
		want     []Wake
	}{
		"an unpark":         {[]Reading{parked, unparking, untimed, unparked, unparked}, []Wake{{"default/llama", 1.5, 0.25, Unparked}}},
		"a quick unpark":    {[]Reading{parked, unparked, unparked}, []Wake{{"default/llama", 1.75, 0.25, Unparked}}},
		"a failed unpark":   {[]Reading{parked, unparking, {WakeStarted: at(1.5)}, woke(2 * time.Second)}, []Wake{{"default/llama", 1.5, 2, Woke}}},
		"under way":         {[]Reading{waking, waking}, []Wake{{"default/llama", 0.5, 1.5, UnderWay}}},
		"timed by a meter":  {[]Reading{waking, woke(750 * time.Millisecond)}, []Wake{{"default/llama", 0.5, 0.75, Woke}}},
		"a stale load time": {[]Reading{waking, woke(time.Minute)}, []Wake{{"default/llama", 0.5, 1.5, Woke}}},
		"given up":          {[]Reading{waking, {}}, []Wake{{"default/llama", 0.5, 1.5, Failed}}},
		"between readings":  {[]Reading{{}, woke(time.Second / 4), woke(time.Second / 4)}, []Wake{{"default/llama", 1.75, 0.25, Woke}}},
		"before the start":  {[]Reading{woke(time.Minute)}, []Wake{}},
		"another variant's": {[]Reading{{Secondary: true, WakeStarted: at(0.5)}}, []Wake{}},
	} {
		t.Run(name, func(t *testing.T) {
			h := play(len(test.readings), func(second int) []Reading {
				r := test.readings[second-1]
				r.Object = llama
				return []Reading{r}
			})
			assert.Equal(t, test.want, h.both().Wakes)
		})
	}
}

func TestFailedLoadIsListedOnce(t *testing.T) {
	h := play(9, func(second int) []Reading {
		quick := Reading{Object: llama, FailedAt: at(float64(min(second, 2)) - 0.9), FailedAfter: 10 * time.Millisecond}
		slow := Reading{Object: qwen}
		if second >= 3 && second <= 4 {
			slow.WakeStarted = at(2.5)
		}
		if second >= 4 {
			slow.FailedAt, slow.FailedAfter = at(3.9), 2*time.Second
		}
		return []Reading{quick, slow}
	})
	wakes := h.both().Wakes
	require.Len(t, wakes, 2)
	assert.Equal(t, []Outcome{Failed, Failed}, []Outcome{wakes[0].Outcome, wakes[1].Outcome})
	assert.InDelta(t, 0.01, wakes[1].Seconds, 0.001)
}

func TestOnlyTheLatestWakesAreKept(t *testing.T) {
	wakes := play(1000, func(second int) []Reading {
		if second%2 == 0 {
			return []Reading{{Object: llama, WakeStarted: at(float64(second))}}
		}
		return []Reading{{Object: llama}}
	}).both().Wakes
	require.Len(t, wakes, maxWakes)
	assert.EqualValues(t, 1000, wakes[0].Started)
}

func TestDeletedModelsAreForgotten(t *testing.T) {
	h := play(3600, func(int) []Reading {
		return []Reading{{Object: llama, Replicas: 1, WakeStarted: began}, {Object: qwen, Replicas: 1, WakeStarted: began}}
	})
	h.Retain(func(ref model.Ref) bool { return ref == qwen })
	r := h.both()
	assert.NotContains(t, r.Objects, "default/llama")
	assert.Equal(t, []Wake{{"default/qwen", 0, 3600, UnderWay}}, r.Wakes)
	assert.InDelta(t, 2, r.Total.ReplicaHours, 1e-9)
}

func TestTimeWithNoReadingsIsAGap(t *testing.T) {
	h := New(began)
	assert.Equal(t, []Gap{{0, 2}}, h.Report(at(2), nil).Gaps)
	for _, second := range []float64{3, 4, 5, 20, 21} {
		h.Record(at(second), slices.Values([]Reading{}))
	}
	assert.Equal(t, []Gap{{0, 3}, {5, 20}}, h.Report(at(22), nil).Gaps)
	assert.Equal(t, []Gap{{0, 3}, {5, 20}, {21, 30}}, h.Report(at(30), nil).Gaps)

	for i := range 2 * maxGaps {
		h.Record(at(float64(100+10*i)), slices.Values([]Reading{}))
	}
	require.Len(t, h.both().Gaps, maxGaps)
	assert.Zero(t, h.both().Gaps[0].From)
}

func TestNewScalerDoesNotTakeAnOldLoadTimeForAWake(t *testing.T) {
	h := New(began)
	for _, second := range []float64{3, 4} {
		h.Record(at(second), slices.Values([]Reading{{Object: llama, Level: Level{Ready: 1}, LoadTime: time.Second}}))
	}
	assert.Empty(t, h.both().Wakes)
}
