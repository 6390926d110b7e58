package proc

import (
	"context"
	"fmt"
	"math"
	"net/http"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// scraper leaves no connection, goroutine or compressor behind in the process.
var scraper = &http.Client{Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true}}

// Metrics holds, for each family, the sum over its series: of their values,
// or for a summary or a histogram of their counts.
type Metrics map[string]float64

// Get returns NaN for a family that is absent, so that it never passes for 0.
func (m Metrics) Get(name string) float64 {
	if value, ok := m[name]; ok {
		return value
	}
	return math.NaN()
}

// Metrics scrapes the process.
func (p *Process) Metrics(ctx context.Context) (Metrics, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+p.AdminAddr+"/metrics", nil)
	if err != nil {
		return nil, err
	}
	resp, err := scraper.Do(req)
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", req.URL, resp.Status)
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(resp.Body)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", req.URL, err)
	}
	sums := Metrics{}
	for name, family := range families {
		for _, m := range family.GetMetric() {
			sums[name] += m.GetGauge().GetValue() + m.GetCounter().GetValue() +
				float64(m.GetSummary().GetSampleCount()+m.GetHistogram().GetSampleCount())
		}
	}
	return sums, nil
}

// Expect scrapes the process, and fails unless a family sums to want.
func (p *Process) Expect(ctx context.Context, name string, want int) error {
	m, err := p.Metrics(ctx)
	if err == nil && m.Get(name) != float64(want) {
		return fmt.Errorf("%s is %v, not %d", name, m.Get(name), want)
	}
	return err
}
