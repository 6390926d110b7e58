package main

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/replay"
	"github.com/rouse-scaler/rouse/internal/trace"
)

// A contest replays one model's trace under each autoscaler.
type contest struct {
	trace       *trace.Trace
	from        time.Duration // Where the scoring starts.
	concurrency int
	loadTime    time.Duration
}

// A score is one point of the plot.
type score struct {
	target   float64
	gpuHours float64
	p95      float64 // Seconds.
}

func (c contest) run(cfg replay.Config, timers replay.Timers) (score, error) {
	settings, err := model.Parse(map[string]string{"maxConcurrency": strconv.Itoa(c.concurrency), "maxReplicas": "64"},
		model.Target{Name: "model"}, model.StandardDefaults)
	if err != nil {
		return score{}, err
	}
	ref := model.Ref{Namespace: "default", Name: "model"}
	cfg.Content.Specs = []catalog.Spec{{Definition: catalog.Definition{Ref: ref, Settings: settings}}}
	cfg.Timers, cfg.LoadTime, cfg.From = map[model.Ref]replay.Timers{ref: timers}, c.loadTime, c.from
	result, err := replay.Run(c.trace, cfg)
	return score{gpuHours: result.Total.GPUHours, p95: result.Total.P95.Seconds()}, err
}

func (c contest) rouse() (score, error) {
	return c.run(replay.Config{DirectScale: true}, replay.DefaultTimers)
}

// sweep tries a rival with targets from a sixteenth of maxConcurrency to 64 times it.
func (c contest) sweep(r rival) ([]score, error) {
	var total time.Duration
	for _, request := range c.trace.Requests {
		total += request.Duration
	}
	serviceTime := total.Seconds() / float64(len(c.trace.Requests))

	var scores []score
	for step := -32; step <= 48; step++ {
		target := float64(c.concurrency) * math.Exp2(float64(step)/8)
		s, err := c.run(replay.Config{Rival: func(s *model.Settings) replay.Autoscaler { return r.make(s, target, serviceTime) }}, r.timers)
		if err != nil {
			return nil, err
		}
		s.target = target
		scores = append(scores, s)
	}
	return scores, nil
}

// cheapest returns the score with the fewest GPU-hours of those that wait no
// longer than p95.
func cheapest(scores []score, p95 float64) (score, bool) {
	scores = slices.DeleteFunc(slices.Clone(scores), func(s score) bool { return s.p95 > p95 })
	if len(scores) == 0 {
		return score{}, false
	}
	return slices.MinFunc(scores, func(a, b score) int { return cmp.Compare(a.gpuHours, b.gpuHours) }), true
}

// halves returns the contest on the first half of its trace after a warm-up, on
// the second half of a whole run, and on the second half from a cold start.
func (c contest) halves() (first, second, cold contest) {
	requests := c.trace.Requests
	middle := requests[len(requests)-1].At / 2
	split := slices.IndexFunc(requests, func(r trace.Request) bool { return r.At >= middle })
	first, second, cold = c, c, c
	first.trace, first.from = &trace.Trace{Models: c.trace.Models, Requests: requests[:split]}, middle/4
	second.from = middle
	cold.trace = &trace.Trace{Models: c.trace.Models, Requests: slices.Clone(requests[split:])}
	for i := range cold.trace.Requests {
		cold.trace.Requests[i].At -= requests[split].At
	}
	return first, second, cold
}
