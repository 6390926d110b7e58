package activator

import (
	"cmp"
	"time"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/model/wait"
)

// Advise takes one scaler's word on the models that wait for a pool or give
// way in one; nil withdraws it. A model is paused while any scaler says so.
func (f *Activator) Advise(scaler string, holds map[model.Key]model.PoolNotice) {
	f.mu.Lock()
	defer f.mu.Unlock()
	before := f.holds[scaler]
	if f.holds[scaler] = holds; len(holds) == 0 {
		delete(f.holds, scaler)
	}
	for _, keys := range []map[model.Key]model.PoolNotice{before, holds} {
		for key := range keys {
			var merged model.PoolNotice
			for _, word := range f.holds {
				merged.Draining, merged.Note = merged.Draining || word[key].Draining, cmp.Or(merged.Note, word[key].Note)
				merged.DrainingVariants = append(merged.DrainingVariants, word[key].DrainingVariants...)
			}
			if m := f.Model(key); m != nil {
				m.note.Store(&merged.Note)
				m.Gate.Pause(merged.Draining, merged.DrainingVariants)
			}
		}
	}
}

// Traffic returns what this activator knows of why the model's requests wait.
func (m *Model) Traffic(now time.Time) catalog.Traffic {
	t := catalog.TrafficOf(m.Meter.Activity(), m.Object(), now)
	t.Serving, t.Loading = m.Gate.Serving(), m.Gate.Loading()
	if note := m.note.Load(); note != nil {
		t.PoolNote = *note
	}
	return t
}

// Why says why the model's requests wait, or would.
func (m *Model) Why(now time.Time) wait.Wait { return m.Object().Explain(m.Traffic(now), now) }
