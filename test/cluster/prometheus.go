package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"

	"github.com/prometheus/common/model"
)

const prometheusConfig = `
global: {scrape_interval: 1s}
scrape_configs:
  - job_name: rouse
    static_configs: [{targets: %s}]
`

// A Prometheus is a real Prometheus server.
type Prometheus struct {
	*Process
	url string
}

// StartPrometheus returns a server that scrapes /metrics at each of the
// addresses once a second.
func (c *Cluster) StartPrometheus(ctx context.Context, targets ...string) (*Prometheus, error) {
	dir, err := os.MkdirTemp(c.scratch, "prometheus-")
	if err != nil {
		return nil, err
	}
	list, err := json.Marshal(targets)
	if err != nil {
		return nil, err
	}
	config, addr := filepath.Join(dir, "config.yaml"), FreeAddr().String()
	if err := os.WriteFile(config, fmt.Appendf(nil, prometheusConfig, list), 0o600); err != nil {
		return nil, err
	}
	process, err := c.Run("prometheus", c.tools.prometheus, "--config.file="+config, "--storage.tsdb.path="+dir, "--web.listen-address="+addr)
	if err != nil {
		return nil, err
	}
	p := &Prometheus{process, "http://" + addr}
	return p, p.await(ctx, answersOK(http.DefaultClient, p.url+"/-/ready"))
}

// Query evaluates an expression whose result is an instant vector.
func (p *Prometheus) Query(ctx context.Context, query string) (model.Vector, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, p.url+"/api/v1/query?query="+url.QueryEscape(query), nil)
	if err != nil {
		return nil, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	var answer struct {
		Error string
		Data  struct{ Result model.Vector }
	}
	if err := json.NewDecoder(resp.Body).Decode(&answer); err != nil {
		return nil, fmt.Errorf("query %s: %w", query, err)
	}
	if answer.Error != "" {
		return nil, fmt.Errorf("query %s: %s", query, answer.Error)
	}
	return answer.Data.Result, nil
}
