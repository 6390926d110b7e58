// Command held measures the memory that the activator needs for a held
// request, and for an open stream.
//
// It holds many requests for a model with no pod, each on its own connection,
// and divides the growth of the peak RSS among them. Then it starts a pod and
// checks that all are answered. Streams are measured in the same way, while a
// slow pod writes to all of them.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"time"

	"github.com/rouse-scaler/rouse/internal/fakemodel"
	"github.com/rouse-scaler/rouse/test/proc"
)

const (
	target = 40 * proc.KiB
	// Heartbeats come sooner and more often than by default, which can only cost more.
	heartbeatAfter = 2 * time.Second
	// holdFor lets several rounds of heartbeats leave their garbage.
	holdFor   = 4 * heartbeatAfter
	timeLimit = 3 * time.Minute
)

func main() {
	requests := flag.Int("requests", 10_000, "requests to hold at once; the limit on open files must be higher")
	streams := flag.Int("streams", 5_000, "streams to keep open at once; the limit on open files must be over twice that")
	flag.Parse()
	proc.Main(func(ctx context.Context, bench *proc.Bench) error {
		if min(*requests, *streams) < 0 || *requests+*streams == 0 {
			return errors.New("one of -requests and -streams may be 0, and neither may be less")
		}
		if *streams > 0 {
			if err := runStreams(ctx, bench, *streams); err != nil {
				return fmt.Errorf("open streams: %w", err)
			}
		}
		if *requests == 0 {
			return nil
		}
		for _, k := range []kind{plain, streaming} {
			if err := run(ctx, bench, k, *requests); err != nil {
				return fmt.Errorf("%s requests: %w", k, err)
			}
		}
		return nil
	})
}

// run uses a new activator, so that no run is given memory that another freed.
func run(ctx context.Context, bench *proc.Bench, k kind, n int) error {
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	// maxConcurrency keeps the release from needing a second socket for each.
	entry := proc.Entry{"model": modelName, "maxHeld": n, "heartbeatAfter": heartbeatAfter.String(), "maxConcurrency": 64}
	if err := bench.SetModels(entry); err != nil {
		return err
	}
	activator, err := bench.StartActivator(ctx)
	if err != nil {
		return err
	}
	defer activator.Kill()
	before, err := activator.Usage()
	if err != nil {
		return err
	}

	body := k.body()
	clients, err := sendAll(ctx, activator.Addr, body, n)
	if err != nil {
		return err
	}
	if err := proc.Await(ctx, time.Minute, func() error { return activator.Expect(ctx, "rouse_requests_held", n) }); err != nil {
		return err
	}
	after, metrics, err := settle(ctx, activator)
	if err != nil {
		return err
	}

	pod, err := fakemodel.Start(proc.AnyPort, fakemodel.Config{Tokens: answerTokens})
	if err != nil {
		return err
	}
	defer pod.Kill()
	entry["endpoints"] = pod.Addr()
	if err := bench.SetModels(entry); err != nil {
		return err
	}
	for i, c := range clients {
		if err := c.receive(k.whole); err != nil {
			return fmt.Errorf("request %d: %w", i, err)
		}
	}
	if runs := pod.Stats().Started; runs != n {
		return fmt.Errorf("the pod ran %d requests, not %d", runs, n)
	}

	each := (after.PeakRSS-before.RSS)/proc.Bytes(n) - proc.Bytes(len(body))
	fmt.Printf("%s: %d held with bodies of %d bytes, then all answered\n", k, n, len(body))
	printMemory(before, after, metrics, n)
	proc.Verdict(each <= target, "%v for each %s request beyond its body (target: at most %v)", each, k, target)
	return nil
}

func printMemory(before, after proc.Usage, metrics proc.Metrics, n int) {
	each := func(name string) proc.Bytes { return proc.Bytes(metrics.Get(name)) / proc.Bytes(n) }
	fmt.Printf("  RSS %v before, %v at its peak; for each, %v of stacks and %v of heap\n",
		before.RSS, after.PeakRSS, each("go_memstats_stack_inuse_bytes"), each("go_memstats_heap_inuse_bytes"))
}

// settle leaves the requests open for holdFor, and then reads what they take.
func settle(ctx context.Context, activator *proc.Process) (usage proc.Usage, metrics proc.Metrics, err error) {
	if err = proc.Sleep(ctx, holdFor); err == nil {
		usage, err = activator.Usage()
	}
	if err == nil {
		metrics, err = activator.Metrics(ctx)
	}
	return usage, metrics, err
}
