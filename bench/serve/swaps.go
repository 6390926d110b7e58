package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rouse-scaler/rouse/test/proc"
)

const (
	crashEvery  = 20 // Requests of one client.
	reloadEvery = 500 * time.Millisecond
)

// A tally is what the clients have seen.
type tally struct {
	mu                      sync.Mutex
	swaps, crashes, reloads int
	last                    string // The model that answered.
	ports                   map[string]bool
}

// swap has three clients keep asking for a model each, in a pool of one GPU.
func (r *run) swap(ctx context.Context, swaps int) error {
	before, err := r.rouse.Metrics(ctx)
	if err != nil {
		return err
	}
	t, began := &tally{ports: map[string]bool{}}, time.Now()
	more := func() bool {
		t.mu.Lock()
		defer t.mu.Unlock()
		return t.swaps < swaps
	}
	group, running := errgroup.WithContext(ctx)
	for _, name := range rivals {
		group.Go(func() (err error) {
			for n := 1; more() && err == nil; n++ {
				err = r.ask(running, t, name, n%crashEvery == 0)
			}
			return err
		})
	}
	group.Go(func() (err error) {
		for more() && err == nil {
			t.reloads++
			_, _ = r.post(running, chat, "fleeting") // It is there only half of the time.
			if _, err := r.post(running, chat, "broken"); err == nil {
				return errors.New("a broken command answered")
			}
			err = errors.Join(r.setModels(t.reloads), proc.Sleep(running, reloadEvery))
		}
		return err
	})
	if err := errors.Join(group.Wait(), r.setModels(0), r.rest(ctx, rivals...)); err != nil {
		return err
	}
	fmt.Printf("        %d swaps, %d crashes and %d reloads in %v; the rivals answered every request that did not crash them\n",
		t.swaps, t.crashes, t.reloads, time.Since(began).Round(time.Second))
	return r.checkForLeaks(ctx, t, before)
}

func (r *run) ask(ctx context.Context, t *tally, name string, crash bool) error {
	path := chat
	if crash {
		path += "?crash"
	}
	a, err := r.post(ctx, path, name)
	if crash {
		// A request sent now could reach the dying process, whose port is open a moment longer.
		err = proc.Sleep(ctx, 50*time.Millisecond)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if crash {
		t.crashes++
	} else if t.ports[a.Port] = true; t.last != name {
		t.swaps, t.last = t.swaps+1, name
	}
	return err
}

func (r *run) checkForLeaks(ctx context.Context, t *tally, before proc.Metrics) error {
	if _, err := os.Stat(r.Path("gpu.clash")); err == nil {
		return errors.New("two servers had the GPU at once")
	}
	for port := range t.ports {
		// Another program may have been given the port for a moment.
		if err := proc.Await(ctx, time.Minute, func() error { return expectFree(port) }); err != nil {
			return err
		}
	}
	proc.Verdict(true, "no two servers had the GPU at once, no process is left, and all %d ports are free", len(t.ports))
	for _, name := range []string{"process_open_fds", "go_goroutines"} {
		var after proc.Metrics
		err := proc.Await(ctx, 15*time.Second, func() (err error) {
			if after, err = r.rouse.Metrics(ctx); err != nil || after.Get(name) <= before.Get(name) {
				return err
			}
			return fmt.Errorf("%s has leaked", name)
		})
		if proc.Verdict(err == nil, "%s: %v before, %v after", name, before.Get(name), after.Get(name)); err != nil {
			return err
		}
	}
	return nil
}

func expectFree(port string) error {
	l, err := net.Listen("tcp", "127.0.0.1:"+port)
	if err != nil {
		return err
	}
	return l.Close()
}
