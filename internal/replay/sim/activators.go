package sim

import (
	"time"

	"github.com/rouse-scaler/rouse/internal/activator/dispatch"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/replay/trace"
)

// A job is what a request asks of a pod.
type job struct {
	duration time.Duration // With nothing in the pod's cache.
	prompt   *trace.Prompt // May be nil.
}

type dispatcher = dispatch.Dispatcher[job]

// activators are one model's dispatchers, one for each activator.
type activators []*dispatcher

func (a activators) count() (inFlight, held int) {
	for _, d := range a {
		inFlight, held = inFlight+d.InFlight(), held+d.Len()
	}
	return inFlight, held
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

// tellOfPeers tells d what the others use, if that limits it. Real ones learn it a report later.
func (a activators) tellOfPeers(d *dispatcher, limited bool) {
	if len(a) == 1 || !limited {
		return
	}
	var peers model.Usage
	for _, other := range a {
		if other != d {
			peers.Add(other.Usage())
		}
	}
	d.SetPeers(peers)
}
