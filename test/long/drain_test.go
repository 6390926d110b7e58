//go:build long

package long

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/rouse-scaler/rouse/test/cluster"
	"github.com/rouse-scaler/rouse/test/disrupt"
	"github.com/rouse-scaler/rouse/test/rig"
)

var trials = flag.Int("trials", 30, "scale-downs, rollouts and evictions in all")

var (
	// scaleDown leaves Kubernetes or Rouse a choice of pods.
	scaleDown   = disrupt.ScaleDown(2)
	disruptions = []disrupt.Disruption{scaleDown, disrupt.Rollout(), disrupt.Eviction()}
)

// trial returns the i-th.
func trial(i int) disrupt.Trial {
	t := disrupt.Trial{Disruption: disruptions[i%len(disruptions)], Streams: 6, Length: 12 * time.Second, ShortRPS: 4}
	if t.Name == scaleDown.Name {
		t.Streams = disrupt.Pods - 1 // So that some pod is idle.
		if !*readOnly {
			t.ShortRPS = 0 // They would make it busy just as Rouse chooses.
		}
	}
	return t
}

// TestDrain takes real llama-server pods away under long streams. They have the hook that "rouse init" offers.
func TestDrain(t *testing.T) {
	const models = 2 // They share the trials, which halves the time of a run.
	r, in := install(t, cluster.Options{}, rig.Config{Activators: 2, ReadOnly: *readOnly})
	outcomes := make([]disrupt.Outcome, *trials)
	g, ctx := errgroup.WithContext(t.Context())
	for first := range models {
		g.Go(func() error {
			model, err := disrupt.Deploy(ctx, r, in, fmt.Sprint("model-", first), disrupt.WithHook)
			for i := first; i < *trials && err == nil; i += models {
				outcomes[i], err = model.Try(ctx, trial(i))
			}
			return err
		})
	}
	require.NoError(t, g.Wait())

	for kind, d := range disruptions {
		var sum tally
		for i := kind; i < len(outcomes); i += len(disruptions) {
			sum.add(outcomes[i])
		}
		t.Logf("%s: %v", d.Name, sum)
		assert.NoError(t, slices.Concat(sum.long, sum.short).Err())
		if d.Name == scaleDown.Name && !*readOnly {
			assert.Zero(t, sum.busyFirst, "an idle pod must go before a busy one")
		}
	}
}

// A tally sums the trials of one kind.
type tally struct {
	trials, exposed, busyFirst int
	long, short                rig.Calls
	idleLinger, busyLinger     time.Duration // The longest.
}

func (t *tally) add(o disrupt.Outcome) {
	t.trials++
	t.exposed += o.Exposed()
	t.long = append(t.long, o.Long...)
	t.short = append(t.short, o.Short...)
	if o.BusyWentBeforeIdle() {
		t.busyFirst++
	}
	idle, busy := o.Lingered()
	t.idleLinger = slices.Max(append(idle, t.idleLinger))
	t.busyLinger = slices.Max(append(busy, t.busyLinger))
}

func (t tally) String() string {
	return fmt.Sprintf("%d trials, %d long and %d short streams, %d pods told to stop in mid-stream, "+
		"%d times a busy pod before an idle one; "+
		"an idle pod was gone after at most %v, and a busy one %v after its streams",
		t.trials, len(t.long), len(t.short), t.exposed, t.busyFirst,
		t.idleLinger.Round(time.Millisecond), t.busyLinger.Round(time.Millisecond))
}
