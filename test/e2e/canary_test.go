//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/test/rig"
)

func side(name string, weight int) rig.Model {
	return rig.Model{Name: name, LoadTime: time.Second, StopTime: time.Second, Settings: rig.Fields{
		"model": "chat", "servedName": name, "trafficWeight": weight, "capacityRPS": 8, "window": "4s",
	}}
}

// converse starts 20 conversations a second, each of which takes a second.
func (f fixture) converse() (stop func() rig.Calls) {
	request := rig.Request{Model: "chat", Tokens: 50}
	started := 0
	return f.LoadOf(f.t.Context(), 20, func() rig.Request {
		started++
		request.Prompt = fmt.Sprint("Question ", started)
		return request
	})
}

// canaryShare returns its share of the next 200 answers.
func (f fixture) canaryShare() float64 {
	completed := func() (canary, all int) {
		canary = shared.Stats(f.Namespace, "canary").Completed
		return canary, canary + shared.Stats(f.Namespace, "stable").Completed
	}
	canaryBefore, allBefore := completed()
	var canary, all int
	f.eventually(func(c *assert.CollectT) {
		canary, all = completed()
		assert.GreaterOrEqual(c, all-allBefore, 200)
	})
	return float64(canary-canaryBefore) / float64(all-allBefore)
}

func TestCanaryTakesOverWithNoFailedRequest(t *testing.T) {
	t.Parallel()
	f := install(t, rig.Config{}, side("stable", 90))
	weigh := func(stable, canary int) {
		t.Logf("%d to %d", stable, canary)
		require.NoError(t, f.ApplyScaledObject(t.Context(), side("canary", canary)))
		require.NoError(t, f.ApplyScaledObject(t.Context(), side("stable", stable)))
	}
	stop := f.converse()
	f.awaitScale(deployments, sizes{"stable": 3})

	require.NoError(t, f.Deploy(t.Context(), side("canary", 10)))
	f.awaitMetric(f.Activators, "chat", "rouse_ready_pods", 4)
	assert.InDelta(t, 0.1, f.canaryShare(), 0.07)
	weigh(50, 50)
	f.awaitScale(deployments, sizes{"stable": 2, "canary": 2})
	assert.InDelta(t, 0.5, f.canaryShare(), 0.12)
	weigh(0, 100)
	f.awaitScale(deployments, sizes{"stable": 0, "canary": 3})
	f.kubectl("delete", "scaledobject", "stable")
	assert.InDelta(t, 1, f.canaryShare(), 0.001)

	calls := stop()
	require.NoError(t, calls.Err())
	slowest := slices.MaxFunc(calls[len(calls)/4:], func(a, b rig.Call) int {
		return int(a.FirstToken.Sub(a.Sent) - b.FirstToken.Sub(b.Sent))
	})
	t.Logf("%d requests; after the wake, the longest wait was %v", len(calls), slowest.FirstToken.Sub(slowest.Sent))
}
