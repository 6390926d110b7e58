package replay

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/replay/sim"
	"github.com/rouse-scaler/rouse/internal/replay/trace"
)

// The replay runs the servers' own pool, so this tests both.
func TestIdleReplicaCountLetsAModelGiveWay(t *testing.T) {
	const objects = `
kind: ScaledObject
metadata: {name: a}
spec: {%s, pollingInterval: 1, cooldownPeriod: 2, triggers: [{type: external-push, metadata: {pool: main}}]}
---
kind: ScaledObject
metadata: {name: b}
spec: {pollingInterval: 1, cooldownPeriod: 2, triggers: [{type: external-push, metadata: {pool: main}}]}
`
	replay := func(counts string, gpus int) (sim.Result, error) {
		s := Setup{Config: config(fmt.Sprintf(objects, counts)), LoadTime: 10 * time.Second}
		require.NoError(t, s.AddPools(fmt.Sprint("main=", gpus)))
		s.GPUs = s.Pools[0].GPUs
		cfg, err := s.build(nil)
		require.NoError(t, err)
		return sim.Run(&trace.Trace{Models: []string{"a", "b"}, Requests: []trace.Request{
			{Duration: time.Second}, {At: 100 * time.Second, Duration: time.Second, Model: 1}, {At: 200 * time.Second, Duration: time.Second},
		}}, cfg)
	}
	for _, least := range []int{1, 2} {
		got, err := replay(fmt.Sprint("idleReplicaCount: 0, minReplicaCount: ", least), least)
		require.NoError(t, err)
		assert.Zero(t, got.Total.Failed)
		assert.Less(t, got.Total.Max, 20*time.Second, "no pod was Pending")
		assert.InDelta(t, least*107, got.Models[0].ReplicaSeconds, float64(least*3), "it has all of its minimum, or nothing")
	}
	for _, counts := range []string{"minReplicaCount: 2", "idleReplicaCount: 1, minReplicaCount: 2"} {
		got, err := replay(counts, 2)
		require.NoError(t, err)
		assert.Equal(t, 1, got.Models[1].Failed, counts)
	}
	_, err := replay("idleReplicaCount: 0, minReplicaCount: 3", 2)
	assert.ErrorContains(t, err, "too few for the minReplicaCount of 3")
}
