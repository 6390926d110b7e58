// Command wake measures the time from a request for a sleeping model until its
// Deployment has "replicas: 1", in both shapes.
//
//	test/isolate.sh go run ./bench/wake
package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rouse-scaler/rouse/bench/internal/onrig"
	"github.com/rouse-scaler/rouse/test/cluster"
	"github.com/rouse-scaler/rouse/test/rig"
)

func main() {
	onrig.Main(cluster.Options{HPASync: 15 * time.Second}, 10*time.Minute, func(ctx context.Context, r *rig.Rig) error {
		fmt.Printf("From the first request to replicas: 1, over %d wakes\n", onrig.Wakes)
		for _, shape := range rig.Shapes {
			times, err := measure(ctx, r, shape)
			if err != nil {
				return fmt.Errorf("%s: %w", shape, err)
			}
			fmt.Printf("%-11s %s\n", shape, onrig.Spread(times))
		}
		return nil
	})
}

func measure(ctx context.Context, r *rig.Rig, shape rig.Shape) (times []time.Duration, err error) {
	in, err := r.Install(ctx, rig.Config{Shape: shape, Namespace: shape.String()})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, in.Close()) }()
	return onrig.TimeWakes(ctx, in)
}
