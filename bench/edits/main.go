// Command edits finds the cooldownPeriod that keeps real KEDA from stopping a
// busy model while its ScaledObject is edited. Each period gets pooled models of
// its own, and every fourth edit is invalid.
//
//	test/isolate.sh go run ./bench/edits
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rouse-scaler/rouse/bench/internal/onrig"
	"github.com/rouse-scaler/rouse/test/cluster"
	"github.com/rouse-scaler/rouse/test/rig"
)

var (
	edits    = flag.Int("edits", 200, "edits of each model")
	copies   = flag.Int("models", 2, "models for each cooldownPeriod")
	shortest = flag.Int("shortest", 0, "the shortest cooldownPeriod to try, in seconds")
	longest  = flag.Int("longest", 3, "the longest")
)

func main() {
	flag.Parse()
	// So many edits at once would use up KEDA's default budget, which one model's do not.
	onrig.Main(cluster.Options{KEDAArgs: []string{"--kube-api-qps=200", "--kube-api-burst=300"}}, 30*time.Minute, run)
}

func run(ctx context.Context, r *rig.Rig) (err error) {
	var models []rig.Model
	for i := range (*longest - *shortest + 1) * *copies {
		models = append(models, rig.Model{
			Name: fmt.Sprint("model-", i), Settings: rig.Fields{"pool": "main", "maxReplicas": 1}, Spec: rig.Fields{"cooldownPeriod": *shortest + i / *copies},
		})
	}
	pool := fmt.Sprint("--pool=main=", len(models))
	in, err := r.Install(ctx, rig.Config{Namespace: "edits", ReadOnly: true, Args: []string{pool}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, in.Close()) }()
	if err := in.Deploy(ctx, models...); err != nil {
		return err
	}

	stops := make([]int, len(models))
	var editors errgroup.Group
	for i, m := range models {
		editors.Go(func() (err error) {
			stops[i], err = countStops(ctx, in, m)
			return err
		})
	}
	if err := editors.Wait(); err != nil {
		return err
	}
	fmt.Printf("Times that each busy model went to 0 in %d edits, with pollingInterval: 1\n", *edits)
	for i := 0; i < len(models); i += *copies {
		fmt.Printf("cooldownPeriod: %d  %v\n", models[i].Spec["cooldownPeriod"], stops[i:i+*copies])
	}
	return nil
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
		if m.Settings["maxHeld"] = 1000 + i; i%4 == 3 {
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
