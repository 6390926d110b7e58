package admin

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/rouse-scaler/rouse/internal/activator"
	"github.com/rouse-scaler/rouse/internal/autoscale"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/catalog/file"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/report"
)

// idleProcess returns what decides and records one second, in a scaler or an all-in-one activator.
func idleProcess(t *testing.T, models int, isActivator bool) (tick func()) {
	text := []byte("models:\n")
	for i := range models {
		text = fmt.Appendf(text, "  - model: model-%d\n", i)
	}
	content, err := file.Parse(text, model.StandardDefaults)
	require.NoError(t, err)

	cfg := Config{Catalog: catalog.New(zap.NewNop()), CatalogErr: func() error { return nil }, Registry: prometheus.NewRegistry()}
	if isActivator {
		cfg.Activator = activator.New(activator.Config{Catalog: cfg.Catalog, OnChange: func(model.Key) {}})
	}
	cfg.Catalog.Replace(content)
	cfg.Aggregator = report.NewAggregator(report.AggregatorConfig{Local: cfg.Activator})
	cfg.Autoscaler = autoscale.New(autoscale.Config{Catalog: cfg.Catalog, Demand: cfg.Aggregator, Changes: model.NewChanges(), Store: autoscale.Alone{}})
	ctx, cancel := context.WithCancel(t.Context())
	t.Cleanup(cancel)
	go cfg.Autoscaler.Run(ctx, autoscale.Outputs{OnSweep: New(cfg).Record, OnNotices: cfg.Aggregator.SetNotices})
	return func() {
		time.Sleep(time.Second)
		synctest.Wait()
	}
}

func TestIdleModelsMakeNoGarbage(t *testing.T) {
	allocations := func(models int, isActivator bool) (n float64) {
		synctest.Test(t, func(t *testing.T) { n = testing.AllocsPerRun(10, idleProcess(t, models, isActivator)) })
		return n
	}
	for _, isActivator := range []bool{true, false} {
		assert.InDelta(t, allocations(1, isActivator), allocations(200, isActivator), 2)
	}
}
