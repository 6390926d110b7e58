package meter

import (
	"sync/atomic"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

// batch is the part of a Meter that counts batch work, which is in none of its other figures.
type batch struct {
	open, held atomic.Int64
	waking     atomic.Bool
	lastActive stamp
}

// EnterBatch is Enter for batch work. The caller must call DepartBatch when it ends.
func (m *Meter) EnterBatch(now time.Time) {
	first := m.batch.open.Add(1) == 1
	woken := m.noteArrival(now)
	silence := now.Sub(m.batch.lastActive.swap(now))
	if woken || first && silence >= m.config.Load().idleTimeout-lead {
		m.onChange()
	}
}

// DepartBatch ends a request of batch work.
func (m *Meter) DepartBatch(now time.Time) {
	m.batch.lastActive.swap(now)
	m.batch.open.Add(-1)
}

// QueueBatch records how much batch work is held, and whether any pod is ready.
func (m *Meter) QueueBatch(held int, ready bool) {
	m.batch.held.Store(int64(held))
	waking := held > 0 && !ready
	if m.batch.waking.Swap(waking) != waking {
		m.onChange()
	}
}

func (b *batch) demand() model.BatchDemand {
	d := model.BatchDemand{Held: int(b.held.Load()), Waking: b.waking.Load()}
	d.InFlight = max(int(b.open.Load())-d.Held, 0)
	d.LastActive = b.lastActive.load()
	return d
}
