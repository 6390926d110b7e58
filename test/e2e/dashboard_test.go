//go:build e2e

package e2e

import (
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	prom "github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/rouse-scaler/rouse/test/cluster"
	"github.com/rouse-scaler/rouse/test/rig"
)

type dashboard struct {
	Templating struct {
		List []struct{ Type, Query string }
	}
	Panels []struct {
		Type, Title string
		Targets     []struct{ RefID, Expr, LegendFormat string }
	}
}

type alertRules struct {
	Groups []struct {
		Name  string
		Rules []struct{ Alert, Expr string }
	}
}

func readChartFile[T any](t *testing.T, name string) (content T) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(shared.Root, "deploy", "chart", "files", name))
	require.NoError(t, err)
	require.NoError(t, yaml.Unmarshal(data, &content))
	return content
}

// A monitored is a Rouse that has a little of everything to show, and a
// Prometheus that scrapes all its processes. The model "holder" has one request
// in flight, "waiter" has three held for want of its GPU, "narrow" takes
// one request at a time, and nobody calls "asleep".
type monitored struct {
	fixture
	prometheus *cluster.Prometheus
}

func installMonitored(t *testing.T, shape rig.Shape) monitored {
	pooled := rig.Fields{"pool": "main", "maxWait": "1h", "maxReplicas": 1}
	f := install(t, rig.Config{Shape: shape, Args: []string{"--pool=main=1"}},
		rig.Model{Name: "holder", Settings: pooled}, rig.Model{Name: "waiter", Settings: pooled},
		rig.Model{Name: "narrow", Settings: rig.Fields{"maxConcurrency": 1, "maxReplicas": 1, "idleTimeout": "1h"}},
		rig.Model{Name: "asleep"})
	var targets []string
	for _, p := range f.Processes() {
		targets = append(targets, p.AdminAddr)
	}
	prometheus, err := shared.StartPrometheus(t.Context(), targets...)
	require.NoError(t, err)
	t.Cleanup(prometheus.Kill)

	f.stream("holder", 1)
	f.awaitMetric(f.Scalers, "holder", "rouse_requests_in_flight", 1)
	var waiting sync.WaitGroup
	t.Cleanup(waiting.Wait)
	for range 3 {
		waiting.Go(func() {
			// A client gives up in the end, and the test may outlast it.
			for t.Context().Err() == nil {
				f.Chat(t.Context(), rig.Request{Model: "waiter"})
			}
		})
	}
	return monitored{f, prometheus}
}

// stir moves the counters and histograms, whose rates would otherwise be zero.
func (m monitored) stir() {
	var calls sync.WaitGroup
	for _, model := range []string{"narrow", "narrow", "narrow", "narrow", "unknown"} {
		calls.Go(func() { m.Chat(m.t.Context(), rig.Request{Model: model}) })
	}
	calls.Wait()
}

// query fills in variables as Grafana does, with model as the choice of models.
func (m monitored) query(t require.TestingT, expr, model string) prom.Vector {
	expr = strings.NewReplacer("$namespace", m.Namespace, "$model", model, "$__rate_interval", "1m", "$__range", "1h").Replace(expr)
	require.NotContains(t, expr, "$")
	samples, err := m.prometheus.Query(m.t.Context(), expr)
	require.NoError(t, err)
	return samples
}

func TestDashboardAndAlerts(t *testing.T) {
	inBothShapes(t, func(t *testing.T, shape rig.Shape) {
		m := installMonitored(t, shape)
		board := readChartFile[dashboard](t, "dashboard.json")
		m.eventually(func(c *assert.CollectT) {
			m.stir()
			m.checkPanels(c, board)
		})
		m.checkVariables(board)
		rules := readChartFile[alertRules](t, "alerts.yaml")
		m.eventually(func(c *assert.CollectT) { m.checkAlerts(c, rules) })
	})
}

var legendLabel = regexp.MustCompile(`{{(\w+)}}`)

func (m monitored) checkPanels(c *assert.CollectT, board dashboard) {
	exprs := map[string]string{}
	for _, panel := range board.Panels {
		assert.Equal(c, panel.Type == "row", len(panel.Targets) == 0, panel.Title)
		for _, target := range panel.Targets {
			name := panel.Title + " " + target.RefID
			exprs[name] = target.Expr
			numbers := 0
			for _, sample := range m.query(c, target.Expr, ".*") {
				if !math.IsNaN(float64(sample.Value)) {
					numbers++
				}
				for _, label := range legendLabel.FindAllStringSubmatch(target.LegendFormat, -1) {
					assert.Contains(c, sample.Metric, prom.LabelName(label[1]), name)
				}
			}
			assert.NotZero(c, numbers, "%s shows nothing", name)
		}
	}

	// Several processes export each of these, and none may be counted twice.
	for _, want := range []struct {
		target, model string
		value         prom.SampleValue
	}{
		{"Held A", "waiter", 3}, {"Open requests B", "waiter", 3}, {"Open requests A", "holder", 1},
		{"Replicas A", "holder", 1}, {"Replicas B", "holder", 1}, {"Why models wait A", "waiter", 1},
		{"Awake A", ".*", 2}, {"At zero A", ".*", 2}, {"Ready pods A", ".*", 2}, {"GPUs B", ".*", 1},
	} {
		samples := m.query(c, exprs[want.target], want.model)
		require.Len(c, samples, 1, want.target)
		assert.Equal(c, want.value, samples[0].Value, want.target)
	}
	saved := m.query(c, exprs["GPU-hours saved A"], "asleep")
	require.Len(c, saved, 1)
	assert.Positive(c, saved[0].Value)
}

func (m monitored) checkVariables(board dashboard) {
	labelValues := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`)
	for _, variable := range board.Templating.List {
		if variable.Type == "query" {
			parts := labelValues.FindStringSubmatch(variable.Query)
			require.NotNil(m.t, parts, variable.Query)
			samples := m.query(m.t, parts[1], "")
			require.NotEmpty(m.t, samples, variable.Query)
			assert.Contains(m.t, samples[0].Metric, prom.LabelName(parts[2]))
		}
	}
}

func (m monitored) checkAlerts(c *assert.CollectT, rules alertRules) {
	var pending []string
	for _, group := range rules.Groups {
		for _, rule := range group.Rules {
			// That one remembers, and a busy machine can make KEDA look stuck for a moment.
			if len(m.query(c, rule.Expr, "")) > 0 && rule.Alert != "RouseModelCannotWake" {
				pending = append(pending, rule.Alert)
			}
		}
	}
	assert.Equal(c, []string{"RouseModelLacksRoom"}, pending)
}
