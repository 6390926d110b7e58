package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/bench/internal/onrig"
	"github.com/rouse-scaler/rouse/test/proc"
)

// timeStarts times requests for a model that sleeps in a free pool. The first
// figure runs from the client's dial to the first line of the server's main.
func (r *run) timeStarts(ctx context.Context, n int) error {
	var toStart, toRequest []time.Duration
	for range n {
		sent := time.Now()
		a, err := r.post(ctx, chat, "timed")
		if err != nil {
			return err
		} else if a.Started.Before(sent) {
			return fmt.Errorf("the server %d was already running", a.PID)
		}
		toStart, toRequest = append(toStart, a.Started.Sub(sent)), append(toRequest, a.Arrived.Sub(a.Ready))
		if err := r.rest(ctx, "timed"); err != nil {
			return err
		}
	}
	if n > 0 {
		proc.Verdict(slices.Max(toStart) <= 20*time.Millisecond, "from the request to the process's start, at most 20 ms: %s", onrig.Spread(toStart))
		proc.Verdict(slices.Max(toRequest) <= 30*time.Millisecond, "from the server being ready to the request, at most 30 ms: %s", onrig.Spread(toRequest))
	}
	return nil
}

// timeLongLoad gives the cost of checking a server that takes long to load.
func (r *run) timeLongLoad(ctx context.Context) error {
	const span = 5 * time.Second
	if _, err := r.post(ctx, "/rouse/wake", "slow"); err != nil {
		return err
	}
	before, err := r.rouse.Usage()
	if err != nil {
		return err
	}
	if err := proc.Sleep(ctx, span); err != nil {
		return err
	}
	after, err := r.rouse.Usage()
	if err != nil {
		return err
	}
	fmt.Printf("        while a server loads, Rouse takes %.3f cores\n", (after.CPU-before.CPU).Seconds()/span.Seconds())
	return r.rest(ctx, "slow")
}
