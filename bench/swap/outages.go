package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/test/rig"
)

const outage = 15 * time.Second

// outlast kills every scaler again and again while a model is in use, and fails if that stops it.
func (p *pool) outlast(ctx context.Context, outages int) error {
	name := p.asleep[0]
	if call := p.wake(ctx); call.Err != nil {
		return call.Err
	}
	history, err := p.Watch(ctx, name)
	if err != nil {
		return err
	}
	stop := p.Load(ctx, rig.Request{Model: name}, 2)
	defer stop()
	for range outages {
		for _, scaler := range p.Scalers {
			scaler.Kill()
		}
		if err := rig.Sleep(ctx, outage); err != nil {
			return err
		}
		for _, scaler := range p.Scalers {
			if err := scaler.Start(ctx); err != nil {
				return err
			}
		}
		if err := rig.Sleep(ctx, outage/2); err != nil {
			return err
		}
	}
	sizes := history.Sizes()
	fmt.Printf("%d outages of every scaler, of %v each; the busy model's replicas were %v\n", outages, outage, sizes)
	if slices.Contains(sizes, 0) {
		return fmt.Errorf("%s was stopped", name)
	}
	return nil
}
