package admin

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/rouse-scaler/rouse/internal/activator"
	"github.com/rouse-scaler/rouse/internal/admin/history"
	"github.com/rouse-scaler/rouse/internal/autoscale/scrape"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/catalog/file"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/report"
	"github.com/rouse-scaler/rouse/internal/scaler"
)

// idleProcess returns what takes a second's readings, in a scaler or an all-in-one activator.
func idleProcess(t testing.TB, models int, isActivator bool) (tick func()) {
	text := []byte("models:\n")
	for i := range models {
		text = fmt.Appendf(text, "  - model: model-%d\n", i)
	}
	content, err := file.Parse(text, model.StandardDefaults)
	require.NoError(t, err)

	a := &admin{history: history.New(time.Now())}
	var observers []catalog.Observer
	if isActivator {
		a.Fleet = activator.New(activator.Config{OnEdge: func(model.Key) {}})
		observers = append(observers, a.Fleet)
	}
	a.Catalog = catalog.New(zap.NewNop(), observers...)
	a.Catalog.Replace(content)
	a.Decider = &scaler.Decider{Catalog: a.Catalog, Local: a.Fleet, Ledger: report.NewLedger("", nil), Scraper: scrape.New(a.Catalog, nil)}
	a.Decider.Source = a.Decider
	return func() { a.recordAt(a.Catalog.Table(), time.Now()) }
}

func TestIdleModelsMakeNoGarbage(t *testing.T) {
	few, many := testing.AllocsPerRun(10, idleProcess(t, 1, true)), testing.AllocsPerRun(10, idleProcess(t, 200, true))
	assert.Equal(t, few, many)
}

func BenchmarkRecord5000Models(b *testing.B) {
	for name, isActivator := range map[string]bool{"scaler": false, "all-in-one": true} {
		b.Run(name, func(b *testing.B) {
			for tick := idleProcess(b, 5000, isActivator); b.Loop(); {
				tick()
			}
		})
	}
}
