package main

import (
	"context"
	"fmt"
	"math"
	"net"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/test/proc"
)

// patience is how long a proxy may take beyond the time that it is measured for.
const patience = time.Minute

// A sample is one proxy's figures in one round. Times are in microseconds.
type sample struct {
	cpu      float64 // For each request.
	peakMiB  float64
	p50, p99 float64 // Beyond those of a direct call.
}

type result struct {
	peer
	rounds []sample
}

// compare gives the peers their turns in each round, so that a slow spell of
// the machine falls on all. Each round starts with another.
func compare(ctx context.Context, w *work, peers []peer, opts options) ([]result, error) {
	listener, err := net.Listen("tcp", proc.AnyPort)
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	go serveBackend(listener, w)
	backend := listener.Addr().String()

	results := make([]result, len(peers))
	for round := range opts.rounds {
		var direct sample
		if opts.latency {
			if direct, err = measureDirect(ctx, w, backend, opts); err != nil {
				return nil, fmt.Errorf("with no proxy: %w", err)
			}
		}
		for turn := range peers {
			i := (round + turn) % len(peers)
			s, err := measure(ctx, w, peers[i], backend, opts)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", peers[i].name, err)
			}
			s.p50, s.p99 = s.p50-direct.p50, s.p99-direct.p99
			results[i] = result{peers[i], append(results[i].rounds, s)}
		}
	}
	return results, nil
}

func measureDirect(ctx context.Context, w *work, backend string, opts options) (s sample, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*opts.duration+patience)
	defer cancel()
	l := newLoad(w, backend)
	if err := warmUp(ctx, l, opts); err != nil {
		return s, err
	}
	s.p50, s.p99, err = percentiles(ctx, l, opts.duration)
	return s, err
}

func measure(ctx context.Context, w *work, p peer, backend string, opts options) (s sample, err error) {
	ctx, cancel := context.WithTimeout(ctx, 3*opts.duration+patience)
	defer cancel()
	process, err := p.start(ctx, backend)
	if err != nil {
		return s, err
	}
	defer process.Kill()
	l := newLoad(w, process.Addr)
	if err := warmUp(ctx, l, opts); err != nil {
		return s, err
	}

	before, err := process.Usage()
	if err != nil {
		return s, err
	}
	requests, err := l.saturate(ctx, opts.duration)
	if err != nil {
		return s, err
	}
	after, err := process.Usage()
	if err != nil {
		return s, err
	}
	s.cpu, s.peakMiB = micros(after.CPU-before.CPU)/float64(requests), float64(after.PeakRSS/proc.MiB)
	if opts.latency {
		s.p50, s.p99, err = percentiles(ctx, l, opts.duration)
	}
	return s, err
}

// warmUp opens the connections and grows the heap.
func warmUp(ctx context.Context, l *load, opts options) error {
	_, err := l.saturate(ctx, opts.duration/10)
	return err
}

func percentiles(ctx context.Context, l *load, d time.Duration) (p50, p99 float64, _ error) {
	latencies, err := l.pace(ctx, d)
	if err != nil {
		return 0, 0, err
	}
	slices.Sort(latencies)
	at := func(share float64) float64 { return micros(latencies[int(math.Ceil(share*float64(len(latencies))))-1]) }
	return at(0.5), at(0.99), nil
}

func micros(d time.Duration) float64 { return d.Seconds() * 1e6 }
