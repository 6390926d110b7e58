package dispatch

import (
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

// Usage returns this activator's part of the model's capacity.
func (d *Dispatcher[T]) Usage() model.Usage {
	if d.inFlight+d.Len() == 0 {
		return model.Usage{}
	}
	u := model.Usage{
		Open:      d.inFlight + d.Waiting(),
		Pods:      map[string]int{},
		BatchOpen: d.batchInFlight + d.batchHeld,
		BatchPods: map[string]int{},
	}
	for _, p := range d.pods {
		if p.open > 0 {
			u.Pods[p.Addr] = p.open
		}
		if p.batch > 0 {
			u.BatchPods[p.Addr] = p.batch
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
func (d *Dispatcher[T]) SetPeers(peers model.Usage, now time.Time) {
	d.peers = peers
	// The news is a second old. Of shorter requests, it would only mislead the picker.
	const lasting = 3 // In seconds.
	long := d.work.Seconds >= lasting*max(d.work.Done, 1)
	for _, p := range d.pods {
		d.interactivePeak(p, now)
		p.others = 0
		if long {
			p.others = peers.Pods[p.Addr]
		}
	}
	d.review()
}

// limit returns the lower of a pod's maxConcurrency and its measured limit, or zero if it has neither.
func (p *Pod) limit() int { return leastSet(p.Settings.MaxConcurrency, p.Measured.Limit) * p.Size() }

// Limited reports whether the activators must share a limit on the pods, or their spare room.
func (d *Dispatcher[T]) Limited() bool {
	hasLimit := func(p *Pod) bool { return p.limit() > 0 }
	return d.batchInFlight+d.batchHeld > 0 || slices.ContainsFunc(d.pods, hasLimit)
}

// Spill is Next without the pods' measured limits. It is for when the queue is full or a request's
// time is up, since the server would have queued that request, and Rouse must not lose it. It
// takes none while there are several interactive tenants, as one could then get ahead of the others.
func (d *Dispatcher[T]) Spill(now time.Time) (*Ticket[T], Slot) {
	tenants := 0
	for _, t := range d.tenants {
		if t.hasRequests() && !t.batch {
			tenants++
		}
	}
	if tenants > 1 || d.Waiting() == 0 {
		return nil, Slot{}
	}
	return d.next(occasion{now: now, spills: true})
}

// hasRoom applies a pod's limit.
func (d *Dispatcher[T]) hasRoom(p *Pod, r *Request, at occasion) bool {
	if r.Batch && !d.hasSpareRoom(p, at.now) {
		return false
	}
	limit := p.limit()
	if at.spills && !p.Measured.Refuses {
		limit = p.Settings.MaxConcurrency * p.Size()
	}
	if limit == 0 || p.open == 0 {
		return true
	} else if d.peers.Open == 0 {
		return p.open < limit
	}
	return p.open < share(limit, d.inFlight+max(d.Waiting(), 1), d.peers.Open, d.peers.Pods[p.Addr])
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
