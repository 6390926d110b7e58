package policy

import (
	"cmp"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

// Work is the time that requests have spent on pods, and how many finished.
// Both forget the past at the same pace, so their ratio is a recent mean.
type Work struct {
	Seconds float64
	Done    float64
}

// memory is about how many requests Work remembers. It forgets by the request
// and not by the clock, so a model that wakes knows what it knew before.
const memory = 300

// Busy adds time during which n requests were on pods.
func (w *Work) Busy(n int, d time.Duration) { w.Seconds += float64(n) * d.Seconds() }

// Finish counts a request that has left its pod.
func (w *Work) Finish() {
	const keep = 1 - 1.0/memory
	w.Seconds, w.Done = w.Seconds*keep, (w.Done+1)*keep
}

// ServiceTime returns the mean seconds that a request spends on a pod, or zero
// if none has been on one. Before any has finished, it is their age so far.
func (d Demand) ServiceTime() float64 {
	if d.Work.Seconds == 0 {
		return 0
	}
	return d.Work.Seconds / max(d.Work.Done, float64(min(d.InFlight, memory/2)), 1)
}

// Knobs for tuning.
var (
	Headroom   = 1.15
	DrainMul   = 1.0
	HoldMul    = 1.0
	Freeze     = true
	Predict    = 0.0
	FadeMul    = 0.0
	BacklogCap = 100.0
)

// usualLoadTime stands in until a wake has been timed.
const usualLoadTime = time.Minute

func (d Demand) loadTime() time.Duration {
	return min(cmp.Or(d.LoadTime, usualLoadTime), 10*time.Minute)
}

// Load returns the replicas, as a fraction, that a model with maxConcurrency
// needs at this moment.
func Load(s *model.Settings, d Demand, seen Observed) float64 {
	// One request a second takes this many replicas.
	each := d.ServiceTime() / float64(s.MaxConcurrency)
	steady := float64(d.Arrivals) / s.Window.Seconds() * each

	load := max(d.loadTime(), s.Window).Seconds()
	backlog := float64(d.Held) * each
	backlog = max(backlog-max(float64(seen.Running)-steady, 0)*load*Predict, 0)
	need := steady*Headroom + min(backlog/(load*DrainMul), BacklogCap*max(steady, float64(seen.Ready)))
	if Freeze && seen.Running > seen.Ready {
		need = max(steady*Headroom, min(need, float64(seen.Running)))
	}
	return need
}

// Hold returns how long a model keeps the size that a peak of its Load called for.
func Hold(s *model.Settings, d Demand) time.Duration {
	return time.Duration(float64(max(d.loadTime(), s.Window)) * HoldMul)
}
