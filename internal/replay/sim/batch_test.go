package sim

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/catalog/file"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/replay/trace"
)

func replayRows(t *testing.T, yaml, rows string) Result {
	tr, err := trace.Read(strings.NewReader("time,model,duration,class\n"+rows), trace.Options{})
	require.NoError(t, err)
	content, err := file.Parse([]byte(yaml), model.StandardDefaults)
	require.NoError(t, err)
	for i := range content.Entries {
		content.Entries[i].Scale.Down = model.ScaleDown{ToZero: true, Some: model.ByCost}
	}
	result, err := Run(tr, Config{Content: content, LoadTime: 10 * time.Second, DirectScale: true})
	require.NoError(t, err)
	return result
}

func TestBatchWorkChangesNeitherWaitsNorReplicas(t *testing.T) {
	const settings = "models: [{model: a, maxConcurrency: 8, holdTimeout: 10m}]"
	var interactive strings.Builder
	for second := range 600 {
		fmt.Fprintf(&interactive, "%d,a,2,\n", second)
	}
	alone := replayRows(t, settings, interactive.String()).Total
	together := replayRows(t, settings, interactive.String()+strings.Repeat("100,a,1,batch\n", 1010)).Total

	assert.Equal(t, 1010, together.Batch)
	assert.InDelta(t, 6, together.BatchGivenUp, 2, "those that neither a pod nor the queue has room for")
	together.Batch, together.BatchGivenUp = 0, 0
	assert.Equal(t, alone, together)
}

func TestBatchWorkGivesWayInAPool(t *testing.T) {
	const settings = "pools: {main: 1}\nmodels: [{model: a, pool: main}, {model: b, pool: main}]"
	got := replayRows(t, settings, "0,a,1000,batch\n100,b,1,\n200,a,1,batch\n").Total
	assert.Equal(t, 2, got.Wakes)
	assert.Equal(t, 2, got.BatchGivenUp)
	assert.Less(t, got.Max, 15*time.Second)
}
