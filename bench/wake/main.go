// Command wake measures the time from a request for a sleeping model until its
// Deployment has "replicas: 1", through real KEDA, in both shapes.
//
//	test/isolate.sh go run ./bench/wake
package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rouse-scaler/rouse/bench/internal/onrig"
	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/test/cluster"
	"github.com/rouse-scaler/rouse/test/rig"
)

const wakes = 20

// KEDA never polls the model, so that each wake is the work of a push.
var model = rig.Model{Name: "llama", Settings: rig.Fields{"window": "1s"}, Spec: rig.Fields{"pollingInterval": 3600}}

func main() {
	onrig.Main(cluster.Options{HPASync: 15 * time.Second}, 10*time.Minute, func(ctx context.Context, r *rig.Rig) error {
		fmt.Printf("From the first request to replicas: 1, over %d wakes\n", wakes)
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
	if err := in.Deploy(ctx, model); err != nil {
		return nil, err
	}
	history, err := in.Watch(ctx, model.Name)
	if err != nil {
		return nil, err
	}
	for range wakes {
		if err := putToSleep(ctx, in); err != nil {
			return nil, err
		}
		if _, err := history.Await(0); err != nil {
			return nil, err
		}
		call := in.Chat(ctx, rig.Request{Model: model.Name, Tokens: 1})
		if call.Err != nil {
			return nil, call.Err
		}
		woke, err := history.Await(1)
		if err != nil {
			return nil, err
		}
		times = append(times, woke.Sub(call.Sent))
	}
	return times, nil
}

// putToSleep does what KEDA would at its next poll.
func putToSleep(ctx context.Context, in *rig.Install) error {
	err := awaitAll(ctx, in.Scalers, func(m status.Model) bool { return m.DesiredReplicas != nil && *m.DesiredReplicas == 0 })
	if err != nil {
		return err
	}
	if err := in.ApplyWorkload(ctx, model); err != nil {
		return err
	}
	return awaitAll(ctx, in.Processes(), func(m status.Model) bool { return m.State == status.Asleep })
}

func awaitAll(ctx context.Context, processes []*rig.Process, done func(status.Model) bool) error {
	return rig.Await(ctx, func() error {
		for _, p := range processes {
			if got, err := p.Model(ctx, model.Name); err != nil {
				return err
			} else if !done(got) {
				return fmt.Errorf("%s has %+v", p.Name, got)
			}
		}
		return nil
	})
}
