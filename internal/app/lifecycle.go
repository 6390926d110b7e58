package app

import (
	"context"
	"slices"
)

// A lifecycle stops a process's parts one by one, the last started first.
type lifecycle struct {
	stops  []func()
	failed chan error // The first part to end by itself with an error.
}

func newLifecycle() lifecycle { return lifecycle{failed: make(chan error, 1)} }

func (l *lifecycle) onStop(stop func()) { l.stops = append(l.stops, stop) }

// serve starts run, which stop must cause to return.
func (l *lifecycle) serve(run func() error, stop func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := run(); err != nil {
			select {
			case l.failed <- err:
			default:
			}
		}
	}()
	l.onStop(func() {
		stop()
		<-done
	})
}

// background starts a part that cannot fail, and that ends with its context.
func (l *lifecycle) background(run func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	l.serve(func() error { run(ctx); return nil }, cancel)
}

func (l *lifecycle) stop() {
	for _, stop := range slices.Backward(l.stops) {
		stop()
	}
}
