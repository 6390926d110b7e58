package main

import (
	"math"
	"time"

	"github.com/rouse-scaler/rouse/internal/autoscale/policy"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/replay/sim"
)

// A rival is another way to choose the replicas. All of them get Rouse's gate,
// whose one queue is kinder than a queue in each pod.
type rival struct {
	name   string
	timers []sim.Timers // It is tried with each.
	// make is given the requests that one replica should have open, and the
	// trace's mean service time in seconds.
	make func(s *model.Settings, target, serviceTime float64) sim.Autoscaler
}

var rivals = []rival{
	{"Plain formula", throughHPA, plainFormula},
	{"Knative", []sim.Timers{{}}, knative},
	{"HTTP add-on", throughHPA, httpAddOn},
}

// throughHPA is the HPA as it comes, and with a one-step rise and either of
// the stabilisation windows that Rouse is given.
var throughHPA = []sim.Timers{sim.DefaultTimers, quickHPA(5 * time.Minute), quickHPA(30 * time.Second)}

func quickHPA(stabilization time.Duration) sim.Timers {
	timers := sim.DefaultTimers
	timers.QuickScaleUp, timers.Stabilization = true, stabilization
	return timers
}

// plainFormula is Rouse without maxConcurrency: the rate over a capacity.
func plainFormula(s *model.Settings, target, serviceTime float64) sim.Autoscaler {
	plain := *s
	plain.Learns = false
	plain.MaxConcurrency = 0
	plain.CapacityRPS = target / serviceTime
	return func(at sim.Sample) int {
		return policy.Decide(&plain, at.Demand, policy.Observed{}, at.Now).Replicas
	}
}

// httpAddOn gives the HPA the requests that are open at that instant.
func httpAddOn(_ *model.Settings, target, _ float64) sim.Autoscaler {
	return func(at sim.Sample) int { return int(math.Ceil(float64(at.Demand.InFlight+at.Demand.Held) / target)) }
}

// knative averages the open requests over a stable and a panic window. When the
// short one calls for twice the ready pods it panics, and until that has been
// over for a stable window it only scales up.
func knative(_ *model.Settings, target, _ float64) sim.Autoscaler {
	const (
		tick                      = 2 * time.Second
		stableWindow, panicWindow = 60 * time.Second, 6 * time.Second
		zeroGrace                 = 30 * time.Second
	)
	var (
		totals           []float64 // OpenSeconds at each tick.
		ticked           time.Time
		panicked, wanted time.Time
		replicas         int
	)
	need := func(window time.Duration) int {
		ticks := min(int(window/tick), len(totals)-1)
		mean := (totals[len(totals)-1] - totals[len(totals)-1-ticks]) / (float64(max(ticks, 1)) * tick.Seconds())
		return int(math.Ceil(mean / target))
	}
	return func(at sim.Sample) int {
		if at.Now.Sub(ticked) >= tick {
			ticked, totals = at.Now, append(totals, at.OpenSeconds)
			stable, urgent := max(need(stableWindow), at.Ready/2), need(panicWindow)
			if urgent >= 2*max(at.Ready, 1) {
				panicked = at.Now
			}
			if at.Now.Sub(panicked) < stableWindow {
				replicas = max(replicas, stable, urgent)
			} else {
				replicas = stable
			}
		}
		// The activator wakes it at once, and the last pod gets a grace period.
		if replicas > 0 || at.Demand.Held > 0 {
			wanted = at.Now
		}
		if at.Now.Sub(wanted) < zeroGrace {
			return max(replicas, 1)
		}
		return 0
	}
}
