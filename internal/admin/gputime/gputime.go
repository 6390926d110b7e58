// Package gputime shares the time of each model's GPUs between its tenants. It reads no clock.
package gputime

import (
	"maps"
	"sync"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

// longestLag is how long the activators may take to report the time that a request has had.
const longestLag = 3 * time.Second

// A Reading is one model at one moment.
type Reading struct {
	// GPUs are those of its replicas and its roles', and ServingGPUs the part that takes its requests.
	GPUs, ServingGPUs float64
	Tallies           model.Tallies
}

// Seconds are those of one GPU.
type Seconds struct {
	// Seen is all since the ledger began. Counted is that of the times for which no other ledger counts.
	Seen, Counted float64
}

// A Ledger is safe for concurrent use. Its zero value is empty.
type Ledger struct {
	mu     sync.Mutex
	models map[model.Key]accounts
}

// accounts are by tenant.
type accounts map[string]*account

type account struct {
	Seconds
	claimed uint64 // The GPUMicros of its last tally.
	// owed is the seconds that it has claimed, and has yet to be given.
	owed float64
}

// Add shares out the time that has elapsed since the last reading. What no tenant has claimed is idle, so
// the sum is always that of the replicas. counted is the time for which this is to stand in Counted.
func (l *Ledger) Add(key model.Key, r Reading, elapsed, counted time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.models == nil {
		l.models = map[model.Key]accounts{}
	}
	if l.models[key] == nil {
		l.models[key] = newAccounts(r.Tallies)
	}
	tenants := l.models[key]
	// Any more is from an outage, of which the present says nothing.
	recent := min(counted, elapsed+longestLag)
	tenants.of(model.IdleTenant).Counted += r.GPUs * (counted - recent).Seconds()
	give := func(to *account, share float64) {
		to.Seen += share * r.GPUs * elapsed.Seconds()
		to.Counted += share * r.GPUs * recent.Seconds()
	}

	owed := tenants.claim(r.Tallies)
	available := r.ServingGPUs * elapsed.Seconds()
	if owed == 0 || available == 0 {
		give(tenants.of(model.IdleTenant), 1)
		return
	}
	paid := min(owed, available)
	carried := min(owed-paid, r.ServingGPUs*longestLag.Seconds())
	for _, a := range tenants {
		part := a.owed / owed
		give(a, part*paid/available)
		a.owed = part * carried
	}
	give(tenants.of(model.IdleTenant), 1-paid/available)
}

// newAccounts owe nothing for what was used before.
func newAccounts(tallies model.Tallies) accounts {
	tenants := accounts{}
	for tenant, t := range tallies {
		tenants.of(tenant).claimed = t.GPUMicros
	}
	return tenants
}

// claim adds what the tallies have grown by, and returns all that is owed.
func (tenants accounts) claim(tallies model.Tallies) (owed float64) {
	for tenant, t := range tallies {
		a := tenants.of(tenant)
		a.owed += float64(t.GPUMicros-min(a.claimed, t.GPUMicros)) / 1e6
		a.claimed = t.GPUMicros
	}
	for _, a := range tenants {
		owed += a.owed
	}
	return owed
}

func (tenants accounts) of(tenant string) *account {
	if tenants[tenant] == nil {
		tenants[tenant] = new(account)
	}
	return tenants[tenant]
}

// Of returns a model's seconds by tenant.
func (l *Ledger) Of(key model.Key) map[string]Seconds {
	l.mu.Lock()
	defer l.mu.Unlock()
	seconds := map[string]Seconds{}
	for tenant, a := range l.models[key] {
		seconds[tenant] = a.Seconds
	}
	return seconds
}

// Retain forgets the models that no longer exist.
func (l *Ledger) Retain(exists func(model.Key) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.models, func(key model.Key, _ accounts) bool { return !exists(key) })
}
