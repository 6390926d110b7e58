//go:build long

// Package flood sets every kind of careless client on one activator at once,
// beside a client of a warm model that must see no error. It then compares the
// activator's peak RSS with the documented bound and with the chart's limit.
//
// It needs about 12,000 open files.
package flood

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/rouse-scaler/rouse/internal/config"
	"github.com/rouse-scaler/rouse/internal/fakemodel"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/test/proc"
)

const (
	warmModel      = "warm"
	sleepingModels = 1000
)

func sleeper(i int) string { return fmt.Sprintf("sleeper-%04d", i) }

var duration = flag.Duration("duration", time.Minute, "how long the flood lasts")

func TestFlood(t *testing.T) {
	ctx := t.Context()
	activator := startActivator(t)
	flooding, stop := context.WithTimeout(ctx, *duration)
	defer stop()
	f := &flood{ctx: flooding, addr: activator.Addr, outcomes: map[string]int{}}
	f.start()
	f.clients.Wait()

	for _, outcome := range slices.Sorted(maps.Keys(f.outcomes)) {
		t.Logf("%8d  %s", f.outcomes[outcome], outcome)
	}
	assert.NoError(t, errors.Join(f.failures...))
	require.NotEmpty(t, f.good, "the good client got no answer")
	slices.Sort(f.good)
	t.Logf("the good client: %d answers, median %v, slowest %v", len(f.good), f.good[len(f.good)/2], slices.Max(f.good))

	usage, err := activator.Usage()
	require.NoError(t, err)
	limit, err := chartLimit()
	require.NoError(t, err)
	flags := config.Defaults(config.Activator)
	bound := proc.Bytes(flags.MaxMemory())
	t.Logf("peak RSS %v; the bound is %v, and the chart's limit %v", usage.PeakRSS, bound, limit)
	assert.LessOrEqual(t, usage.PeakRSS, min(bound, limit))
	drained := func() error { return activator.Expect(ctx, "rouse_buffered_bytes", 0) }
	assert.NoError(t, proc.Await(ctx, time.Minute, drained))
}

// startActivator gives it one warm model among the sleeping ones.
func startActivator(t *testing.T) *proc.Process {
	bench, err := proc.New(t.Context(), t.TempDir())
	require.NoError(t, err)
	pod, err := fakemodel.Start(proc.AnyPort, fakemodel.Config{Tokens: 4})
	require.NoError(t, err)
	t.Cleanup(pod.Kill)
	entries := []proc.Entry{{"model": warmModel, "endpoints": pod.Addr(), "routes": "/echo"}}
	for i := range sleepingModels {
		entries = append(entries, proc.Entry{"model": sleeper(i)})
	}
	require.NoError(t, bench.SetModels(entries...))
	activator, err := bench.StartActivator(t.Context())
	require.NoError(t, err)
	t.Cleanup(activator.Kill)
	return activator
}

func chartLimit() (proc.Bytes, error) {
	data, err := os.ReadFile("../../../deploy/chart/values.yaml")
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
