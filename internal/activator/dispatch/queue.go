package dispatch

import (
	"container/list"
	"errors"
)

// The reasons for which Push turns a request away.
var (
	ErrTooManyHeld = errors.New("too many requests are held")
	ErrTooMuchHeld = errors.New("the held requests are too large")
)

// A Queue has a model's held requests, first in, first out.
type Queue[T any] struct {
	// MaxHeldBytes bounds the sum of the requests' Bytes.
	MaxHeldBytes int64

	maxHeld int
	tickets list.List // Of *Ticket[T].
	bytes   int64
	closed  bool // Requests that join now wait until it opens.
}

// A Ticket is a place in a queue.
type Ticket[T any] struct {
	Request
	Value T

	element *list.Element // Nil once out of the queue.
	late    bool          // It joined while the queue was closed.
}

// Len returns the number of held requests.
func (q *Queue[T]) Len() int { return q.tickets.Len() }

// Push adds a request.
func (q *Queue[T]) Push(r Request, value T) (*Ticket[T], error) {
	switch {
	case r.Retry:
	case q.Len() >= q.maxHeld:
		return nil, ErrTooManyHeld
	case q.bytes+r.Bytes > q.MaxHeldBytes:
		return nil, ErrTooMuchHeld
	}
	t := &Ticket[T]{Request: r, Value: value, late: q.closed && !r.Retry}
	t.element = q.tickets.PushBack(t)
	q.bytes += r.Bytes
	for e := q.tickets.Front(); r.Retry && e != t.element; e = e.Next() {
		if other := e.Value.(*Ticket[T]); !other.Retry || other.Arrived.After(r.Arrived) {
			q.tickets.MoveBefore(t.element, e)
			break
		}
	}
	return t, nil
}

// Front returns the first request, or nil.
func (q *Queue[T]) Front() *Ticket[T] {
	if e := q.tickets.Front(); e != nil {
		return e.Value.(*Ticket[T])
	}
	return nil
}

// Remove takes a request out, if it is still in the queue.
func (q *Queue[T]) Remove(t *Ticket[T]) {
	if t.element != nil {
		q.tickets.Remove(t.element)
		q.bytes, t.element = q.bytes-t.Bytes, nil
	}
}

// due returns the request that is to be served next, or nil.
func (q *Queue[T]) due() *Ticket[T] {
	if t := q.Front(); t != nil && !t.late {
		return t
	}
	return nil
}

func (q *Queue[T]) setClosed(closed bool) {
	for e := q.tickets.Front(); e != nil && closed != q.closed; e = e.Next() {
		e.Value.(*Ticket[T]).late = false
	}
	q.closed = closed
}
