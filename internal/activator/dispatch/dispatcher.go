// Package dispatch decides which of a model's requests goes to which pod, and
// when. It takes no lock, starts no goroutine and reads no clock, so the
// activator and the replay both run it.
//
// It has three parts: the queue (queue.go, tenant.go and fair.go), the choice of a
// pod (sides.go and picker.go), and which pods may be chosen (health.go, limit.go and batch.go).
// slot.go counts the requests on pods, and drain.go follows a drain.
package dispatch

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// A Request is what the queue and the picker know of a request.
type Request struct {
	Tenant string
	// Batch is set if it gets only the room that no other request wants.
	Batch   bool
	Arrived time.Time
	Bytes   int64 // The memory that it takes while it is held.
	// Retry is set if its last pod could not be reached. It then goes back to its
	// place in the queue, even a full one.
	Retry bool
	// Returning is set if a remote has not taken it. It too goes back to its place, but ahead of no older request.
	Returning bool
	// Affinity is a hash of its session or conversation, or zero.
	Affinity uint64
	// Draw chooses its side under a trafficWeight. It should be its Affinity, or else random.
	Draw uint64
	// Pod is the address of the only pod that can answer it, if any. It waits for
	// room there for as long as that pod is Serving, and lets others pass meanwhile.
	Pod string
	// ByID is set if it is only about something on that pod. It then waits for nothing, since
	// what has the pod's room may be just what it would fetch or cancel.
	ByID bool
}

// A Dispatcher serves one model. T is what the caller keeps with a held request.
// After any call that changes it, the caller must call Next until that returns nil.
type Dispatcher[T any] struct {
	Queue[T]
	// HasPeers is set if other activators may use the same pods.
	HasPeers bool
	// ServerSlots is the requests that the model's server says it runs at once, or zero.
	ServerSlots int
	// PeerLoads are the other activators' requests by pod, as last heard.
	// Unlike those of SetPeers, they err neither way.
	PeerLoads map[string]int

	pick          Picker
	pods          pods
	eligible      []*Pod       // Reused by each pick.
	firsts        []*Ticket[T] // Likewise.
	inFlight      int
	batchInFlight int       // Its part of inFlight.
	batchSince    time.Time // When batch work came, after a time with none.
	visits        int
	turn          float64 // The round-robin position of the last pod picked.
	sequence      uint64  // Grows with each request sent and each failure.
	work          workMeter
	sides         map[string]*side
	notice        model.Notice
}

// An occasion is one at which a request may be sent.
type occasion struct {
	now time.Time
	// spills is set if the pods' measured limits do not apply.
	spills bool
}

// Configure applies a model's settings. It must be called before any request.
func (d *Dispatcher[T]) Configure(s *model.Settings) { d.pick, d.maxHeld = pickerFor(s), s.MaxHeld }

// Pods returns the pods, with those that are removed but still have requests.
func (d *Dispatcher[T]) Pods() []*Pod { return d.pods }

// SetPods replaces the pods. Those that were known keep their state, and new ones are Unchecked.
func (d *Dispatcher[T]) SetPods(targets []Target) {
	known := make(map[string]*Pod, len(d.pods))
	for _, p := range d.pods {
		known[p.Addr] = p
	}
	unlisted := maps.Clone(known)
	for _, t := range targets {
		p := known[t.Addr]
		if p == nil {
			p = &Pod{seed: xxhash.Sum64String(t.Addr)}
			d.pods, known[t.Addr] = append(d.pods, p), p
		}
		p.Loaded = p.Loaded && p.state != Removed && p.Name == t.Name
		if p.state == Removed || p.Passed() && p.Pod.State == catalog.Ready && t.State != catalog.Ready {
			p.state = Unchecked
		}
		p.Target = t
		delete(unlisted, t.Addr)
	}
	for _, p := range unlisted {
		p.state = Removed
	}
	d.updateStates()
	d.setSides()
}

// Checked records a readiness check of p, which found it Unchecked, Loading or Serving.
func (d *Dispatcher[T]) Checked(p *Pod, found State) {
	if p.state != Removed {
		p.state = found
		d.updateStates()
	}
}

func (d *Dispatcher[T]) updateStates() {
	// A removed pod stays while it has requests, so that it is not taken for an
	// idle one if it comes back.
	d.pods = slices.DeleteFunc(d.pods, func(p *Pod) bool { return p.state == Removed && p.idle() })
	kubeletAgrees := false
	for _, p := range d.pods {
		if p.state != Removed && p.Settings.Park != "" && slices.Contains(d.notice.DrainingPods, p.Name) {
			p.state, p.Loaded = Withdrawn, true
		} else if p.state == Withdrawn {
			p.state = Unchecked
		}
		if p.Passed() {
			if p.state = Serving; d.variantDrains(p) || slices.Contains(d.notice.DrainingPods, p.Name) {
				p.state = Draining
			}
		}
		kubeletAgrees = kubeletAgrees || p.state == Serving && p.Pod.State == catalog.Ready
	}
	// Rouse runs ahead of the kubelet only while no ready pod can take the requests.
	for _, p := range d.pods {
		if kubeletAgrees && p.Passed() && p.Pod.State != catalog.Ready {
			p.state = Unchecked
		}
	}
}

// Try gives a new request a slot, unless it must queue.
func (d *Dispatcher[T]) Try(r Request, now time.Time) (_ Slot, ok bool) {
	if r.ByID && !r.Retry {
		if slot, ok := d.Visit(r.Pod); ok {
			return slot, true
		}
	}
	d.charge(now)
	d.noteDraw(&r, now)
	if r.Batch && d.batchInFlight+d.batchHeld == 0 {
		d.batchSince = now
	}
	at := occasion{now: now}
	yields := r.Batch && d.Waiting() > 0
	if d.notice.Draining || yields || d.AtLimit(&r) || d.due(at) != nil {
		return Slot{}, false
	}
	slot, ok := d.take(&r, at)
	if ok {
		d.relieve(math.Inf(1))
	}
	return slot, ok
}

// Next takes a request out of the queue, if a pod has room for any.
func (d *Dispatcher[T]) Next(now time.Time) (*Ticket[T], Slot) { return d.next(occasion{now: now}) }

func (d *Dispatcher[T]) next(at occasion) (*Ticket[T], Slot) {
	d.charge(at.now)
	if t := d.due(at); t != nil {
		d.relieve(math.Inf(1))
		if slot, ok := d.take(&t.Request, at); ok {
			d.Remove(t)
			return t, slot
		}
	}
	return nil, Slot{}
}

// NextChange returns when time alone may give a held request room, or the zero time.
func (d *Dispatcher[T]) NextChange(now time.Time) (next time.Time) {
	for _, p := range d.pods {
		for _, t := range [...]time.Time{p.backOffUntil, d.peakEnds(p, now), d.batchAnnounced()} {
			if t.After(now) && (next.IsZero() || t.Before(next)) {
				next = t
			}
		}
	}
	return next
}

// required returns the pod that a request must go to, or nil if any will do.
func (d *Dispatcher[T]) required(r *Request) *Pod {
	if r.Pod == "" {
		return nil
	}
	for _, p := range d.pods {
		if p.Addr == r.Pod && p.state == Serving {
			return p
		}
	}
	return nil
}

func (d *Dispatcher[T]) take(r *Request, at occasion) (_ Slot, ok bool) {
	p := d.required(r)
	if p == nil {
		eligible := d.eligiblePods(d.sideOf(r, at.now), r, at)
		if len(eligible) == 0 {
			return Slot{}, false
		}
		p = d.pick(*r, eligible)
	} else if !d.hasRoom(p, r, at) {
		return Slot{}, false
	}
	d.turn = max(d.turn, p.turn)
	p.turn = d.turn + 1/p.capacity()
	slot := d.occupy(p, r, at.now)
	p.tried = d.sequence
	p.backOff(at.now)
	if first := ticketAt[T](slot.tenant.tickets.Front()); first != nil && first.Pod != "" {
		first.passed = true
	}
	return slot, true
}

// reachable returns the pod at an address, unless it has been removed or its requests are being cut.
func (d *Dispatcher[T]) reachable(addr string) *Pod {
	for _, p := range d.pods {
		if p.Addr == addr && p.state != Removed && !slices.Contains(d.notice.CutPods, p.Name) {
			return p
		}
	}
	return nil
}

// Attach gives a slot to work that is already running on a pod, however full or drained that is.
func (d *Dispatcher[T]) Attach(addr string, r Request, now time.Time) (_ Slot, ok bool) {
	p := d.reachable(addr)
	if p == nil {
		return Slot{}, false
	}
	d.charge(now)
	return d.occupy(p, &r, now), true
}

// Visit is Attach for a call that is no work. It takes no room, and only a drain waits for it.
func (d *Dispatcher[T]) Visit(addr string) (_ Slot, ok bool) {
	p := d.reachable(addr)
	if p == nil {
		return Slot{}, false
	}
	p.visits++
	d.visits++
	return Slot{Pod: p}, true
}

// InFlight returns the number of requests that have a slot, and are no batch work.
func (d *Dispatcher[T]) InFlight() int { return d.inFlight - d.batchInFlight }

// HasPod reports whether any pod is Serving.
func (d *Dispatcher[T]) HasPod() bool {
	return slices.ContainsFunc(d.pods, func(p *Pod) bool { return p.state == Serving })
}

// Serving reports whether new requests get a pod, now or when one has room.
func (d *Dispatcher[T]) Serving() bool { return !d.notice.Draining && d.HasPod() }

// Work returns the time that interactive requests have spent on pods.
func (d *Dispatcher[T]) Work(now time.Time) model.Work {
	d.work.advance(d.InFlight(), now)
	return d.work.Work
}
