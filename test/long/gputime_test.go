//go:build long

package long

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/test/cluster"
	"github.com/rouse-scaler/rouse/test/rig"
)

// TestGPUTimeAddsUp restarts each of Rouse's processes under load, and sums the counters as Prometheus would.
func TestGPUTimeAddsUp(t *testing.T) {
	const replicas, gpus = 2, 4
	// A reading lags by up to two seconds, and none sees what a scaler counts while it shuts down.
	// That does not grow with the run, which must be long enough for it to fit in the tolerance.
	const betweenRestarts = time.Minute
	ctx := t.Context()
	_, in := install(t, cluster.Options{}, rig.Config{Activators: 2, Scalers: 2})
	require.NoError(t, in.Deploy(ctx, rig.Model{
		Name:     "m",
		Replicas: replicas,
		Settings: rig.Fields{"gpus": gpus, "maxReplicas": replicas},
		Spec:     rig.Fields{"minReplicaCount": replicas},
	}))
	counted := func(processes ...*rig.Process) (seconds float64) {
		for _, p := range processes {
			metrics, err := p.Metrics(ctx, "m")
			require.NoError(t, err)
			seconds += metrics["rouse_gpu_seconds_total"]
		}
		return seconds
	}
	stop := in.Load(ctx, rig.Request{Model: "m", Tokens: 50}, 2)
	require.NoError(t, rig.Sleep(ctx, 10*time.Second))

	began := time.Now()
	total := -counted(in.Processes()...)
	for _, p := range in.Processes() {
		require.NoError(t, rig.Sleep(ctx, betweenRestarts))
		total += counted(p)
		require.NoError(t, p.Restart(ctx))
	}
	require.NoError(t, rig.Sleep(ctx, betweenRestarts))
	total += counted(in.Processes()...)
	want := replicas * gpus * time.Since(began).Seconds()

	t.Logf("%.0f GPU-seconds were counted, of %.0f", total, want)
	assert.InEpsilon(t, want, total, 0.02)
	assert.NoError(t, stop().Err())
}
