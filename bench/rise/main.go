// Command rise measures the time from a burst of requests, which calls for one more
// replica of a running model, until its Deployment has that.
//
//	test/isolate.sh go run ./bench/rise
package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rouse-scaler/rouse/bench/internal/onrig"
	"github.com/rouse-scaler/rouse/test/cluster"
	"github.com/rouse-scaler/rouse/test/rig"
)

const (
	bursts = 20
	burst  = 6 // Requests. The window outlasts the run, so each burst adds a replica.
	window = 10 * time.Minute
)

var model = rig.Model{
	Name:     "llama",
	Settings: rig.Fields{"window": window, "capacityRPS": burst / window.Seconds()},
	Spec:     rig.Fields{"maxReplicaCount": bursts + 1, "pollingInterval": 30, "advanced": rig.Fields{}},
}

func main() { onrig.Main(cluster.Options{HPASync: 15 * time.Second}, 5*time.Minute, run) }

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

	var times []time.Duration
	for replicas := 1; replicas <= bursts+1; replicas++ {
		took, err := timeBurst(ctx, in, history, replicas)
		if err != nil {
			return err
		}
		times = append(times, took)
	}
	rises := times[1:] // The first is a wake.
	fmt.Printf("From a burst to the next replica, %d times: %s\n", bursts, onrig.Spread(rises))
	return nil
}

func timeBurst(ctx context.Context, in *rig.Install, history *rig.History, replicas int) (time.Duration, error) {
	// A burst must fall anywhere between two regular reports.
	if err := rig.Sleep(ctx, time.Second+rand.N(time.Second)); err != nil {
		return 0, err
	}
	began := time.Now()
	var clients errgroup.Group
	for range burst {
		clients.Go(func() error { return in.Chat(ctx, rig.Request{Model: model.Name}).Err })
	}
	reached, err := history.Await(replicas)
	return reached.Sub(began), errors.Join(err, clients.Wait())
}
