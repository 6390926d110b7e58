//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/test/rig"
)

// checkSizes fails unless each model has only ever had the wanted size.
func checkSizes(histories map[string]*rig.History, models []rig.Model, want int) error {
	var errs []error
	for _, m := range models {
		fmt.Printf("replicas of %s: %v\n", m.Name, histories[m.Name].Sizes())
		for _, change := range histories[m.Name].Changes() {
			if change.Replicas != want {
				errs = append(errs, fmt.Errorf("%s had %d replicas at %s", m.Name, change.Replicas, change.At.Format(time.TimeOnly)))
			}
		}
	}
	return errors.Join(errs...)
}

// checkCalls fails for each failed call that no kill explains.
func checkCalls(calls rig.Calls, kills []kill) error {
	var excused int
	var errs []error
	for _, call := range calls {
		switch {
		case call.Err == nil:
		case slices.ContainsFunc(kills, func(k kill) bool {
			return k.victim == call.Activator && call.Sent.Before(k.to) && call.Ended.After(k.from)
		}):
			excused++
		default:
			errs = append(errs, fmt.Errorf("sent at %s: %w", call.Sent.Format(time.TimeOnly), call.Err))
		}
	}
	fmt.Printf("requests: %d; failed while open on a killed activator: %d; failed otherwise: %d\n", len(calls), excused, len(errs))
	return errors.Join(errs...)
}

// checkAlive shows that the sizes did not hold merely because scaling had
// stopped. The load must have ended.
func checkAlive(ctx context.Context, in *rig.Install, histories map[string]*rig.History) error {
	for _, m := range sleeping {
		call := in.Chat(ctx, rig.Request{Model: m.Name})
		if call.Err != nil {
			return call.Err
		}
		fmt.Printf("afterwards, %s woke on request, and answered in %v\n", m.Name, call.Ended.Sub(call.Sent).Round(time.Millisecond))
	}
	for _, m := range busy {
		if _, err := histories[m.Name].Await(0); err != nil {
			return err
		}
		// KEDA alone goes straight to zero. Any step on the way is the HPA's.
		if sizes := histories[m.Name].Sizes(); len(sizes) < 3 {
			return fmt.Errorf("the HPA never shrank %s: %v", m.Name, sizes)
		}
	}
	fmt.Println("afterwards, the busy models shrank without load")
	return nil
}
