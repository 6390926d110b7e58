// Command proxies measures what a request costs in the activator, beside nginx,
// HAProxy and a bare httputil.ReverseProxy. Only the activator looks into the body.
//
// In each round, each proxy is started anew for each work and warmed up. Its CPU
// time and memory are taken with every client busy, and its latency at a fixed
// rate. Every body and every answer is checked.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rouse-scaler/rouse/test/proc"
)

type options struct {
	peers, activators []string
	works             []*work
	models            []int
	rounds            int
	duration          time.Duration
	latency           bool
}

func main() {
	opts := options{peers: []string{"haproxy", "nginx", "bare", "rouse"}, works: works, models: []int{10}}
	asIs := func(text string) (string, error) { return text, nil }
	listFlag(&opts.peers, asIs, "peers", "comma `list` of proxies (default haproxy,nginx,bare,rouse)")
	listFlag(&opts.works, findWork, "works", "comma `list` of works (default chat,prompt,stream)")
	listFlag(&opts.models, strconv.Atoi, "models", "`number` of models that Rouse knows, or a comma list to compare (default 10)")
	listFlag(&opts.activators, asIs, "activator", "`path` of a built activator, or a comma list to compare (default: build one)")
	flag.IntVar(&opts.rounds, "rounds", 3, "times to measure each proxy")
	flag.DurationVar(&opts.duration, "duration", 3*time.Second, "length of each measurement")
	flag.BoolVar(&opts.latency, "latency", true, "measure latency too")
	flag.Parse()
	proc.MainUnbuilt(func(ctx context.Context, bench *proc.Bench) error { return run(ctx, bench, opts) })
}

func listFlag[T any](at *[]T, parse func(string) (T, error), name, usage string) {
	flag.Func(name, usage, func(text string) error {
		*at = nil
		for item := range strings.SplitSeq(text, ",") {
			value, err := parse(item)
			if err != nil {
				return err
			}
			*at = append(*at, value)
		}
		return nil
	})
}

func findWork(name string) (*work, error) {
	if i := slices.IndexFunc(works, func(w *work) bool { return w.name == name }); i >= 0 {
		return works[i], nil
	}
	return nil, errors.New("want chat, prompt or stream")
}

func run(ctx context.Context, bench *proc.Bench, opts options) error {
	if opts.rounds < 1 || opts.duration <= 0 || slices.Min(opts.models) < 1 {
		return errors.New("-rounds, -duration and -models must be above 0")
	}
	peers, err := findPeers(ctx, bench, opts)
	if err != nil {
		return err
	}
	if len(peers) == 0 {
		return errors.New("there is no proxy to measure")
	}
	// The proxies inherit one processor, and the clients and backend leave them one.
	if err := os.Setenv("GOMAXPROCS", "1"); err != nil {
		return err
	}
	runtime.GOMAXPROCS(max(1, runtime.GOMAXPROCS(0)-1))

	fmt.Printf("Medians of %d rounds of %v, with the lowest and the highest in brackets. Ratios are taken within a round.\n", opts.rounds, opts.duration)
	for _, w := range opts.works {
		results, err := compare(ctx, w, peers, opts)
		if err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
		report(w, results, opts.latency)
	}
	return nil
}
