package dispatch

import (
	"container/list"
	"errors"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

// The reasons for which a request finds no place in the queue, or loses it.
var (
	ErrTooManyHeld = errors.New("too many requests are held")
	ErrTooMuchHeld = errors.New("the held requests are too large")
)

// A Queue has a model's held requests. Each tenant's are first in, first out, and
// fair.go says which tenant is next.
type Queue[T any] struct {
	// MaxHeldBytes bounds the sum of the requests' Bytes.
	MaxHeldBytes int64

	maxHeld int
	size    size
	// batchHeld counts the batch work, and capped sums the other tenants' counts.
	batchHeld, capped int
	pushed            uint64 // The number of tickets so far.

	terms   model.Tenants
	peers   model.Usage
	tenants []*tenant // Those that have requests or a debt.
	spare   []*tenant
	charged time.Time // Up to when the debts are reckoned.
}

// A size is what some held requests take of the queue's bounds.
type size struct {
	requests int
	bytes    int64
}

func (s size) with(r *Request) size    { return size{s.requests + 1, s.bytes + r.Bytes} }
func (s size) without(r *Request) size { return size{s.requests - 1, s.bytes - r.Bytes} }

// A Ticket is a place in a queue.
type Ticket[T any] struct {
	Request
	Value T
	// Capped is set if it joined beyond its tenant's maxConcurrency.
	Capped bool

	tenant  *tenant
	element *list.Element // Nil once out of the queue.
	number  uint64
	passed  bool // Its tenant has had a slot while it was first, and waited for its Pod.
}

// ticketAt returns nil for nil.
func ticketAt[T any](e *list.Element) *Ticket[T] {
	if e == nil {
		return nil
	}
	return e.Value.(*Ticket[T])
}

// precedes gives the order of one tenant's requests, and settles ties between tenants.
func (t *Ticket[T]) precedes(other *Ticket[T]) bool {
	switch {
	case t.Retry != other.Retry:
		return t.Retry
	case (t.Retry || t.Returning || other.Returning) && !t.Arrived.Equal(other.Arrived):
		return t.Arrived.Before(other.Arrived)
	}
	return t.number < other.number
}

// Len returns the number of held requests.
func (q *Queue[T]) Len() int { return q.size.requests }

// Waiting returns how many of those are interactive, and wait for a pod.
func (q *Queue[T]) Waiting() int { return q.Len() - q.capped - q.batchHeld }

// BatchHeld returns how many are batch work.
func (q *Queue[T]) BatchHeld() int { return q.batchHeld }

// Push adds a request.
func (q *Queue[T]) Push(r Request, value T) (*Ticket[T], error) {
	comesBack := r.Retry || r.Returning
	if err := q.exceeded(q.size.with(&r)); err != nil && !comesBack {
		return nil, err
	}
	q.pushed++
	owner := q.enter(&r)
	t := &Ticket[T]{Request: r, Value: value, tenant: owner, number: q.pushed}
	t.element = owner.tickets.PushBack(t)
	for e := owner.tickets.Front(); comesBack && e != t.element; e = e.Next() {
		if t.precedes(ticketAt[T](e)) {
			owner.tickets.MoveBefore(t.element, e)
			break
		}
	}
	q.size, owner.held = q.size.with(&r), owner.held.with(&r)
	if r.Batch {
		q.batchHeld++
	}
	q.changed(owner)
	t.Capped = owner.capped > 0
	return t, nil
}

func (q *Queue[T]) exceeded(s size) error {
	switch {
	case s.requests > q.maxHeld:
		return ErrTooManyHeld
	case s.bytes > q.MaxHeldBytes:
		return ErrTooMuchHeld
	}
	return nil
}

// A holding is what one tenant has in the queue, as MakeRoom would leave it.
type holding[T any] struct {
	size
	batch  bool
	newest *Ticket[T]
}

func (h *holding[T]) yieldsBefore(other *holding[T], byCount bool) bool {
	switch {
	case h.newest == nil || h.newest.Retry:
		return false
	case h.batch != other.batch:
		return h.batch
	case byCount:
		return h.requests > other.requests
	}
	return h.bytes > other.bytes
}

// MakeRoom is for a request that Push has turned away. It takes out the newest requests
// of batch work, and then of the tenants that hold the most, until r fits, and returns
// them. It takes out none if it would come to r's own tenant first.
func (q *Queue[T]) MakeRoom(r Request) (displaced []*Ticket[T]) {
	own := holding[T]{size: size{}.with(&r), batch: r.Batch}
	var others []holding[T]
	for _, t := range q.tenants {
		if t.owns(&r) {
			own.size = t.held.with(&r)
		} else {
			others = append(others, holding[T]{t.held, t.batch, ticketAt[T](t.tickets.Back())})
		}
	}
	for total := q.size.with(&r); q.exceeded(total) != nil; {
		loser := &own
		for i := range others {
			if others[i].yieldsBefore(loser, total.requests > q.maxHeld) {
				loser = &others[i]
			}
		}
		if loser == &own {
			return nil
		}
		t := loser.newest
		displaced = append(displaced, t)
		total = total.without(&t.Request)
		loser.size = loser.without(&t.Request)
		loser.newest = ticketAt[T](t.element.Prev())
	}
	for _, t := range displaced {
		q.Remove(t)
	}
	return displaced
}

// Front returns the first request of all tenants', or nil.
func (q *Queue[T]) Front() *Ticket[T] { return q.first(func(*tenant) bool { return true }) }

// FrontWaiting is Front, of the requests that Waiting counts.
func (q *Queue[T]) FrontWaiting() *Ticket[T] {
	return q.first(func(t *tenant) bool { return t.wantsPod() && !t.batch })
}

func (q *Queue[T]) first(counts func(*tenant) bool) (first *Ticket[T]) {
	for _, owner := range q.tenants {
		if t := ticketAt[T](owner.tickets.Front()); t != nil && counts(owner) && (first == nil || t.precedes(first)) {
			first = t
		}
	}
	return first
}

// Remove takes a request out, if it is still in the queue.
func (q *Queue[T]) Remove(t *Ticket[T]) {
	if owner := t.tenant; t.element != nil {
		owner.tickets.Remove(t.element)
		q.size, owner.held, t.element = q.size.without(&t.Request), owner.held.without(&t.Request), nil
		if t.Batch {
			q.batchHeld--
		}
		q.changed(owner)
	}
}
