//go:build e2e

package e2e

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/test/rig"
)

// During a roll KEDA stays connected to the old process, which has the stream,
// while new requests go to the new one.
func TestRollOfAllInOne(t *testing.T) {
	t.Parallel()
	const idle = 2 * time.Second
	f := install(t, rig.Config{Shape: rig.AllInOne, Activators: 2})
	old, next := f.Activators[0], f.Activators[1]
	require.NoError(t, next.Stop(t.Context()))
	require.NoError(t, f.Deploy(t.Context(),
		rig.Model{Name: "streaming", Settings: rig.Fields{"window": idle}},
		rig.Model{Name: "during", Spec: pushOnly}, rig.Model{Name: "after", Spec: pushOnly}))
	history := f.watch("streaming")
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	stream := f.begin(ctx, rig.Request{Model: "streaming", Tokens: rig.Endless})
	f.awaitMetric([]*rig.Process{old}, "streaming", "rouse_ready_pods", 1)

	require.NoError(t, next.Start(t.Context()))
	require.NoError(t, old.Terminate(t.Context()))
	assert.Same(t, next, f.chat("during").Activator)

	// What the new process inherited runs out, and then only reports keep the model up.
	time.Sleep(idle)
	letKEDAAct()
	f.awaitMetric(f.Scalers, "streaming", "rouse_desired_replicas", 1)
	assert.Equal(t, []int{0, 1}, history.Sizes())

	hangUp()
	require.ErrorIs(t, (<-stream).Err, context.Canceled, "the stream ran until its client left")
	require.NoError(t, old.Wait(t.Context()))
	f.chat("after")
	f.reach(history, 0)
}
