package rig

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/prometheus/common/expfmt"
	prom "github.com/prometheus/common/model"

	"github.com/rouse-scaler/rouse/internal/admin/status"
)

var adminClient = &http.Client{Timeout: Patience}

// Metrics returns a model's series from /metrics, summed by name. With no
// model, it returns the series that are about the process.
func (p *Process) Metrics(ctx context.Context, model string) (map[string]float64, error) {
	body, err := p.get(ctx, "/metrics")
	if err != nil {
		return nil, err
	}
	parser := expfmt.NewTextParser(prom.LegacyValidation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("metrics of %s: %w", p.Name, err)
	}
	sums := make(map[string]float64)
	for _, family := range families {
		samples, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, family)
		if err != nil {
			return nil, fmt.Errorf("metrics of %s: %w", p.Name, err)
		}
		for _, s := range samples {
			if string(s.Metric["model_name"]) == model && (model == "" || string(s.Metric["namespace"]) == p.install.Namespace) {
				sums[string(s.Metric[prom.MetricNameLabel])] += float64(s.Value)
			}
		}
	}
	return sums, nil
}

// Status returns the answer to /api/v1/models.
func (p *Process) Status(ctx context.Context) (got status.Status, err error) {
	body, err := p.get(ctx, "/api/v1/models")
	if err == nil {
		err = json.Unmarshal(body, &got)
	}
	return got, err
}

// Model returns the part of Status that is about one ScaledObject.
func (p *Process) Model(ctx context.Context, name string) (status.Model, error) {
	got, err := p.Status(ctx)
	if err != nil {
		return status.Model{}, err
	}
	for _, m := range got.Models {
		if m.Namespace == p.install.Namespace && m.Name == name {
			return m, nil
		}
	}
	return status.Model{}, fmt.Errorf("%s does not know %s", p.Name, name)
}

func (p *Process) probe(ctx context.Context) error {
	_, err := p.get(ctx, "/readyz")
	return err
}

func (p *Process) get(ctx context.Context, path string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+p.AdminAddr+path, nil)
	if err != nil {
		return nil, err
	}
	resp, err := adminClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s of %s: %s: %s", path, p.Name, resp.Status, bytes.TrimSpace(body))
	}
	return body, err
}
