package dispatch

import "github.com/rouse-scaler/rouse/internal/model"

// Usage returns this activator's part of the model's capacity.
func (d *Dispatcher[T]) Usage() model.Usage {
	u := model.Usage{Open: d.inFlight + d.Len(), Pods: map[string]int{}}
	for _, p := range d.pods {
		if p.open > 0 {
			u.Pods[p.Addr] = p.open
		}
	}
	return u
}

// SetPeers sets what the other activators use.
func (d *Dispatcher[T]) SetPeers(peers model.Usage) { d.peers = peers }

// hasRoom applies maxConcurrency. Activators split a pod in proportion to the
// requests that each has open, so one that gets all the traffic gets all the
// room. Each rounds up and may always send one request, which costs at most one
// too many per activator and starves none.
func (d *Dispatcher[T]) hasRoom(p *Pod) bool {
	limit := p.Settings.MaxConcurrency * p.Size()
	if limit == 0 || p.open == 0 {
		return true
	} else if d.peers.Open == 0 {
		return p.open < limit
	}
	mine := d.inFlight + max(d.Len(), 1)
	all := mine + d.peers.Open
	share := (limit*mine + all - 1) / all
	// A peer that is above its share cannot recall what it has sent.
	return p.open < min(share, limit-d.peers.Pods[p.Addr])
}
