// Command park measures what it costs to swap two models by parking, beyond the
// servers' own times to park and unpark, with two scalers and two activators on a
// real API server.
//
//	test/isolate.sh go run ./bench/park
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"time"

	"github.com/rouse-scaler/rouse/bench/internal/onrig"
	"github.com/rouse-scaler/rouse/test/cluster"
	"github.com/rouse-scaler/rouse/test/rig"
)

const parkTime = 100 * time.Millisecond // And as much to unpark.

var swaps = flag.Int("swaps", 50, "swaps to measure")

func main() {
	flag.Parse()
	onrig.Main(cluster.Options{}, 10*time.Minute, run)
}

func run(ctx context.Context, r *rig.Rig) (err error) {
	in, err := r.Install(ctx, rig.Config{Namespace: "park", Args: []string{"--pool=main=1"}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, in.Close()) }()
	names := []string{"a", "b"}
	for _, name := range names {
		settings := rig.Fields{"pool": "main", "park": "vllm", "minStay": 0, "maxReplicas": 1}
		if err := in.Deploy(ctx, rig.Model{Name: name, LoadTime: time.Second, ParkTime: parkTime, Settings: settings}); err != nil {
			return err
		}
	}

	var costs []time.Duration
	for i := range len(names) + max(*swaps, 1) {
		// A model counts as busy for a moment after its last request.
		if err := rig.Sleep(ctx, 500*time.Millisecond); err != nil {
			return err
		}
		call := in.Chat(ctx, rig.Request{Model: names[i%len(names)], Tokens: 1})
		if call.Err != nil {
			return call.Err
		} else if i >= len(names) {
			costs = append(costs, call.FirstToken.Sub(call.Sent)-2*parkTime-rig.TokenInterval)
		}
	}
	if misuses := r.Card(in.Namespace).Misuses(); len(misuses) > 0 {
		return fmt.Errorf("the servers were misused: %q", misuses)
	}
	fmt.Printf("%d swaps, beyond the times to park and unpark: %s\n", len(costs), onrig.Spread(costs))
	return nil
}
