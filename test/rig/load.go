package rig

import (
	"context"
	"errors"
	"sync"
	"time"
)

// Calls are requests that have ended.
type Calls []Call

// Err joins the errors of the calls that failed.
func (calls Calls) Err() error {
	var errs []error
	for _, call := range calls {
		errs = append(errs, call.Err)
	}
	return errors.Join(errs...)
}

// Load sends a request rps times a second, however long the answers take. To
// call stop ends that, waits for the open requests, and returns all the calls.
// When ctx ends, the open requests are cancelled instead.
func (in *Install) Load(ctx context.Context, req Request, rps float64) (stop func() Calls) {
	return in.LoadOf(ctx, rps, func() Request { return req })
}

// LoadOf is Load for requests that differ. next is called from one goroutine.
func (in *Install) LoadOf(ctx context.Context, rps float64, next func() Request) (stop func() Calls) {
	var (
		work  sync.WaitGroup
		mu    sync.Mutex
		calls Calls
	)
	sending, cancel := context.WithCancel(ctx)
	work.Go(func() {
		// Unlike a ticker, a schedule makes up for a stall, and so keeps the rate.
		period := time.Duration(float64(time.Second) / rps)
		for due := time.Now(); Sleep(sending, time.Until(due)) == nil; due = due.Add(period) {
			req := next()
			work.Go(func() {
				call := in.Chat(ctx, req)
				mu.Lock()
				defer mu.Unlock()
				calls = append(calls, call)
			})
		}
	})
	return func() Calls {
		cancel()
		work.Wait()
		return calls
	}
}
