//go:build long

// Package soak checks that the activator never loses, repeats or alters a request.
//
// It sends requests of many shapes, some of whose clients leave, while pods come
// and go gracefully. Then it checks that the activator is as it was at the start.
// The seed fixes each request and the order of the pods' changes; how the two
// interleave is up to the scheduler.
package soak

import (
	"context"
	"flag"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/rouse-scaler/rouse/test/proc"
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

var (
	requests = flag.Int("requests", 200_000, "requests to send")
	seed     = flag.Uint64("seed", 1, "seed of all random choices")
)

func TestSoak(t *testing.T) {
	require.Positive(t, *requests)
	ctx := t.Context()
	bench, err := proc.New(ctx, t.TempDir())
	require.NoError(t, err)
	ledger := newLedger(*requests)
	fleet := newFleet(bench, ledger, *seed)
	defer fleet.close()
	require.NoError(t, fleet.reset())
	activator, err := bench.StartActivator(ctx)
	require.NoError(t, err)
	defer activator.Kill()
	before, err := measureRest(ctx, activator)
	require.NoError(t, err)

	require.NoError(t, soak(ctx, activator.Addr, fleet, ledger, *seed))
	t.Logf("%d pods stopped, and a model had none %d times", fleet.stopped, fleet.outages)
	usage, err := activator.Usage()
	require.NoError(t, err)
	t.Logf("the activator took %v of CPU a request, and at most %v", usage.CPU/time.Duration(*requests), usage.PeakRSS)

	// The activator has a goroutine for each pod, so end with as many as at first.
	require.NoError(t, fleet.reset())
	fleet.terminating.Wait()
	ledger.check(t)
	var after rest
	unrested := proc.Await(ctx, 30*time.Second, func() (err error) {
		if after, err = measureRest(ctx, activator); err != nil {
			return err
		}
		return after.differsFrom(before)
	})
	t.Logf("before: %v\nafter: %v", before, after)
	if !assert.NoError(t, unrested) {
		activator.Dump()
	}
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
