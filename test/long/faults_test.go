//go:build long

package long

import (
	"flag"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/test/cluster"
	"github.com/rouse-scaler/rouse/test/rig"
)

var (
	seed     = flag.Uint64("seed", 1, "seed of the choice of faults")
	faults   = flag.Int("faults", 30, "number of faults")
	readOnly = flag.Bool("read-only", false, "leave all scaling to KEDA and the HPA")
)

// A busy model needs all its replicas with a fifth of its rate to spare. So a
// scaler that overlooked one activator of the three would shrink it.
const (
	busyRPS      = 10
	busyReplicas = 5
	capacityRPS  = 2
	window       = 30 * time.Second
)

var (
	busySettings = rig.Fields{"window": window, "capacityRPS": capacityRPS, "maxReplicas": busyReplicas}

	busy     = []rig.Model{{Name: "busy-1", Settings: busySettings}, {Name: "busy-2", Settings: busySettings}}
	sleeping = []rig.Model{
		{Name: "asleep"},
		// KEDA wakes this one if a scaler answers with errors.
		{Name: "asleep-with-fallback", Spec: rig.Fields{"fallback": rig.Fields{"failureThreshold": 1, "replicas": 1}}},
	}
)

// TestFaults breaks three activators, two scalers and the API server at random, under steady load.
func TestFaults(t *testing.T) {
	ctx := t.Context()
	r, in := install(t, cluster.Options{}, rig.Config{Activators: 3, Scalers: 2, ReadOnly: *readOnly})
	models := slices.Concat(busy, sleeping)
	require.NoError(t, in.Deploy(ctx, models...))
	var loads []func() rig.Calls
	for _, m := range busy {
		loads = append(loads, in.Load(ctx, rig.Request{Model: m.Name, Tokens: 25}, busyRPS))
	}
	require.NoError(t, rig.Sleep(ctx, window))
	histories := map[string]*rig.History{}
	for _, m := range models {
		history, err := in.Watch(ctx, m.Name)
		require.NoError(t, err)
		histories[m.Name] = history
	}

	s := &saboteur{rig: r, in: in, random: rand.New(rand.NewPCG(*seed, 0))}
	s.wreak(t, *faults)

	for _, m := range busy {
		assert.Equal(t, []int{busyReplicas}, histories[m.Name].Sizes(), m.Name)
	}
	for _, m := range sleeping {
		assert.Equal(t, []int{0}, histories[m.Name].Sizes(), m.Name)
	}
	var calls rig.Calls
	for _, stop := range loads {
		calls = append(calls, stop()...)
	}
	assertOnlyKillsFailed(t, calls, s.kills)
	assertStillScales(t, in, histories)
}

func assertOnlyKillsFailed(t *testing.T, calls rig.Calls, kills []kill) {
	excused := 0
	for _, call := range calls {
		wasOpenAt := func(k kill) bool {
			return k.victim == call.Activator && call.Sent.Before(k.to) && call.Ended.After(k.from)
		}
		if call.Err != nil && slices.ContainsFunc(kills, wasOpenAt) {
			excused++
		} else {
			assert.NoError(t, call.Err, "sent at %s", call.Sent.Format(time.TimeOnly))
		}
	}
	t.Logf("%d requests, of which %d failed while open on a killed activator", len(calls), excused)
}

// assertStillScales shows that the sizes did not hold merely because scaling had stopped.
func assertStillScales(t *testing.T, in *rig.Install, histories map[string]*rig.History) {
	for _, m := range sleeping {
		call := in.Chat(t.Context(), rig.Request{Model: m.Name})
		require.NoError(t, call.Err)
		t.Logf("afterwards, %s woke and answered in %v", m.Name, call.Ended.Sub(call.Sent).Round(time.Millisecond))
	}
	for _, m := range busy {
		_, err := histories[m.Name].Await(0)
		require.NoError(t, err)
		// KEDA alone goes straight to zero.
		assert.Greater(t, len(histories[m.Name].Sizes()), 2, "%s never shrank", m.Name)
	}
}
