package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/replay/sim"
	"github.com/rouse-scaler/rouse/internal/replay/trace"
)

const (
	// unnamed stands for the model of requests that name none.
	unnamed = "(unnamed)"
	// timelinePoints is about one for every two pixels of a chart.
	timelinePoints = 360
)

// A Question is all that the user asks of a trace.
type Question struct {
	Setup Setup
	Sweep Sweep // The zero value asks for one replay.
	// AcceptWait is the longest p95 wait of a choice that a sweep may name.
	AcceptWait time.Duration
}

// A Report is the answer to a Question.
type Report struct {
	question Question
	trace    *trace.Trace
	choices  []choice

	models, timers, cluster settings
	// unlimited are the models whose simulated pods take any number of requests.
	unlimited []string
	scheduled bool // Some model has a cron trigger.
	// parkWarnings say where the replay makes parking look better than it is.
	parkWarnings []string
}

// A choice is one replay. Its value is empty unless it is part of a sweep.
type choice struct {
	value string
	sim.Result
}

// Check finds the mistakes that need no trace, since one may take long to read.
func (q Question) Check() error {
	_, err := q.configs([]string{unnamed})
	return err
}

// configs returns a cluster for each value of the sweep, or the only one.
func (q Question) configs(names []string) ([]sim.Config, error) {
	if q.Sweep.Key == "" {
		cfg, err := q.Setup.build(names)
		return []sim.Config{cfg}, err
	}
	configs := make([]sim.Config, len(q.Sweep.Values))
	for i, value := range q.Sweep.Values {
		setup, err := q.Sweep.apply(q.Setup, value)
		if err == nil {
			configs[i], err = setup.build(names)
		}
		if err == nil && setup.resized.Name != "" && !inUse(configs[i], setup.resized.Name) {
			err = fmt.Errorf("no model is in pool %s", setup.resized.Name)
		}
		if err != nil {
			return nil, fmt.Errorf("with %s=%s: %w", q.Sweep.Key, value, err)
		}
	}
	return configs, nil
}

// Answer replays the trace, a sweep's choices side by side. It tells progress
// the share that is done, from any goroutine.
func (q Question) Answer(ctx context.Context, tr *trace.Trace, progress func(share float64)) (*Report, error) {
	if q.Setup.CacheTokens > 0 && tr.Prompts == nil {
		return nil, errors.New("--cache-tokens has no effect, as the trace has no hash_ids with input tokens")
	}
	read := tr
	if i := slices.Index(tr.Models, ""); i >= 0 && q.Setup.Config.Name == "" {
		named := *tr
		named.Models = slices.Replace(slices.Clone(tr.Models), i, i+1, unnamed)
		tr = &named
	}
	configs, err := q.configs(tr.Models)
	if err != nil {
		return nil, err
	}
	report := &Report{question: q, trace: read, choices: make([]choice, len(configs)), unlimited: unlimitedModels(configs)}
	report.models, report.timers, report.cluster = q.settingsOf(configs)
	if tr.Prompts != nil {
		report.cluster.add("cache-tokens", strconv.Itoa(cmp.Or(q.Setup.CacheTokens, sim.DefaultCacheTokens)))
	}
	report.parkWarnings = q.Setup.parkWarnings(configs)
	report.scheduled = slices.ContainsFunc(configs[0].Content.Entries, func(s catalog.Entry) bool { return s.Orders.Schedules != nil })
	for i, value := range q.Sweep.Values {
		report.choices[i].value = value
	}
	var done atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, cfg := range configs {
		before := 0
		cfg.Points, cfg.Progress = timelinePoints, func(sent int) {
			progress(float64(done.Add(int64(sent-before))) / float64(len(configs)*len(tr.Requests)))
			before = sent
		}
		group.Go(func() (err error) {
			if err = ctx.Err(); err == nil {
				report.choices[i].Result, err = sim.Run(tr, cfg)
				cfg.Progress(len(tr.Requests))
			}
			return err
		})
	}
	return report, group.Wait()
}

func (r *Report) swept() bool { return r.question.Sweep.Key != "" }
