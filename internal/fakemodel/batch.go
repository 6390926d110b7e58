package fakemodel

import (
	"context"
	"sync"
	"time"

	"github.com/rouse-scaler/rouse/internal/batching"
)

// A batcher runs a batching.Engine in real time.
type batcher struct {
	added chan struct{}

	mu     sync.Mutex
	engine batching.Engine[chan struct{}] // Each request's channel gets an element for each token.
}

func newBatcher(shape batching.Shape) *batcher {
	b := &batcher{added: make(chan struct{}, 1)}
	b.engine.Shape = shape
	return b
}

func (b *batcher) run(ctx context.Context) {
	due := time.Now()
	for ctx.Err() == nil {
		b.mu.Lock()
		step := b.engine.Plan(0)
		b.mu.Unlock()
		if step.Steps == 0 {
			select {
			case <-b.added:
			case <-ctx.Done():
			}
			due = time.Now()
			continue
		}
		due = due.Add(step.Time) // So that late timers do not add up.
		_ = sleep(ctx, time.Until(due))
		b.mu.Lock()
		b.engine.Finish(step, func(s *batching.Sequence[chan struct{}], _, _ int) { s.Value <- struct{}{} })
		b.mu.Unlock()
	}
}

// generate calls made for each token. A caller that is slow to take them holds up no other.
func (b *batcher) generate(ctx context.Context, prompt, tokens int, made func(i int) error) error {
	s := &batching.Sequence[chan struct{}]{Value: make(chan struct{}, tokens+1), Input: prompt, Output: tokens}
	b.mu.Lock()
	b.engine.Add(s)
	b.mu.Unlock()
	defer func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.engine.Remove(s)
	}()
	select {
	case b.added <- struct{}{}:
	default:
	}

	for i := range tokens {
		select {
		case <-s.Value:
		case <-ctx.Done():
			return ctx.Err()
		}
		if err := made(i); err != nil {
			return err
		}
	}
	return nil
}

func (b *batcher) waiting() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.engine.Waiting()
}
