package main

import (
	"maps"
	"time"

	"github.com/rouse-scaler/rouse/internal/batching"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/kube/scaledobject"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/replay/sim"
	"github.com/rouse-scaler/rouse/internal/replay/trace"
)

// A request is on time if its first token comes within lateWait and twice its own
// prefill, and its others at no worse than lateSlowdown times the unloaded pace.
const (
	lateWait     = 3 * time.Second
	lateSlowdown = 3
	warmUp       = 3 * time.Minute
)

// A course is one kind of traffic on one shape of engine.
type course struct {
	shape    batching.Shape
	requests []trace.Request
	seed     uint64
}

// A setup is how one run is scaled.
type setup struct {
	settings map[string]string
	// formula states a capacity for all models, which then learn nothing.
	formula    bool
	activators int
	unstreamed bool
	// rival, if set, takes the autoscaler's place. It is told each answer's lateness.
	rival *threshold
}

type score struct {
	gpuHours, onTime float64
	// turns counts the times that the replicas turned from rising to falling, or back.
	turns int
	note  string
}

// lateness returns how much of its allowance an answer has used. Above 1, it is late.
func (c course) lateness(a sim.Answer) float64 {
	ttft, tpot := c.shape.Alone(a.Input, a.Output)
	return max(float64(a.TTFT)/float64(lateWait+2*ttft), float64(a.TPOT)/float64(lateSlowdown*tpot))
}

// targets returns the settings that say what is on time for a request of the mean size.
func (c course) targets() map[string]string {
	var input, output int
	for _, r := range c.requests {
		input += int(r.Input)
		output += int(r.Output)
	}
	ttft, tpot := c.shape.Alone(input/len(c.requests), output/len(c.requests))
	return map[string]string{"targetTTFT": (lateWait + 2*ttft).String(), "targetTPOT": (lateSlowdown * tpot).String()}
}

func (c course) run(s setup) (score, error) {
	cfg, err := c.config(s)
	if err != nil {
		return score{}, err
	}
	var counted, onTime float64
	trial := sim.Trial{From: warmUp, Seed: c.seed, Unstreamed: s.unstreamed}
	trial.OnAnswer = func(a sim.Answer) {
		lateness := c.lateness(a)
		if s.rival != nil {
			s.rival.observe(lateness)
		}
		if a.Arrived >= warmUp {
			counted++
		}
		if a.Arrived >= warmUp && lateness <= 1 {
			onTime++
		}
	}
	if s.rival != nil {
		trial.NewAutoscaler = func(*model.Settings) sim.Autoscaler { return s.rival.decide }
	}
	result, err := trial.Run(&trace.Trace{Models: []string{""}, Requests: c.requests}, cfg)
	return score{gpuHours: result.Total.GPUHours, onTime: onTime / counted, turns: turns(result.Timeline)}, err
}

func (c course) config(s setup) (sim.Config, error) {
	values := map[string]string{"maxReplicas": "32", "idleTimeout": "5m"}
	maps.Copy(values, s.settings)
	defaults := model.StandardDefaults
	if s.formula {
		defaults.CapacityRPS = 1
	}
	settings, err := model.Parse(values, model.Target{Name: "model"}, defaults)

	ref := model.Ref{Namespace: "default", Name: "model"}
	timers := sim.Timers{Timers: scaledobject.DefaultTimers, Sync: sim.DefaultTimers.Sync, QuickScaleUp: true}
	timers.Stabilization = 30 * time.Second
	cfg := sim.Config{
		Timers:     map[model.Ref]sim.Timers{ref: timers},
		LoadTime:   time.Minute,
		Activators: s.activators,
		Engine:     &c.shape,
		Points:     int(c.requests[len(c.requests)-1].At / timers.Sync),
	}
	cfg.Content.Entries = []catalog.Entry{{Spec: catalog.Spec{Ref: ref, Settings: settings}}}
	return cfg, err
}

func turns(timeline []sim.Point) (n int) {
	const least = 0.01 // A point is a mean, and so has rounding errors.
	rising := true
	for i := 1; i < len(timeline); i++ {
		change := timeline[i].Replicas - timeline[i-1].Replicas
		if rising && change < -least || !rising && change > least {
			rising = !rising
			n++
		}
	}
	return n
}
