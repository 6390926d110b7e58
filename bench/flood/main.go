// Command flood sets every kind of careless client on one activator at once,
// beside a client of a warm model that must see no error. It then compares the
// activator's peak RSS with the documented bound and with the chart's limit.
//
// Run it from the top of the checkout. It needs about 12,000 open files.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/rouse-scaler/rouse/bench/internal/proc"
	"github.com/rouse-scaler/rouse/internal/config"
	"github.com/rouse-scaler/rouse/internal/fakemodel"
	"github.com/rouse-scaler/rouse/internal/model"
)

const (
	warmModel      = "warm"
	sleepingModels = 1000
)

func sleeper(i int) string { return fmt.Sprintf("sleeper-%04d", i) }

func main() {
	duration := flag.Duration("duration", time.Minute, "how long the flood lasts")
	flag.Parse()
	proc.Main(func(ctx context.Context, bench *proc.Bench) error { return run(ctx, bench, *duration) })
}

func run(ctx context.Context, bench *proc.Bench, duration time.Duration) error {
	limit, err := chartLimit()
	if err != nil {
		return err
	}
	pod, err := fakemodel.Start(proc.AnyPort, fakemodel.Config{Tokens: 4})
	if err != nil {
		return err
	}
	defer pod.Kill()
	entries := []proc.Entry{{"model": warmModel, "endpoints": pod.Addr()}}
	for i := range sleepingModels {
		entries = append(entries, proc.Entry{"model": sleeper(i)})
	}
	if err := bench.SetModels(entries...); err != nil {
		return err
	}
	activator, err := bench.StartActivator(ctx)
	if err != nil {
		return err
	}
	defer activator.Kill()

	flooding, stop := context.WithTimeout(ctx, duration)
	defer stop()
	f := &flood{ctx: flooding, addr: activator.Addr, outcomes: map[string]int{}}
	f.start()
	var peakBuffered float64
	for proc.Sleep(flooding, time.Second) == nil {
		if metrics, err := activator.Metrics(flooding); err == nil {
			peakBuffered = max(peakBuffered, metrics.Get("rouse_buffered_bytes"))
		}
	}
	f.clients.Wait()
	usage, err := activator.Usage()
	if err != nil {
		return err
	}

	for _, outcome := range slices.Sorted(maps.Keys(f.outcomes)) {
		fmt.Printf("%8d  %s\n", f.outcomes[outcome], outcome)
	}
	slices.Sort(f.good)
	if len(f.good) == 0 {
		return errors.Join(append(f.failures, errors.New("the good client got no answer"))...)
	}
	fmt.Printf("the good client: %d answers, median %v, slowest %v; %d errors\n", len(f.good), f.good[len(f.good)/2], f.good[len(f.good)-1], len(f.failures))
	flags := config.Defaults(config.Activator)
	bound := proc.Bytes(flags.MaxMemory())
	fmt.Printf("peak RSS %v; the bound is %v, and the chart's limit %v; at most %v were on the account\n", usage.PeakRSS, bound, limit, proc.Bytes(peakBuffered))
	if usage.PeakRSS > min(bound, limit) {
		f.failures = append(f.failures, errors.New("the activator took too much memory"))
	}
	drained := proc.Await(ctx, time.Minute, func() error { return activator.Expect(ctx, "rouse_buffered_bytes", 0) })
	return errors.Join(append(f.failures, drained)...)
}

func chartLimit() (proc.Bytes, error) {
	data, err := os.ReadFile("deploy/chart/values.yaml")
	if err != nil {
		return 0, err
	}
	var values struct {
		Activator struct {
			Resources struct{ Limits struct{ Memory string } }
		}
	}
	if err := yaml.Unmarshal(data, &values); err != nil {
		return 0, err
	}
	limit, err := model.ParseSize(values.Activator.Resources.Limits.Memory)
	return proc.Bytes(limit), err
}

// A flood is the clients of one run, and what they have met.
type flood struct {
	ctx     context.Context
	addr    string
	clients sync.WaitGroup

	mu       sync.Mutex
	outcomes map[string]int
	good     []time.Duration
	failures []error
}
