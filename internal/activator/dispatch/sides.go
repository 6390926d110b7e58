package dispatch

import (
	"maps"
	"time"
)

// This file splits a model's requests between its sides, which are the workloads that have a trafficWeight.

// sideOf returns the workload that a request must go to, or "" if any will do. It is the one that ranks highest
// for the request's draw, of those that have a pod. So a weight that grows only gains conversations.
func (d *Dispatcher[T]) sideOf(r *Request, now time.Time) (side string) {
	var highest float64
	var ranked string
	for _, p := range d.pods {
		if p.Share == 0 || p.Variant == ranked || p.state != Serving || d.backsOff(p, now) {
			continue
		}
		ranked = p.Variant
		if rank := rank(r.Draw^p.sideSeed, p.Share); rank > highest {
			side, highest = p.Variant, rank
		}
	}
	return side
}

// noteDraw counts a new request for its side. Many may be of one conversation, so the weights alone do not tell.
func (d *Dispatcher[T]) noteDraw(r *Request, now time.Time) {
	side := d.sideOf(r, now)
	if side == "" || r.Batch {
		return
	}
	if d.drawn == nil {
		d.drawn = map[string]float64{}
	}
	d.drawn[side]++
	for name := range d.drawn {
		const negligible = 0.01
		d.drawn[name] *= keep
		if d.drawn[name] < negligible {
			delete(d.drawn, name)
		}
	}
}

// Drawn returns that of model.Demand.
func (d *Dispatcher[T]) Drawn() map[string]float64 { return maps.Clone(d.drawn) }
