// Command drain takes real llama-server pods away under long streams, by scale-downs,
// rollouts and evictions in turn, and counts the streams that are cut. The pods have
// the hook that "rouse init" offers. It fails if any stream is cut.
//
// With -direct, Rouse has --direct-scale-down, and it also fails if a scale-down takes
// a busy pod while an idle one stays.
//
//	test/isolate.sh go run ./bench/drain
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rouse-scaler/rouse/bench/internal/onrig"
	"github.com/rouse-scaler/rouse/test/cluster"
	"github.com/rouse-scaler/rouse/test/disrupt"
	"github.com/rouse-scaler/rouse/test/rig"
)

var (
	direct = flag.Bool("direct", false, "run Rouse with --direct-scale-down")
	trials = flag.Int("trials", 30, "scale-downs, rollouts and evictions in all")
)

const (
	// models share the trials, which halves the time of a run.
	models = 2
	// length is that of a long stream.
	length = 12 * time.Second
)

// scaleDown leaves Kubernetes or Rouse a choice of pods.
var scaleDown = disrupt.ScaleDown(2)

// plan returns the i-th trial.
func plan(i int) disrupt.Trial {
	kinds := []disrupt.Disruption{scaleDown, disrupt.Rollout(), disrupt.Eviction()}
	t := disrupt.Trial{Disruption: kinds[i%len(kinds)], Streams: 6, Length: length, ShortRPS: 4}
	if t.Name == scaleDown.Name {
		t.Streams = disrupt.Pods - 1 // So that some pod is idle.
		if *direct {
			t.ShortRPS = 0 // They would make it busy just as Rouse chooses.
		}
	}
	return t
}

func main() {
	flag.Parse()
	onrig.Main(cluster.Options{}, 5*time.Minute+time.Duration(*trials)*time.Minute/models, run)
}

func run(ctx context.Context, r *rig.Rig) (err error) {
	in, err := r.Install(ctx, rig.Config{Namespace: "drain", Activators: 2, ReadOnly: !*direct})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, in.Close()) }()

	outcomes := make([]disrupt.Outcome, *trials)
	g, ctx := errgroup.WithContext(ctx)
	for first := range models {
		g.Go(func() error {
			model, err := disrupt.Deploy(ctx, r, in, fmt.Sprint("model-", first), disrupt.WithHook)
			if err != nil {
				return err
			}
			for i := first; i < *trials; i += models {
				if outcomes[i], err = model.Try(ctx, plan(i)); err != nil {
					return fmt.Errorf("trial %d, a %s: %w", i+1, plan(i).Name, err)
				}
			}
			return nil
		})
	}
	if err := g.Wait(); err != nil {
		return err
	}
	return report(outcomes)
}
