package replay

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/replay/trace"
)

func sweep(t *testing.T, text string) Sweep {
	t.Helper()
	s, err := ParseSweep(text)
	require.NoError(t, err)
	return s
}

func TestParseSweep(t *testing.T) {
	for text, want := range map[string]string{
		"window=10s, 1m":              "10s 1m",
		"pool.main=2..5":              "2 3 4 5",
		"maxConcurrency=1..32":        "1 5 10 15 20 25 30 32",
		"capacityRPS=0.1..0.4:0.1":    "0.1 0.2 0.3 0.4",
		"idleTimeout=30s..2m:30":      "30s 1m 1m30s 2m",
		"cooldown-period=30s..6m":     "30s 1m 2m 3m 4m 5m 6m",
		"load-time=30m..1h30m:30m":    "30m 1h 1h30m",
		"minReplicasOnWake=1..6:2   ": "1 3 5 6",
	} {
		assert.Equal(t, want, strings.Join(sweep(t, text).Values, " "), text)
	}
	for text, want := range map[string]string{
		"window":           "want KEY=",
		"windw=1,2":        "did you mean window?",
		"window=5..1":      "rises",
		"window=1..5:0":    "rises",
		"window=1..NaN":    "want a range",
		"window=1..1000:1": "more than 100",
	} {
		_, err := ParseSweep(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestSweepFindsThePoolThatFits(t *testing.T) {
	// Three models take turns, so they all wait unless each has a GPU.
	tr := &trace.Trace{Models: []string{"", "b", "c"}}
	for i := range 120 {
		tr.Requests = append(tr.Requests, trace.Request{At: time.Duration(i) * 5 * time.Minute, Duration: time.Second, Model: int32(i % 3)})
	}
	q := Question{Setup: Setup{LoadTime: time.Minute}, Sweep: sweep(t, "pool.main=1..4")}
	report, err := q.Answer(t.Context(), tr, func(float64) {})
	require.NoError(t, err)
	assert.Equal(t, 120, report.choices[0].Total.Waited)
	require.NotNil(t, report.verdict().best)
	assert.Equal(t, "3", report.verdict().best.value)
	assert.Equal(t, 3, report.verdict().best.Total.Wakes)
}
