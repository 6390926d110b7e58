// Command soak checks that the activator never loses, repeats or alters a request.
//
// It sends requests of many shapes, some of whose clients leave, while pods come
// and go gracefully. Then it checks that the activator is as it was at the start.
// The seed fixes each request and the order of the pods' changes; how the two
// interleave is up to the scheduler.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rouse-scaler/rouse/bench/internal/proc"
)

const clientsPerModel = 16

// Each model takes another way through the gate.
var models = []proc.Entry{
	{"model": "plain"},
	{"model": "limited", "maxConcurrency": 2},
	{"model": "beating", "heartbeatAfter": "50ms"},
	{"model": "org/both:8b", "maxConcurrency": 4, "heartbeatAfter": "5ms"},
}

func nameOf(model proc.Entry) string { return model["model"].(string) }

func main() {
	requests := flag.Int("requests", 200_000, "requests to send")
	seed := flag.Uint64("seed", 1, "seed of all random choices")
	limit := flag.Duration("limit", 15*time.Minute, "time after which the run fails")
	flag.Parse()
	proc.Main(func(ctx context.Context, bench *proc.Bench) error {
		if *requests < 1 {
			return errors.New("-requests must be at least 1")
		}
		ctx, cancel := context.WithTimeoutCause(ctx, *limit, fmt.Errorf("not done within %v", *limit))
		defer cancel()
		return run(ctx, bench, *requests, *seed)
	})
}

func run(ctx context.Context, bench *proc.Bench, requests int, seed uint64) error {
	ledger := newLedger(requests)
	fleet := newFleet(bench, ledger, seed)
	defer fleet.close()
	if err := fleet.reset(); err != nil {
		return err
	}
	activator, err := bench.StartActivator(ctx)
	if err != nil {
		return err
	}
	defer activator.Kill()
	before, err := measureRest(ctx, activator)
	if err != nil {
		return err
	}

	began := time.Now()
	if err := soak(ctx, activator.Addr, fleet, ledger, seed); err != nil {
		return err
	}
	fmt.Printf("%d requests in %v with seed %d; %d pods stopped, and a model had none %d times\n",
		requests, time.Since(began).Round(time.Second), seed, fleet.stopped, fleet.outages)
	usage, err := activator.Usage()
	if err != nil {
		return err
	}

	// The activator has a goroutine for each pod, so end with as many as at first.
	if err := fleet.reset(); err != nil {
		return err
	}
	fleet.terminating.Wait()
	var after rest
	unrested := proc.Await(ctx, 30*time.Second, func() (err error) {
		if after, err = measureRest(ctx, activator); err != nil {
			return err
		}
		return after.differsFrom(before)
	})
	if unrested != nil {
		activator.Dump()
	}

	faults := ledger.report()
	fmt.Printf("activator: %v of CPU for each request, peak RSS %v\n", usage.CPU/time.Duration(requests), usage.PeakRSS)
	fmt.Printf("  before: %v\n  after:  %v\n", before, after)
	proc.Verdict(unrested == nil, "the gauges are 0, and goroutines and live heap (within %v) are back at their start", heapSlack)
	return errors.Join(faults, unrested)
}

// soak sends all requests while the fleet churns. Each model has its own
// clients, so that one with no pod does not come to hold them all.
func soak(ctx context.Context, addr string, fleet *fleet, ledger *ledger, seed uint64) error {
	sending, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var churn, clients errgroup.Group
	churn.Go(func() error {
		err := fleet.churn(sending)
		stop(err)
		return err
	})
	var taken atomic.Int64
	for _, model := range models {
		for i := range clientsPerModel {
			clients.Go(func() error {
				c := &client{addr: addr, h2c: i%4 == 0, ledger: ledger}
				defer c.hangUp()
				for sending.Err() == nil {
					id := int(taken.Add(1)) - 1
					if id >= len(ledger.records) {
						return nil
					}
					c.do(sending, newRequest(seed, id, nameOf(model)))
				}
				return context.Cause(sending)
			})
		}
	}
	err := clients.Wait()
	stop(nil)
	if failure := churn.Wait(); failure != nil {
		return failure
	}
	return err
}
