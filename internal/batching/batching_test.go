package batching

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// run returns when each request had its first token and its last.
func run(shape Shape, within time.Duration, requests ...Sequence[int]) (first, last []time.Duration) {
	e := Engine[int]{Shape: shape}
	for i := range requests {
		requests[i].Value = i
		e.Add(&requests[i])
	}
	first = make([]time.Duration, len(requests))
	last = make([]time.Duration, len(requests))
	var now time.Duration
	for stretch := e.Plan(within); stretch.Steps > 0; stretch = e.Plan(within) {
		now += stretch.Time
		e.Finish(stretch, func(s *Sequence[int], before, _ int) {
			if before == 0 {
				first[s.Value] = now
			}
			last[s.Value] = now
		})
	}
	return first, last
}

func TestRequestsWaitForASlotOrForMemory(t *testing.T) {
	r := Sequence[int]{Input: 10, Output: 5}
	for _, shape := range []Shape{{Step: 1, Slots: 2}, {Step: 1, Slots: 9, Memory: 44}} {
		for _, within := range []time.Duration{0, time.Hour} {
			first, last := run(shape, within, r, r, r)
			assert.Equal(t, []time.Duration{1, 1, 6}, first)
			assert.Equal(t, []time.Duration{5, 5, 10}, last)
		}
	}
}

func TestLongPromptSlowsTheOthers(t *testing.T) {
	shape := Shape{Step: 1000, Prompt: 1, Request: 100, Slots: 2}
	first, last := run(shape, 0,
		Sequence[int]{Input: 192, Output: 3},
		Sequence[int]{Input: 10_000, Cached: 1000, Output: 1})
	assert.Equal(t, []time.Duration{9192, 9192 + 2100}, first)
	assert.EqualValues(t, 9192+2100+1100, last[0])
}

func TestRequestThatExceedsTheMemoryRunsAlone(t *testing.T) {
	_, last := run(Shape{Step: 1, Slots: 2, Memory: 5}, 0, Sequence[int]{Input: 9, Output: 2}, Sequence[int]{Input: 9})
	assert.Equal(t, []time.Duration{2, 3}, last)
}

func TestParseShape(t *testing.T) {
	for _, text := range []string{"llama", "llama, slots=8", "step=20ms,prompt=40us,memory=9000"} {
		shape, err := ParseShape(text)
		require.NoError(t, err, text)
		again, err := ParseShape(shape.String())
		require.NoError(t, err, text)
		assert.Equal(t, shape, again, text)
	}
	for text, want := range map[string]string{
		"":             "want one of llama, ollama, vllm",
		"vlm":          "want one of",
		"slots=4":      "want the time of a step",
		"step=20":      "step: want a time with its unit",
		"vllm,slot=4":  "did you mean slots?",
		"vllm,slots=0": "slots: ",
	} {
		_, err := ParseShape(text)
		assert.ErrorContains(t, err, want, text)
	}
}
