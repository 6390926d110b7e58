//go:build unix

// Command faults breaks three activators, two scalers and the API server at
// random, one after another, under steady load. It fails if a busy model
// shrinks, if a sleeping one wakes, or if a request fails that was not open on
// a killed activator.
//
//	test/isolate.sh go run ./bench/faults [-seed N] [-faults N] [-direct]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/bench/internal/onrig"
	"github.com/rouse-scaler/rouse/test/cluster"
	"github.com/rouse-scaler/rouse/test/rig"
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

func main() {
	seed := flag.Uint64("seed", 1, "seed of the random choices")
	count := flag.Int("faults", 30, "number of faults")
	direct := flag.Bool("direct", false, "run with --direct-scale-down")
	flag.Parse()
	limit := 5*time.Minute + time.Duration(*count)*30*time.Second
	onrig.Main(cluster.Options{}, limit, func(ctx context.Context, r *rig.Rig) (err error) {
		in, err := r.Install(ctx, rig.Config{Activators: 3, Scalers: 2, ReadOnly: !*direct})
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, in.Close()) }()
		fmt.Printf("%d faults with seed %d; %d models at %d requests/s each, and %d asleep\n", *count, *seed, len(busy), busyRPS, len(sleeping))
		return run(ctx, &saboteur{rig: r, in: in, random: rand.New(rand.NewPCG(*seed, 0))}, *count)
	})
}

func run(ctx context.Context, s *saboteur, count int) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	models := slices.Concat(busy, sleeping)
	if err := s.in.Deploy(ctx, models...); err != nil {
		return err
	}
	var loads []func() rig.Calls
	for _, m := range busy {
		loads = append(loads, s.in.Load(ctx, rig.Request{Model: m.Name, Tokens: 25}, busyRPS))
	}
	if err := rig.Sleep(ctx, window); err != nil {
		return err
	}
	histories := make(map[string]*rig.History)
	for _, m := range models {
		var err error
		if histories[m.Name], err = s.in.Watch(ctx, m.Name); err != nil {
			return err
		}
	}

	if err := s.wreak(ctx, count); err != nil {
		return err
	}

	sizesErr := errors.Join(checkSizes(histories, busy, busyReplicas), checkSizes(histories, sleeping, 0))
	var calls rig.Calls
	for _, stop := range loads {
		calls = append(calls, stop()...)
	}
	return errors.Join(sizesErr, checkCalls(calls, s.kills), checkAlive(ctx, s.in, histories))
}
