package dispatch

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/capacity"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// A Target is a pod as the catalog lists it, with what its workload says of it.
type Target struct {
	catalog.Pod
	Variant  string
	Settings *model.Settings
	Static   bool
	// Share is that of its workload under a trafficWeight, and otherwise zero.
	Share float64
	// Measured is zero unless the workload learns its capacity.
	Measured capacity.Capacity
	// AtOnce is what a replica has been found to run at once, even if a stated capacity sizes it. It may be zero.
	AtOnce int
}

// nearlyWhole is the fraction above which a measured slot counts. So 3.9 are the 4 that they stand for.
const nearlyWhole = 0.75

// Targets returns the pods that a model's requests may go to. estimate gives what has been learned of a variant.
func Targets(m *catalog.Model, estimate func(model.Ref) capacity.Estimate) []Target {
	var targets []Target
	var highestRPS float64
	for _, w := range m.Variants {
		if !w.Settings.TakesRequests() {
			continue
		}
		status := w.Status()
		t := Target{Variant: w.Ref.Name, Settings: &w.Settings, Static: status.Static}
		if m.Weighted() {
			t.Share = w.TrafficShare()
		}
		learned := estimate(w.Ref).Of(status.Revision)
		measured := learned.Capacity(t.Settings)
		t.AtOnce = int(math.Ceil(measured.Unhindered - nearlyWhole))
		if w.Settings.Learns {
			t.Measured = measured
		}
		highestRPS = max(highestRPS, t.Settings.CapacityRPS, t.Measured.RPS)
		for _, t.Pod = range status.Targets() {
			targets = append(targets, t)
		}
	}
	// A variant that has shown no limit gets as large a share as any, so that it can.
	for i := range targets {
		targets[i].Measured.RPS = cmp.Or(targets[i].Measured.RPS, highestRPS)
	}
	return targets
}

// A State is what this activator knows of a pod.
type State int

// The states of a pod. Only one that is Serving gets new requests.
const (
	Unchecked State = iota // It is new, did not answer its check, or refused a connection.
	Loading                // It answered its check, and is not ready.
	Serving                // It passed its check.
	Draining               // It passed, but it or its variant is about to be removed.
	Withdrawn              // Its server may be parked. It must pass a check again afterwards.
	Removed                // The catalog no longer lists it.
)

// A Pod is a Target and its requests.
type Pod struct {
	Target
	health

	// Loaded is for the caller, to note that the pod's server has passed a check
	// since it started. It is cleared when another pod takes the address.
	Loaded bool
	// ServedAt is when a request last succeeded on it, and EmptiedAt when the end of one last left it with none.
	ServedAt, EmptiedAt time.Time

	seed  uint64 // A hash of the address, on which all activators agree.
	side  *side  // Nil without a trafficWeight.
	state State
	open  int
	batch int // Its part of open.
	peak  peak
	trial trial
	gpu   gpuClock
	// others are the requests that the other activators have on it, if those are worth knowing.
	others int
	visits int
	turn   float64 // Grows with each request, and less so the more capacity the pod has.
}

// State returns the pod's state. That of the catalog is p.Pod.State.
func (p *Pod) State() State { return p.state }

// Passed reports whether the pod's last check was good.
func (p *Pod) Passed() bool { return p.state == Serving || p.state == Draining }

func (p *Pod) idle() bool { return p.open+p.visits == 0 }

func (p *Pod) capacity() float64 {
	return cmp.Or(p.Settings.CapacityRPS, p.Measured.RPS, 1) * float64(p.Size())
}

type pods []*Pod

// other reports whether a Serving pod other than p passes a test.
func (ps pods) other(p *Pod, test func(*Pod) bool) bool {
	return slices.ContainsFunc(ps, func(q *Pod) bool { return q != p && q.state == Serving && test(q) })
}
