package sim

import (
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/activator/dispatch"
	"github.com/rouse-scaler/rouse/internal/capacity"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/replay/trace"
)

// A job is what a request asks of a pod.
type job struct {
	duration      time.Duration // With nothing in the pod's cache.
	prompt        *trace.Prompt // May be nil.
	input, output int           // In tokens.
	batch         bool
}

// A dispatcher is one activator's, with its observer.
type dispatcher struct {
	dispatch.Dispatcher[job]
	observer capacity.Observer
}

// activators are one model's dispatchers, one for each activator.
type activators []*dispatcher

// count leaves out batch work.
func (a activators) count() (inFlight, held int) {
	for _, d := range a {
		inFlight, held = inFlight+d.InFlight(), held+d.Waiting()
	}
	return inFlight, held
}

func (a activators) batchHeld() (held int) {
	for _, d := range a {
		held += d.BatchHeld()
	}
	return held
}

// loads is as a scaler sums them.
func (a activators) loads() map[string]model.PodLoad {
	sum := a[0].Loads()
	for _, d := range a[1:] {
		for name, load := range d.Loads() {
			if sum == nil {
				sum = map[string]model.PodLoad{}
			}
			load.Open += sum[name].Open
			sum[name] = load
		}
	}
	return sum
}

func (a activators) work(now time.Time) model.Work {
	var sum model.Work
	for _, d := range a {
		work := d.Work(now)
		sum.Seconds, sum.Done = sum.Seconds+work.Seconds, sum.Done+work.Done
	}
	return sum
}

// exchangeUsage tells each what the others use, if that limits them, as real ones learn each second.
func (a activators) exchangeUsage(now time.Time) (told bool) {
	if len(a) == 1 || !slices.ContainsFunc(a, (*dispatcher).Limited) {
		return false
	}
	usages := make([]model.Usage, len(a))
	for i, d := range a {
		usages[i] = d.Usage()
	}
	for i, d := range a {
		var peers model.Usage
		for _, usage := range slices.Concat(usages[:i], usages[i+1:]) {
			peers.Add(usage)
		}
		d.SetPeers(peers, now)
	}
	return true
}
