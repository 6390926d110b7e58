package scrape

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/model"
)

func TestSum(t *testing.T) {
	const page = `# TYPE vllm:waiting gauge
vllm:waiting{engine="0"} 2
vllm:waiting{engine="1",note="} 9"} 1.5
vllm:waiting_long 100
both:ways 1
both_ways 2
# TYPE latency histogram
latency_bucket{le="+Inf"} 7
latency_sum 3
latency_count 7
broken NaN
`
	metrics, err := parse(strings.NewReader(page))
	require.NoError(t, err)
	for name, want := range map[string]float64{"vllm:waiting": 3.5, "vllm.waiting": 3.5, "both:ways": 1, "latency_count": 7} {
		got, err := metrics.sum(name)
		require.NoError(t, err)
		assert.Equal(t, want, got, name)
	}
	for _, name := range []string{"vllm:wait", "broken"} {
		_, err := metrics.sum(name)
		assert.ErrorContains(t, err, name)
	}
}

func TestOperationsOverTime(t *testing.T) {
	var s series
	start := time.Unix(0, 0)
	s.add(map[string]result{"a": {value: 900}}, start.Add(-retention))
	for i, results := range []map[string]result{
		{"a": {value: 10}},
		{"a": {value: 30}, "b": {value: 50}},
		{"a": {err: errors.New("timeout")}, "b": {value: 60}},
		{"a": {value: 5}, "b": {value: 75}}, // a restarted.
	} {
		s.add(results, start.Add(time.Duration(i)*interval))
	}
	for op, want := range map[model.Operation]float64{
		model.Last: 80, model.Avg: 65, model.Min: 10, model.Max: 90, model.Count: 4, model.Rate: 50.0 / 15,
	} {
		assert.InDelta(t, want, s.reduce(op), 1e-9, op)
	}
}
