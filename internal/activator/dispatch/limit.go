package dispatch

import "github.com/rouse-scaler/rouse/internal/model"

// Usage returns this activator's part of the model's capacity.
func (d *Dispatcher[T]) Usage() model.Usage {
	u := model.Usage{Open: d.inFlight + d.Len() - d.capped, Pods: map[string]int{}}
	for _, p := range d.pods {
		if p.open > 0 {
			u.Pods[p.Addr] = p.open
		}
	}
	for _, t := range d.tenants {
		if open := t.inFlight + t.held.requests; open > 0 && t.MaxConcurrency > 0 {
			u.AddTenant(t.name, model.TenantUsage{Open: open, InFlight: t.inFlight})
		}
	}
	return u
}

// SetPeers sets what the other activators use.
func (d *Dispatcher[T]) SetPeers(peers model.Usage) {
	d.peers = peers
	d.review()
}

// hasRoom applies a pod's maxConcurrency.
func (d *Dispatcher[T]) hasRoom(p *Pod) bool {
	limit := p.Settings.MaxConcurrency * p.Size()
	if limit == 0 || p.open == 0 {
		return true
	} else if d.peers.Open == 0 {
		return p.open < limit
	}
	return p.open < share(limit, d.inFlight+max(d.Len()-d.capped, 1), d.peers.Open, d.peers.Pods[p.Addr])
}

// room returns how many more requests a tenant that has a maxConcurrency may send.
func (q *Queue[T]) room(t *tenant) int {
	peers := q.peers.Tenants[t.name]
	return max(share(t.MaxConcurrency, t.inFlight+max(t.held.requests, 1), peers.Open, peers.InFlight)-t.inFlight, 0)
}

// share returns this activator's part of a limit. Activators split it in proportion
// to the requests that each has open, so one that gets all the traffic gets all the
// room. Each rounds up and may always send one request, which costs at most one
// too many per activator and starves none.
func share(limit, mine, theirs, theyHaveSent int) int {
	all := mine + theirs
	// A peer that is above its share cannot recall what it has sent.
	return max(min((limit*mine+all-1)/all, limit-theyHaveSent), 1)
}
