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

	tickets  list.List // Of *Ticket[T].
	held     size
	capped   int // Those of the held requests that its maxConcurrency has no room for.
	inFlight int
	debt     float64 // See fair.go.
}

func (t *tenant) weight() float64 { return cmp.Or(t.Weight, 1) }

func (t *tenant) hasRequests() bool { return t.inFlight+t.held.requests > 0 }

// wantsPod reports whether it has a held request that its maxConcurrency allows.
func (t *tenant) wantsPod() bool { return t.held.requests > t.capped }

// SetTenants sets the tenants' weights and limits, for held requests too.
func (q *Queue[T]) SetTenants(terms model.Tenants) {
	q.terms = terms
	q.review()
}

// Capped returns how many of the held requests wait for their tenant's
// maxConcurrency. More pods would not help those.
func (q *Queue[T]) Capped() int { return q.capped }

// AtLimit reports whether a tenant has as many requests on pods as it may.
func (q *Queue[T]) AtLimit(name string) bool {
	t := q.find(name)
	return t != nil && t.MaxConcurrency > 0 && q.room(t) == 0
}

// HasLimitedTenant reports whether a tenant with a maxConcurrency is using the model.
func (q *Queue[T]) HasLimitedTenant() bool {
	return slices.ContainsFunc(q.tenants, func(t *tenant) bool { return t.MaxConcurrency > 0 })
}

func (q *Queue[T]) find(name string) *tenant {
	for _, t := range q.tenants {
		if t.name == name {
			return t
		}
	}
	return nil
}

// enter returns a tenant for the caller to add a request to.
func (q *Queue[T]) enter(name string) *tenant {
	t := q.find(name)
	if t != nil {
		return t
	}
	if last := len(q.spare) - 1; last >= 0 {
		t, q.spare = q.spare[last], q.spare[:last]
	} else {
		t = new(tenant)
	}
	t.name, t.Tenant, q.tenants = name, q.terms[name], append(q.tenants, t)
	return t
}

// changed must follow any change to a tenant. It may take t out of q.tenants.
func (q *Queue[T]) changed(t *tenant) {
	q.capped -= t.capped
	if t.capped = 0; t.MaxConcurrency > 0 {
		t.capped = max(t.held.requests-q.room(t), 0)
	}
	q.capped += t.capped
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
