package main

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/rouse-scaler/rouse/test/proc"
)

// settleTime covers a new scaler's wait for reports, and the opening of streams.
const settleTime = 5 * time.Second

// A result is what the scaler did at one size.
type result struct {
	peakRSS           proc.Bytes // Since its start.
	cores             float64
	getMetrics, wakes latencies

	// A scrape of /metrics comes last, so that its cost is seen apart.
	scrapeCPU     time.Duration
	scrapePeakRSS proc.Bytes
}

func measure(ctx context.Context, bench *proc.Bench, s size, duration time.Duration) (*result, error) {
	if err := bench.SetModels(s.entries()...); err != nil {
		return nil, err
	}
	scaler, err := bench.StartScaler(ctx)
	if err != nil {
		return nil, err
	}
	defer scaler.Kill()
	activator, err := bench.StartActivator(ctx, scaler.Addr)
	if err != nil {
		return nil, err
	}
	defer activator.Kill()
	conn, err := dial(scaler.Addr) // KEDA has one for all objects.
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close() }()

	// The load runs until the end, and any part of it that fails ends the run.
	var load sync.WaitGroup
	defer load.Wait()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	for i := range s.activators - 1 {
		load.Go(func() { fail(simulateActivator(ctx, scaler.Addr, i, s)) })
	}
	keda := newKEDA(conn, s)
	for i := range s.models {
		load.Go(func() { fail(keda.listen(ctx, i)) })
	}
	if err := proc.Sleep(ctx, settleTime); err != nil {
		return nil, err
	}
	for i := range s.models {
		load.Go(func() { fail(keda.poll(ctx, i, pollingInterval)) })
		if s.isActive(i) {
			load.Go(func() { fail(keda.poll(ctx, i, hpaInterval)) })
		}
	}

	before, err := scaler.Usage()
	if err != nil {
		return nil, err
	}
	var r result
	began := time.Now()
	for time.Since(began) < duration {
		took, err := wake(ctx, activator.Addr, keda)
		if err != nil {
			return nil, fmt.Errorf("wake %d: %w", len(r.wakes)+1, cmp.Or(context.Cause(ctx), err))
		}
		r.wakes = append(r.wakes, took)
	}
	after, err := scaler.Usage()
	if err != nil {
		return nil, err
	}
	r.peakRSS, r.cores, r.getMetrics = after.PeakRSS, float64(after.CPU-before.CPU)/float64(time.Since(began)), keda.latencies()

	if err := scaler.Expect(ctx, "rouse_activators_reporting", s.activators); err != nil {
		return nil, err
	}
	scraped, err := scaler.Usage()
	if err != nil {
		return nil, err
	}
	r.scrapeCPU, r.scrapePeakRSS = scraped.CPU-after.CPU, scraped.PeakRSS
	return &r, context.Cause(ctx)
}

func dial(addr string) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///"+addr, grpc.WithTransportCredentials(insecure.NewCredentials()))
}
