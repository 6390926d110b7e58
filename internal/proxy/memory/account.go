package memory

import (
	"container/list"
	"context"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

// A Holder is the request that an account belongs to.
type Holder interface {
	// Evict tells the request to end. It runs under the budget's lock, so it must
	// neither block nor use an account. It is not called after Close.
	Evict()
}

// An Account is the memory of one request. It may be used from any goroutine.
type Account struct {
	budget *Budget
	ctx    context.Context
	holder Holder

	// The budget's mutex guards these.
	since   time.Time // When it began to arrive; zero while it waits for the turn.
	owner   ownerID
	used    int64
	place   *list.Element
	evicted bool
	closed  bool
}

// Open returns the account of a request that ends with ctx. It must be closed.
func (b *Budget) Open(ctx context.Context, holder Holder, now time.Time) *Account {
	return &Account{budget: b, ctx: ctx, holder: holder, since: now}
}

// Err says why the request has ended, or is nil.
func (a *Account) Err() error { return context.Cause(a.ctx) }

// Total returns the size of the whole budget.
func (a *Account) Total() int64 { return a.budget.total }

// Used returns the bytes that the request takes.
func (a *Account) Used() int64 {
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	return a.used
}

// Take adds n bytes to the account. If they do not fit, it evicts other requests
// and waits for them to end, or fails because this one is the one to give way.
func (a *Account) Take(n int64) error {
	b := a.budget
	var timeout <-chan time.Time
	var stuck int64
	for tries := 0; tries < evictionTries; {
		freed, err := a.try(n, stuck)
		if freed == nil {
			return err
		} else if timeout == nil {
			timeout = time.After(evictionWait)
		}
		select {
		case <-freed:
		case <-a.ctx.Done():
			return context.Cause(a.ctx)
		case <-timeout:
			b.mu.Lock()
			stuck, timeout, tries = b.leaving, nil, tries+1
			b.mu.Unlock()
		}
	}
	return ErrNoRoom
}

// try takes n bytes, or fails, or returns a channel to wait on before the next try.
func (a *Account) try(n, stuck int64) (freed <-chan struct{}, err error) {
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if a.evicted || a.closed {
		return nil, ErrNoRoom
	}
	// Room is made before the budget is full, and the rest is kept for ordinary
	// requests, so that these need not wait for an eviction. A request that is the
	// only one to hold memory may have all of it.
	alone, limit := a.used == b.used, b.crowded()
	if alone || b.ordinary(a.used+n) {
		limit = b.total
	}
	switch {
	case (!alone || a.used+n > b.total) && !b.makeRoom(a, n, min(stuck, b.leaving)):
		return nil, ErrNoRoom
	case b.used+n <= limit:
		a.add(n)
		return nil, nil
	case b.freed == nil:
		b.freed = make(chan struct{})
	}
	return b.freed, nil
}

// TakeWithin is Take for memory that the request can do without. It succeeds only
// if all requests together then take no more than limit.
func (a *Account) TakeWithin(n, limit int64) bool {
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	fits := b.used+n <= min(limit, b.crowded()) && !a.evicted && !a.closed
	if fits {
		a.add(n)
	}
	return fits
}

// TakeTurn waits until no other request has the turn, which is for work that is
// too costly to run for many at once. The caller must then call endTurn.
func (a *Account) TakeTurn() (endTurn func(), err error) {
	// A small request must not be taken for a slow upload because it waited here.
	if a.Used() <= smallWaiter {
		a.setSince(time.Time{})
		defer func() { a.setSince(time.Now()) }()
	}
	select {
	case a.budget.turn <- struct{}{}:
		return func() { <-a.budget.turn }, nil
	case <-a.ctx.Done():
		return nil, context.Cause(a.ctx)
	}
}

func (a *Account) setSince(t time.Time) {
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	a.since = t
}

// Release gives n bytes back.
func (a *Account) Release(n int64) {
	if n == 0 {
		return
	}
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	a.add(-min(n, a.used))
}

// Close gives back all that is left.
func (a *Account) Close() {
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	a.add(-a.used)
	a.closed = true
}

// SetTenant makes the memory that of a tenant.
func (a *Account) SetTenant(name string) {
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	id := a.owner
	id.tenant = name
	a.move(id)
}

// Hold makes the memory that of a model, for whose pods the request waits.
func (a *Account) Hold(key model.Key) {
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	a.move(ownerID{held, a.owner.tenant, key})
}

// Run makes the memory that of a model, on whose pod the request runs. It fails if
// running requests fill most of the budget and those like it take the most, so
// that a newcomer is refused before any that has begun must be evicted.
func (a *Account) Run(key model.Key) error {
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	id := ownerID{running, a.owner.tenant, key}
	if a.owner.stage == arriving && b.staged[running] > b.total-b.total/4 && b.largest(running, id, a.used) == id {
		return ErrNoRoom
	}
	a.move(id)
	return nil
}

func (a *Account) move(to ownerID) {
	if a.owner != to && !a.evicted {
		a.file(-a.used, 0)
		a.owner = to
		a.file(a.used, a.used)
	}
}

func (a *Account) add(n int64) {
	b := a.budget
	b.used, a.used = b.used+n, a.used+n
	if a.evicted {
		b.leaving += n
	} else {
		a.file(n, a.used)
	}
	if n < 0 && b.freed != nil {
		close(b.freed)
		b.freed = nil
	}
}

// file adds n to the sums of the account's stage and owner. The owner lists the
// account for as long as it has bytes left there.
func (a *Account) file(n, left int64) {
	if n == 0 {
		return
	}
	a.budget.staged[a.owner.stage] += n
	o := a.budget.owners[a.owner]
	if o == nil {
		o = new(owner)
		a.budget.owners[a.owner] = o
	}
	switch o.used += n; {
	case left > 0 && a.place == nil:
		a.place = o.accounts.PushBack(a)
	case left == 0:
		o.accounts.Remove(a.place)
		if a.place = nil; o.used == 0 {
			delete(a.budget.owners, a.owner)
		}
	}
}
