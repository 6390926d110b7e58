// Package onrig holds what the benchmarks on the test cluster share.
package onrig

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/rouse-scaler/rouse/test/cluster"
	"github.com/rouse-scaler/rouse/test/rig"
)

// Main runs a benchmark on a new cluster, for at most limit. If that fails, it
// keeps the logs and exits with status 1.
func Main(opts cluster.Options, limit time.Duration, benchmark func(context.Context, *rig.Rig) error) {
	if err := run(opts, limit, benchmark); err != nil {
		fmt.Fprintln(os.Stderr, "FAIL:", err)
		os.Exit(1)
	}
}

func run(opts cluster.Options, limit time.Duration, benchmark func(context.Context, *rig.Rig) error) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if opts.Dir, err = os.MkdirTemp("", "rouse-bench-"); err != nil {
		return err
	}
	r, err := rig.Start(ctx, opts)
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		err = errors.Join(benchmark(ctx, r), r.Close())
	}
	if err != nil {
		return fmt.Errorf("%w\nThe logs are in %s", err, opts.Dir)
	}
	return os.RemoveAll(opts.Dir)
}

// Spread describes at least one duration by nearest-rank percentiles.
func Spread(durations []time.Duration) string {
	sorted := slices.Sorted(slices.Values(durations))
	ms := func(share float64) float64 {
		return sorted[int(math.Ceil(share*float64(len(sorted))))-1].Seconds() * 1000
	}
	return fmt.Sprintf("median %.1f ms, p90 %.1f ms, max %.1f ms", ms(0.5), ms(0.9), ms(1))
}
