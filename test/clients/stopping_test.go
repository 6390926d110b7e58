package clients

import (
	"flag"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/test/disrupt"
	"github.com/rouse-scaler/rouse/test/rig"
)

var scaleDowns = flag.Int("scale-downs", 1, "the trials of TestScaleDownCutsNoStreamOfAPodWithNoHook")

func TestScaleDownCutsNoStreamOfAPodWithNoHook(t *testing.T) {
	in, err := shared.Install(t.Context(), rig.Config{Namespace: "hookless"})
	require.NoError(t, err)
	defer func() { assert.NoError(t, in.Close()) }()
	model, err := disrupt.Deploy(t.Context(), shared, in, "tiny", disrupt.WithoutHook)
	require.NoError(t, err)

	trial := disrupt.Trial{Disruption: disrupt.ScaleDown(1), Streams: 6, Length: 10 * time.Second, ShortRPS: 4}
	streams := 0
	for range *scaleDowns {
		got, err := model.Try(t.Context(), trial)
		require.NoError(t, err)
		require.NoError(t, got.Long.Err())
		require.NoError(t, got.Short.Err())
		busyPodWent := func(f disrupt.Fate) bool { return f.Busy && !f.Gone.IsZero() }
		assert.True(t, slices.ContainsFunc(got.Pods, busyPodWent), "no busy pod had to go: %+v", got.Pods)
		streams += len(got.Long) + len(got.Short)
	}
	t.Logf("%d scale-downs cut none of %d streams", *scaleDowns, streams)
}

// It runs alone, so that each disruption comes while the streams are still young.
func TestPodsThatAreTakenAwayFinishTheirStreams(t *testing.T) {
	config := rig.Config{Namespace: "stopping", Activators: 2, Scalers: 1, ReadOnly: true}
	in, err := shared.Install(t.Context(), config)
	require.NoError(t, err)
	defer func() { assert.NoError(t, in.Close()) }()
	model, err := disrupt.Deploy(t.Context(), shared, in, "tiny", disrupt.WithHook)
	require.NoError(t, err)

	for _, d := range []disrupt.Disruption{disrupt.Eviction(), disrupt.Rollout(), disrupt.ScaleDown(1)} {
		got, err := model.Try(t.Context(), disrupt.Trial{Disruption: d, Streams: 6, Length: 10 * time.Second, ShortRPS: 4})
		require.NoError(t, err, d.Name)
		require.NoError(t, got.Long.Err(), d.Name)
		assert.NoError(t, got.Short.Err(), d.Name)
		assert.NotZero(t, got.Exposed(), "the %s came too late to test the hook: %+v", d.Name, got.Pods)
		idle, busy := got.Lingered()
		assert.Less(t, slices.Max(append(idle, busy...)), 10*time.Second, "in the %s, a pod outlasted its work", d.Name)
	}
}
