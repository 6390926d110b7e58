package dispatch

import (
	"math"
	"slices"
	"time"
)

// This file shares the pods' time between tenants, by start-time fair queueing.
//
// While any request is held, a tenant runs up a debt: the seconds that its
// requests spend on pods, as they spend them, divided by its weight. The waiting
// tenant with the least goes next. Only differences matter, so all debts fall
// together. None falls below zero, so a tenant that is away banks no credit.
//
// Only tenants of one class contend at a time: those of batch work while no other waits.

// longestDebt bounds a debt to what the other tenants make up in this time. It is
// the longest that a tenant waits for what it has used in the past.
const longestDebt = time.Minute

// charge adds the time since the last call to the debts.
func (d *Dispatcher[T]) charge(now time.Time) {
	since := d.charged
	if d.charged = now; d.Len() == 0 {
		return
	}
	seconds := max(now.Sub(since).Seconds(), 0)
	for _, t := range d.tenants {
		if d.hasTurn(t) {
			t.debt += seconds * float64(t.inFlight) / t.weight()
		}
	}
	// Debts fall no faster than the pods work. Otherwise they would be wiped out
	// whenever the debtor is the only one to wait, for however short a moment.
	d.relieve(seconds * float64(d.inFlight))
}

// hasTurn reports whether a tenant is of the class that goes next.
func (q *Queue[T]) hasTurn(t *tenant) bool { return t.batch == q.batchIsNext() }

func (q *Queue[T]) batchIsNext() bool { return q.batchHeld > 0 && q.Waiting() == 0 }

func (q *Queue[T]) contends(t *tenant) bool { return t.wantsPod() && q.hasTurn(t) }

// relieve lowers all debts, until a waiting tenant has none, or by as much as the
// waiting tenants would run up by sharing podSeconds.
func (d *Dispatcher[T]) relieve(podSeconds float64) {
	least, weights := math.Inf(1), 0.0
	for _, t := range d.tenants {
		if d.contends(t) {
			least, weights = min(least, t.debt), weights+t.weight()
		}
	}
	relief := least // With no one waiting for a pod, that is all of every debt.
	if weights > 0 {
		relief = min(least, podSeconds/weights)
	}
	for _, t := range slices.Backward(d.tenants) {
		others := weights
		if d.contends(t) {
			others -= t.weight()
		}
		if t.debt = max(t.debt-relief, 0); others > 0 {
			t.debt = min(t.debt, longestDebt.Seconds()*float64(max(d.inFlight, 1))/others)
		}
		d.changed(t)
	}
}

// due returns the request that is next of those that a pod has room for, or nil.
func (d *Dispatcher[T]) due(at occasion) *Ticket[T] {
	if d.notice.Draining || d.Len() == d.capped || len(d.eligiblePods("", &Request{Batch: d.batchIsNext()}, at)) == 0 {
		return nil
	}
	d.firsts = d.firsts[:0]
	for _, owner := range d.tenants {
		if t := d.firstToGo(owner, at); t != nil {
			d.firsts = append(d.firsts, t)
		}
	}
	next := fairest(d.firsts)
	// A tenant may have all its share on other pods than the one that a request needs,
	// and so never be next when that has room. Such a request yields only to older ones.
	for _, t := range d.firsts {
		if t.passed && (next == nil || t.precedes(next)) {
			next = t
		}
	}
	clear(d.firsts)
	return next
}

// fairest chooses among one request of each tenant.
func fairest[T any](firsts []*Ticket[T]) (next *Ticket[T]) {
	slots, weights := 1.0, 0.0 // Of those that could go, with the slot that is free.
	for _, t := range firsts {
		slots += float64(t.tenant.inFlight)
		weights += t.tenant.weight()
	}
	for _, t := range firsts {
		owner := t.tenant
		// A slot cannot be taken back, so no lead in debt wins more than a share of
		// them, rounded up. Not all can have their share, since one slot is free.
		if float64(owner.inFlight)*weights >= owner.weight()*slots {
			continue
		}
		if next == nil || owner.debt < next.tenant.debt || owner.debt == next.tenant.debt && t.precedes(next) {
			next = t
		}
	}
	return next
}

// firstToGo returns a tenant's first request that is not waiting for one full pod or side, or nil.
// Some pod must have room.
func (d *Dispatcher[T]) firstToGo(owner *tenant, at occasion) *Ticket[T] {
	if !d.contends(owner) {
		return nil
	}
	for t := ticketAt[T](owner.tickets.Front()); t != nil; t = ticketAt[T](t.element.Next()) {
		if d.mayGo(&t.Request, at) {
			return t
		}
	}
	return nil
}

func (d *Dispatcher[T]) mayGo(r *Request, at occasion) bool {
	if p := d.required(r); p != nil {
		return d.hasRoom(p, r, at)
	}
	side := d.sideOf(r, at.now)
	return side == "" || len(d.eligiblePods(side, r, at)) > 0
}
