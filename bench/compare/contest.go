package main

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/kube/scaledobject"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/replay/sim"
	"github.com/rouse-scaler/rouse/internal/replay/trace"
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
	setup     string // What was tried.
	gpuHours  float64
	p95, mean float64 // Of the wait, in seconds.
}

func (s score) String() string {
	return fmt.Sprintf("%5.2f GPU-hours, p95 wait %4.1f s, mean %5.2f s", s.gpuHours, s.p95, s.mean)
}

// A measure is one way to sum up the waits.
type measure struct {
	name string
	of   func(score) float64
}

var (
	byP95  = measure{"p95", func(s score) float64 { return s.p95 }}
	byMean = measure{"mean", func(s score) float64 { return s.mean }}
)

// matches reports whether s waits no longer than o, give or take 5% and a
// twentieth of a second. Without that, a hair's difference can pass for a large saving.
func (m measure) matches(s, o score) bool { return m.of(s) <= 1.05*m.of(o)+0.05 }

func (m measure) beats(s, o score) bool { return s.gpuHours < o.gpuHours && m.of(s) < m.of(o) }

// An entry is Rouse with maxConcurrency, in one setup.
type entry struct {
	name     string
	settings map[string]string
	timers   sim.Timers
}

var entries = []entry{
	{"Rouse, as init sets it up", map[string]string{"idleTimeout": "5m"}, sim.Timers{
		Timers: scaledobject.Timers{
			Poll:          scaledobject.DefaultTimers.Poll,
			Cooldown:      scaledobject.OutageCooldown,
			Stabilization: 30 * time.Second,
		},
		Sync: sim.DefaultTimers.Sync, QuickScaleUp: true,
	}},
	{"Rouse, with all defaults", nil, sim.DefaultTimers},
}

// run replays the trace under a rival or, given none, under Rouse.
func (c contest) run(setup string, rival func(*model.Settings) sim.Autoscaler, more map[string]string, timers sim.Timers) (score, error) {
	values := map[string]string{"maxConcurrency": strconv.Itoa(c.concurrency), "maxReplicas": "64"}
	maps.Copy(values, more)
	settings, err := model.Parse(values, model.Target{Name: "model"}, model.StandardDefaults)
	if err != nil {
		return score{}, err
	}
	ref := model.Ref{Namespace: "default", Name: "model"}
	cfg := sim.Config{Timers: map[model.Ref]sim.Timers{ref: timers}, LoadTime: c.loadTime, DirectScale: rival == nil}
	spec := catalog.Spec{Ref: ref, Settings: settings}
	if rival == nil {
		spec.Scale.Down = model.ScaleDown{ToZero: true, Some: model.ByCost}
	}
	cfg.Content.Entries = []catalog.Entry{{Spec: spec}}
	// The trace's one model may have any name.
	result, err := sim.Trial{From: c.from, NewAutoscaler: rival}.Run(&trace.Trace{Models: []string{""}, Requests: c.trace.Requests}, cfg)
	return score{setup, result.Total.GPUHours, result.Total.P95.Seconds(), result.Total.Mean.Seconds()}, err
}

func (c contest) rouse(e entry) (score, error) {
	return c.run(e.name, nil, e.settings, e.timers)
}

// sweep tries a rival with targets from a sixteenth of maxConcurrency to 64 times it.
func (c contest) sweep(r rival) ([]score, error) {
	var total time.Duration
	for _, request := range c.trace.Requests {
		total += request.Duration
	}
	serviceTime := total.Seconds() / float64(len(c.trace.Requests))

	var scores []score
	for _, timers := range r.timers {
		for step := -32; step <= 48; step++ {
			target := float64(c.concurrency) * math.Exp2(float64(step)/8)
			setup := fmt.Sprintf("target %.1f", target)
			if timers.Sync > 0 {
				setup += fmt.Sprintf(", stabilisation %.0f s", timers.Stabilization.Seconds())
			}
			s, err := c.run(setup, func(s *model.Settings) sim.Autoscaler { return r.make(s, target, serviceTime) }, nil, timers)
			if err != nil {
				return nil, err
			}
			scores = append(scores, s)
		}
	}
	return scores, nil
}

// work returns the GPU-hours that the requests would take if no slot were ever empty.
func (c contest) work() float64 {
	var total time.Duration
	end := c.trace.Requests[len(c.trace.Requests)-1].At
	for _, r := range c.trace.Requests {
		total += max(min(r.At+r.Duration, end)-max(r.At, c.from), 0)
	}
	return total.Hours() / float64(c.concurrency)
}

// frontier returns the scores that no other matches in both cost and wait, cheapest first.
func (m measure) frontier(scores []score) []score {
	var best []score
	for _, s := range slices.SortedStableFunc(slices.Values(scores), func(a, b score) int {
		return cmp.Or(cmp.Compare(a.gpuHours, b.gpuHours), cmp.Compare(m.of(a), m.of(b)))
	}) {
		if len(best) == 0 || m.of(s) < m.of(best[len(best)-1]) {
			best = append(best, s)
		}
	}
	return best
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
