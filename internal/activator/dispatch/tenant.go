package dispatch

import (
	"cmp"
	"container/list"
	"slices"

	"github.com/rouse-scaler/rouse/internal/model"
)

// A tenant is one tenant's part in a model. It exists only while it has requests or a debt.
type tenant struct {
	model.Tenant
	name string
	// batch is the class that its requests came with. After a change of class, there are two of one name for a while.
	batch bool

	tickets  list.List // Of *Ticket[T].
	held     size
	capped   int // Those of the held requests that its maxConcurrency has no room for.
	inFlight int
	debt     float64 // See fair.go.
}

func (t *tenant) weight() float64 { return cmp.Or(t.Weight, 1) }

func (t *tenant) owns(r *Request) bool { return t.name == r.Tenant && t.batch == r.Batch }

func (t *tenant) hasRequests() bool { return t.inFlight+t.held.requests > 0 }

// wantsPod reports whether it has a held request that its maxConcurrency allows.
func (t *tenant) wantsPod() bool { return t.held.requests > t.capped }

// SetTenants sets the tenants' weights and limits, for held requests too.
func (q *Queue[T]) SetTenants(terms model.Tenants) {
	q.terms = terms
	q.review()
}

// Capped returns how many of the interactive requests wait for their tenant's
// maxConcurrency. More pods would not help those.
func (q *Queue[T]) Capped() int { return q.capped }

// AtLimit reports whether a request's tenant has as many on pods as it may.
func (q *Queue[T]) AtLimit(r *Request) bool {
	t := q.find(r)
	return t != nil && t.MaxConcurrency > 0 && q.room(t) == 0
}

func (q *Queue[T]) find(r *Request) *tenant {
	for _, t := range q.tenants {
		if t.owns(r) {
			return t
		}
	}
	return nil
}

// enter returns a tenant for the caller to add a request to.
func (q *Queue[T]) enter(r *Request) *tenant {
	t := q.find(r)
	if t != nil {
		return t
	}
	if last := len(q.spare) - 1; last >= 0 {
		t, q.spare = q.spare[last], q.spare[:last]
	} else {
		t = new(tenant)
	}
	t.name = r.Tenant
	t.batch = r.Batch
	t.Tenant = q.terms[r.Tenant]
	q.tenants = append(q.tenants, t)
	return t
}

// changed must follow any change to a tenant. It may take t out of q.tenants.
func (q *Queue[T]) changed(t *tenant) {
	before := t.capped
	if t.capped = 0; t.MaxConcurrency > 0 {
		t.capped = max(t.held.requests-q.room(t), 0)
	}
	if !t.batch {
		q.capped += t.capped - before
	}
	if t.held.requests == 0 && t.inFlight == 0 && t.debt == 0 {
		i := slices.Index(q.tenants, t)
		q.tenants, q.spare = slices.Delete(q.tenants, i, i+1), append(q.spare, t)
	}
}

// review applies new terms, or new word from the other activators.
func (q *Queue[T]) review() {
	for _, t := range slices.Backward(q.tenants) {
		t.Tenant = q.terms[t.name]
		q.changed(t)
	}
}
