// Command direct measures the time from a model's desired
// number reaching 8 until its Deployment has "replicas: 8". It fails if KEDA or
// the HPA then changes that.
//
//	test/isolate.sh go run ./bench/direct
package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rouse-scaler/rouse/bench/internal/onrig"
	"github.com/rouse-scaler/rouse/test/cluster"
	"github.com/rouse-scaler/rouse/test/proc"
	"github.com/rouse-scaler/rouse/test/rig"
)

const (
	most    = 8
	rps     = 25
	hpaSync = 15 * time.Second
	// hold spans three of the HPA's syncs, and at least one of KEDA's polls.
	hold = 3 * hpaSync
)

// The model has the defaults of KEDA and the HPA. Its capacity is so low that
// one request needs one replica, and half a second of the load needs them all.
var model = rig.Model{
	Name: "llama", Settings: rig.Fields{"capacityRPS": 0.05},
	Spec: rig.Fields{"maxReplicaCount": most, "pollingInterval": 30, "cooldownPeriod": 300, "advanced": rig.Fields{}},
}

func main() { onrig.Main(cluster.Options{HPASync: hpaSync}, 5*time.Minute, run) }

func run(ctx context.Context, r *rig.Rig) (err error) {
	in, err := r.Install(ctx, rig.Config{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, in.Close()) }()
	if err := in.Deploy(ctx, model); err != nil {
		return err
	}
	history, err := in.Watch(ctx, model.Name)
	if err != nil {
		return err
	}
	request := rig.Request{Model: model.Name}
	if call := in.Chat(ctx, request); call.Err != nil {
		return call.Err
	}
	if _, err := history.Await(1); err != nil {
		return err
	}

	start := time.Now()
	stop := in.Load(ctx, request, rps)
	defer func() { err = errors.Join(err, stop().Err()) }()
	return measure(ctx, in, history, start)
}

func measure(ctx context.Context, in *rig.Install, history *rig.History, start time.Time) error {
	desired, err := awaitDesired(ctx, in.Scalers, start)
	if err != nil {
		return err
	}
	reached, err := history.Await(most)
	if err != nil {
		return err
	}
	delay := reached.Sub(desired)
	fmt.Printf("From the start of the load: %d desired after %v, replicas: %[1]d after %[3]v\n",
		most, desired.Sub(start).Round(time.Millisecond), reached.Sub(start).Round(time.Millisecond))
	proc.Verdict(delay <= time.Second, "from %d desired to replicas: %[1]d in %v (target: within 1s)", most, delay.Round(time.Millisecond))

	if err := rig.Sleep(ctx, hold); err != nil {
		return err
	}
	changes := history.Changes()
	if changes[len(changes)-1].At.After(reached) {
		return fmt.Errorf("the replicas did not stay at %d: %v", most, history.Sizes())
	}
	fmt.Printf("replicas: %v, then no change in %v of load\n", history.Sizes(), hold)
	return nil
}

// awaitDesired waits until a scaler wants the most replicas. It returns the last
// time at which none did, so that the polling can only add to a delay.
func awaitDesired(ctx context.Context, scalers []*rig.Process, start time.Time) (time.Time, error) {
	for before := start; ; {
		round := time.Now()
		for _, p := range scalers {
			status, err := p.Model(ctx, model.Name)
			if err != nil {
				return time.Time{}, err
			}
			if n := status.DesiredReplicas; n != nil && *n == most {
				return before, nil
			}
		}
		before = round
		if err := rig.Sleep(ctx, 3*time.Millisecond); err != nil {
			return time.Time{}, err
		}
	}
}
