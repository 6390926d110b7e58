//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/rouse-scaler/rouse/test/rig"
)

// KEDA stamps lastActiveTime at each push, and here it never polls, so the
// stamps show the pushes. This test runs alone: forty HPAs keep the cluster busy.
func TestPushesAcrossScalerRestarts(t *testing.T) {
	var active []rig.Model
	for i := range 40 {
		active = append(active, rig.Model{Name: fmt.Sprint("model-", i), Spec: pushOnly, Settings: rig.Fields{"idleTimeout": "1h", "maxReplicas": 1}})
	}
	f := install(t, rig.Config{}, append(active, rig.Model{Name: "sleeper", Spec: pushOnly})...)
	askAll := func() {
		var g errgroup.Group
		for _, m := range active {
			g.Go(func() error { return f.Chat(t.Context(), rig.Request{Model: m.Name}).Err })
		}
		require.NoError(t, g.Wait())
	}
	stamps := func(c require.TestingT) []string {
		out, err := f.Kubectl(t.Context(), "", "get", "scaledobjects", "--output=jsonpath={.items[*].status.lastActiveTime}")
		require.NoError(c, err)
		require.Len(c, strings.Fields(out), len(active))
		return strings.Fields(out)
	}
	askAll()

	// KEDA's connection starts at the first scaler, and is chased to and fro. Had
	// its streams ended badly, it would by the sixth time wait a minute to reopen them.
	const halfOfThat = 30 * time.Second
	for i := range 6 {
		scaler := f.Scalers[i%2]
		require.NoError(t, scaler.Terminate(t.Context()))
		since := time.Now()
		require.NoError(t, scaler.Wait(t.Context()))
		require.NoError(t, scaler.Start(t.Context()))
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			for _, stamp := range stamps(c) {
				require.Greater(c, stamp, since.UTC().Format(time.RFC3339))
			}
		}, halfOfThat, time.Second, "streams reopened after restart %d", i+1)
	}

	before := stamps(t)
	for range 6 {
		askAll()
		time.Sleep(time.Second)
	}
	assert.Equal(t, before, stamps(t), "neither time nor requests cause pushes while a model is up")
	f.chat("sleeper")
}
