package activator

import (
	"maps"
	"math/rand/v2"
	"time"

	"github.com/rouse-scaler/rouse/internal/activator/dispatch"
	"github.com/rouse-scaler/rouse/internal/model"
)

// tallies sum what each tenant has used of one model at this activator. The model's mutex guards them.
type tallies struct {
	id      uint64
	totals  model.Tallies // Nil until there are any.
	changed time.Time
}

func (t *tallies) add(tenant string, more model.Tally) {
	if t.totals == nil {
		t.id = rand.Uint64() //nolint:gosec // It only has to differ from the last.
		t.totals = model.Tallies{}
	}
	t.totals.Add(tenant, more)
	t.changed = time.Now()
}

// Tally adds to what a tenant has used.
func (m *Model) Tally(tenant string, more model.Tally) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.tallies.add(tenant, more)
}

// tallyGPUTime adds what a lease has taken since the last call. The caller holds the mutex.
func (m *Model) tallyGPUTime(l *Lease, slot *dispatch.Slot, now time.Time) {
	if micros := m.dispatcher.GPUTime(slot, now).Microseconds(); micros > 0 {
		m.tallies.add(l.request.Tenant, model.Tally{GPUMicros: uint64(micros)})
	}
}

// Tallies returns a copy of the sums, or nil if there are none.
func (m *Model) Tallies() model.Tallies {
	totals, _ := m.TalliesIfChanged(time.Time{})
	return totals
}

// TalliesIfChanged is Tallies, but nil if they last changed before since. The
// id tells these from those of an earlier model of the same name.
func (m *Model) TalliesIfChanged(since time.Time) (totals model.Tallies, id uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	for l, u := range m.uses {
		m.tallyGPUTime(l, &u.slot, now)
		m.uses[l] = u
	}
	if m.tallies.changed.Before(since) {
		return nil, 0
	}
	return maps.Clone(m.tallies.totals), m.tallies.id
}
