//go:build long

package long

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/rouse-scaler/rouse/test/cluster"
	"github.com/rouse-scaler/rouse/test/rig"
)

var edits = flag.Int("edits", 200, "edits of each model")

// TestEdits edits the ScaledObjects of busy models in a read-only install. KEDA now and then
// stops one whose cooldownPeriod is too short, and must never at the one that Rouse advises.
func TestEdits(t *testing.T) {
	const copies, advised = 2, rig.Cooldown
	var models []rig.Model
	for i := range (advised + 1) * copies {
		models = append(models, rig.Model{
			Name:     fmt.Sprint("model-", i),
			Settings: rig.Fields{"pool": "main", "maxReplicas": 1},
			Spec:     rig.Fields{"cooldownPeriod": i / copies},
		})
	}
	// So many edits at once would use up KEDA's default budget, which one model's do not.
	options := cluster.Options{KEDAArgs: []string{"--kube-api-qps=200", "--kube-api-burst=300"}}
	_, in := install(t, options, rig.Config{ReadOnly: true, Args: []string{fmt.Sprint("--pool=main=", len(models))}})
	require.NoError(t, in.Deploy(t.Context(), models...))

	stops := make([]int, len(models))
	var editors errgroup.Group
	for i, m := range models {
		editors.Go(func() (err error) {
			stops[i], err = countStops(t.Context(), in, m)
			return err
		})
	}
	require.NoError(t, editors.Wait())
	for cooldown := range advised + 1 {
		t.Logf("cooldownPeriod %d: its models went to 0 %v times", cooldown, stops[cooldown*copies:][:copies])
	}
	assert.Equal(t, make([]int, copies), stops[advised*copies:])
}

func countStops(ctx context.Context, in *rig.Install, m rig.Model) (stops int, err error) {
	request := rig.Request{Model: m.Name}
	if err := in.Chat(ctx, request).Err; err != nil {
		return 0, err
	}
	history, err := in.Watch(ctx, m.Name)
	if err != nil {
		return 0, err
	}
	defer in.Load(ctx, request, 1)()
	for i := range *edits {
		m.Settings["maxHeld"] = 1000 + i
		if i%4 == 3 {
			m.Settings["maxHeld"] = "many"
		}
		if err := in.ApplyScaledObject(ctx, m); err != nil {
			return 0, err
		}
		// An edit restarts KEDA's polls, so the next must fall anywhere between them.
		if err := rig.Sleep(ctx, rand.N(1500*time.Millisecond)); err != nil {
			return 0, err
		}
	}
	for _, size := range history.Sizes() {
		if size == 0 {
			stops++
		}
	}
	return stops, nil
}
