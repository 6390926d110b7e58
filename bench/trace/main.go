// Command trace sends the first five minutes of a recorded trace, at the
// recorded times, to a model that is asleep. It fails unless every request is
// answered in full. It then replays the same requests, as "rouse replay" would,
// and compares the replica-seconds with those on the cluster.
//
//	test/isolate.sh go run ./bench/trace TRACE.csv
//
// The trace has the format of the Azure LLM inference traces, in
// https://github.com/Azure/AzurePublicDataset.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rouse-scaler/rouse/bench/internal/onrig"
	"github.com/rouse-scaler/rouse/test/cluster"
	"github.com/rouse-scaler/rouse/test/rig"
)

const span = 5 * time.Minute

// The model has the defaults of Rouse, KEDA and the HPA.
var llama = rig.Model{
	Name: "llama", LoadTime: 10 * time.Second, StopTime: 5 * time.Second,
	Spec: rig.Fields{"pollingInterval": 30, "cooldownPeriod": 300, "advanced": rig.Fields{}},

	Settings: rig.Fields{"capacityRPS": capacityRPS},
}

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: trace TRACE.csv")
		os.Exit(2)
	}
	arrivals, err := readTrace(os.Args[1], span)
	if err != nil {
		fmt.Fprintln(os.Stderr, "trace:", err)
		os.Exit(2)
	}
	onrig.Main(cluster.Options{HPASync: 15 * time.Second}, 2*span, func(ctx context.Context, r *rig.Rig) error {
		return run(ctx, r, arrivals)
	})
}

func run(ctx context.Context, r *rig.Rig, arrivals []arrival) (err error) {
	in, err := r.Install(ctx, rig.Config{ReadOnly: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, in.Close()) }()
	if err := in.Deploy(ctx, llama); err != nil {
		return err
	}
	history, err := in.Watch(ctx, llama.Name)
	if err != nil {
		return err
	}

	fmt.Printf("Sending %d requests in %v to a model that loads in %v and takes %v a token\n",
		len(arrivals), span, llama.LoadTime, rig.TokenInterval)
	var (
		work   errgroup.Group
		calls  rig.Calls
		actual float64
	)
	start := time.Now()
	work.Go(func() (err error) {
		calls, err = send(ctx, in, start, arrivals)
		return err
	})
	work.Go(func() (err error) {
		// A replay's bill ends at the last arrival.
		actual, err = podSeconds(ctx, r, in.Namespace, start.Add(arrivals[len(arrivals)-1].offset))
		return err
	})
	if err := work.Wait(); err != nil {
		return err
	}
	ran := r.Stats(in.Namespace, llama.Name).Started
	report(calls, ran)
	reportSizes(history.Changes(), start)
	if err := compare(arrivals, actual); err != nil {
		return err
	}
	if ran > len(calls) {
		return errors.Join(errors.New("a request ran twice"), calls.Err())
	}
	return calls.Err()
}

func send(ctx context.Context, in *rig.Install, start time.Time, arrivals []arrival) (rig.Calls, error) {
	var open sync.WaitGroup
	defer open.Wait()
	calls := make(rig.Calls, len(arrivals))
	for i, a := range arrivals {
		if err := rig.Sleep(ctx, time.Until(start.Add(a.offset))); err != nil {
			return nil, err
		}
		open.Go(func() {
			calls[i] = in.Chat(ctx, rig.Request{Model: llama.Name, Prompt: strings.Repeat("word ", a.prompt), Tokens: a.answer})
		})
	}
	return calls, nil
}

func report(calls rig.Calls, ran int) {
	var held, direct []time.Duration
	for _, call := range calls {
		switch wait := call.FirstToken.Sub(call.Sent); {
		case call.Err != nil:
		case call.Header.Get("X-Rouse-Held-Ms") != "":
			held = append(held, wait)
		default:
			direct = append(direct, wait)
		}
	}
	fmt.Printf("answered in full: %d of %d; started on a pod: %d\n", len(held)+len(direct), len(calls), ran)
	if len(held) > 0 {
		fmt.Printf("to the first token, %d held: %s\n", len(held), onrig.Spread(held))
	}
	if len(direct) > 0 {
		fmt.Printf("to the first token, %d not held: %s\n", len(direct), onrig.Spread(direct))
	}
}

func reportSizes(changes []cluster.ReplicaChange, start time.Time) {
	fmt.Print("replicas: ", changes[0].Replicas)
	for _, change := range changes[1:] {
		fmt.Printf(", %d at %.1f s", change.Replicas, change.At.Sub(start).Seconds())
	}
	fmt.Println()
}
