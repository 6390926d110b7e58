package main

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/rouse-scaler/rouse/internal/fakemodel"
	"github.com/rouse-scaler/rouse/test/proc"
)

const (
	streamTarget = 48 * proc.KiB
	// A stream must outlast the opening of all the others, and then holdFor.
	streamTokens  = 30
	tokenInterval = time.Second
)

func runStreams(ctx context.Context, bench *proc.Bench, n int) error {
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	pod, err := fakemodel.Start(proc.AnyPort, fakemodel.Config{Tokens: streamTokens, TokenInterval: tokenInterval})
	if err != nil {
		return err
	}
	defer pod.Kill()
	if err := bench.SetModels(proc.Entry{"model": modelName, "maxHeld": n, "endpoints": pod.Addr()}); err != nil {
		return err
	}
	activator, err := bench.StartActivator(ctx)
	if err != nil {
		return err
	}
	defer activator.Kill()
	if err := proc.Await(ctx, time.Minute, func() error { return activator.Expect(ctx, "rouse_ready_pods", 1) }); err != nil {
		return err
	}
	before, err := activator.Usage()
	if err != nil {
		return err
	}

	clients, err := sendAll(ctx, activator.Addr, streaming.body(), n)
	if err != nil {
		return err
	}
	allOpen := func() error {
		if open := pod.Stats().Open; open != n {
			return fmt.Errorf("%d streams are open at the pod, not %d", open, n)
		}
		return nil
	}
	if err := proc.Await(ctx, streamTokens*tokenInterval, allOpen); err != nil {
		return err
	}
	after, metrics, err := settle(ctx, activator)
	if err != nil {
		return err
	}
	if err := allOpen(); err != nil {
		return err
	}

	whole := func(answer []byte) bool {
		return bytes.Count(answer, []byte(`"content":`)) == streamTokens && bytes.HasSuffix(answer, []byte(endOfStream))
	}
	for i, c := range clients {
		if err := c.receive(whole); err != nil {
			return fmt.Errorf("request %d: %w", i, err)
		}
	}

	each := (after.PeakRSS - before.RSS) / proc.Bytes(n)
	fmt.Printf("open streams: %d with a token each %v, then all read to their end\n", n, tokenInterval)
	printMemory(before, after, metrics, n)
	proc.Verdict(each <= streamTarget, "%v for each open stream (target: at most %v)", each, streamTarget)
	return nil
}
