package dispatch

import (
	"cmp"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/rouse-scaler/rouse/internal/model"
)

// This file splits a model's requests between its sides, which are the workloads that have a trafficWeight.

// A side is what is counted of one of them, for as long as it has pods.
type side struct {
	seed     uint64 // A hash of its name, on which all activators agree.
	drawn    float64
	inFlight int
	work     workMeter
}

// setSides gives each pod its side, or none.
func (d *Dispatcher[T]) setSides() {
	var sides map[string]*side
	for _, p := range d.pods {
		p.side = nil
		if p.Settings.Sharing != model.SharedByWeight {
			continue
		}
		if sides == nil {
			sides = map[string]*side{}
		}
		p.side = cmp.Or(sides[p.Variant], d.sides[p.Variant], &side{seed: xxhash.Sum64String(p.Variant)})
		sides[p.Variant] = p.side
	}
	d.sides = sides
}

// sideOf returns the workload that a request must go to, or "" if any will do. It is the one that ranks highest
// for the request's draw, of those that have a pod. So a weight that grows only gains conversations.
func (d *Dispatcher[T]) sideOf(r *Request, now time.Time) (name string) {
	var highest float64
	var ranked string
	for _, p := range d.pods {
		if p.Share == 0 || p.Variant == ranked || p.state != Serving || d.backsOff(p, now) {
			continue
		}
		ranked = p.Variant
		if rank := rank(r.Draw^p.side.seed, p.Share); rank > highest {
			name, highest = p.Variant, rank
		}
	}
	return name
}

// noteDraw counts a new request for its side.
func (d *Dispatcher[T]) noteDraw(r *Request, now time.Time) {
	drawn := d.sides[d.sideOf(r, now)]
	if drawn == nil || r.Batch {
		return
	}
	drawn.drawn++
	for _, s := range d.sides {
		s.drawn *= keep
	}
}

// begin records an interactive request on one of its pods.
func (s *side) begin(now time.Time) workMark {
	s.work.advance(s.inFlight, now)
	s.inFlight++
	return s.work.mark()
}

func (s *side) end(began workMark, outcome Outcome, now time.Time) {
	s.work.advance(s.inFlight, now)
	s.inFlight--
	s.work.end(began, outcome)
}

// Sides returns that of model.Demand.
func (d *Dispatcher[T]) Sides(now time.Time) map[string]model.SideDemand {
	if d.sides == nil {
		return nil
	}
	held := map[string]int{}
	for _, owner := range d.tenants {
		if owner.batch {
			continue
		}
		t := ticketAt[T](owner.tickets.Front())
		for range owner.held.requests - owner.capped {
			held[d.sideOf(&t.Request, now)]++
			t = ticketAt[T](t.element.Next())
		}
	}
	sides := map[string]model.SideDemand{}
	for name, s := range d.sides {
		s.work.advance(s.inFlight, now)
		sides[name] = model.SideDemand{Drawn: s.drawn, InFlight: s.inFlight, Held: held[name], Work: s.work.Work}
	}
	return sides
}
