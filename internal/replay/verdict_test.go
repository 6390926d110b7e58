package replay

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rouse-scaler/rouse/internal/replay/chart"
	"github.com/rouse-scaler/rouse/internal/replay/sim"
)

func outcome(value string, gpuHours float64, p95Seconds, failed int) choice {
	return choice{value, sim.Result{Total: sim.Outcome{Requests: 100, GPUHours: gpuHours, P95: time.Duration(p95Seconds) * time.Second, Failed: failed}}}
}

func sweepOf(choices ...choice) *Report {
	return &Report{question: Question{Sweep: Sweep{Key: "k"}, AcceptWait: 2 * time.Second}, choices: choices}
}

func TestVerdict(t *testing.T) {
	shorterMean := outcome("b", 5.05, 0, 0)
	longerMean := outcome("a", 5, 0, 0)
	longerMean.Total.Mean = time.Second
	for name, test := range map[string]struct {
		choices []choice
		want    []string
	}{
		"the cheapest within the wait": {[]choice{outcome("a", 9, 0, 0), outcome("b", 5, 2, 0), outcome("c", 4, 3, 0)}, []string{"is k=b:"}},
		"a near tie":                   {[]choice{outcome("a", 5, 2, 0), outcome("b", 5.09, 1, 0), outcome("c", 5.2, 0, 0)}, []string{"is k=b:", "in cost: a."}},
		"a tie in p95 too":             {[]choice{longerMean, shorterMean}, []string{"is k=b:"}},
		"no failures before cost":      {[]choice{outcome("a", 3, 0, 1), outcome("b", 5, 2, 0)}, []string{"is k=b:", "k=a costs 3.00 GPU-hours, but fails 1 of 100"}},
		"all fail":                     {[]choice{outcome("a", 5, 0, 4), outcome("b", 5, 1, 2)}, []string{"is k=b:", "It fails 2 of 100"}},
		"only a slow one fails none":   {[]choice{outcome("a", 5, 0, 4), outcome("b", 5, 9, 0)}, []string{"is k=a:", "It fails 4 of 100", "0, are with k=b"}},
		"too slow or too many fail":    {[]choice{outcome("a", 5, 3, 0), outcome("b", 5, 0, 6)}, []string{"No choice"}},
	} {
		for range 2 {
			for _, want := range test.want {
				assert.Contains(t, strings.Join(sweepOf(test.choices...).Verdict(), " "), want, name)
			}
			slices.Reverse(test.choices)
		}
	}
}

func TestSweepChartIsSortedAndMarksTies(t *testing.T) {
	series := sweepOf(outcome("a", 9, 0, 0), outcome("b", 2, 7, 3), outcome("c", 5, 1, 0), outcome("d", 5.001, 1, 0), outcome("e", 5.05, 2, 0)).sweepChart().Series
	assert.Equal(t, []chart.Series{
		{Name: "k", Style: chart.LineOfDots, Points: []chart.Point{{X: 2, Y: 7, Label: "b*"}, {X: 5, Y: 1}, {X: 5.05, Y: 2, Label: "e"}, {X: 9, Label: "a"}}},
		{Name: "* fails requests", Style: chart.Dots, Points: []chart.Point{{X: 2, Y: 7}}},
		{Name: "best", Style: chart.Dots, Points: []chart.Point{{X: 5, Y: 1, Label: "c = d"}}},
		{Name: "ties with the best", Style: chart.Rings, Points: []chart.Point{{X: 5, Y: 1}, {X: 5.05, Y: 2}}},
	}, series)
}
