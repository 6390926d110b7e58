package dispatch

import (
	"container/list"
	"errors"
	"time"
)

// The reasons for which Join turns a request away.
var (
	ErrTooManyHeld = errors.New("too many requests are held")
	ErrTooMuchHeld = errors.New("the held requests are too large")
)

// A Request is what the queue knows of a request.
type Request struct {
	Arrived time.Time
	Bytes   int64
	// Returning is set for a request whose pod turned out to be unreachable.
	// It goes back to its place in the queue, even a full one.
	Returning bool
}

// A Ticket is a place in the queue.
type Ticket struct {
	Request
	gate *Gate
	done chan struct{}

	// The gate's mutex guards these.
	place *list.Element // Nil once out of the queue.
	late  bool          // It came while the gate was paused.
	lease *Lease
	err   error
}

// Join queues a request. The caller must call Leave on the ticket.
func (g *Gate) Join(r Request) (*Ticket, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	t := &Ticket{Request: r, gate: g, done: make(chan struct{}), late: g.paused && !r.Returning}
	t.place = g.queue.PushBack(t)
	g.heldBytes += r.Bytes
	if r.Returning {
		for e := g.queue.Front(); e != t.place; e = e.Next() {
			if other := e.Value.(*Ticket); !other.Returning || other.Arrived.After(r.Arrived) {
				g.queue.MoveBefore(t.place, e)
				break
			}
		}
	} else if err := g.overflow(); err != nil {
		t.dequeue()
		return nil, err
	}
	g.settle()
	return t, nil
}

func (g *Gate) overflow() error {
	switch {
	case g.queue.Len() > g.config.MaxHeld && g.config.MaxHeld > 0:
		return ErrTooManyHeld
	case g.heldBytes > g.maxHeldBytes:
		return ErrTooMuchHeld
	}
	return nil
}

// Done is closed when the request has been given a pod, or been refused.
func (t *Ticket) Done() <-chan struct{} { return t.done }

// Leave gives up the place and returns what came of it: a lease, which the
// caller then owns, or the gate's refusal, or neither if it was still waiting.
func (t *Ticket) Leave() (*Lease, error) {
	t.gate.mu.Lock()
	defer t.gate.mu.Unlock()
	if t.place != nil {
		t.dequeue()
		t.gate.settle()
	}
	return t.lease, t.err
}

func (t *Ticket) dequeue() {
	t.gate.queue.Remove(t.place)
	t.gate.heldBytes -= t.Bytes
	t.place = nil
}

// resolve ends the wait with a lease or, given none, with the gate's refusal.
func (t *Ticket) resolve(lease *Lease) {
	t.dequeue()
	if t.lease = lease; lease == nil {
		t.err = t.gate.config.Refusal
	}
	close(t.done)
}
