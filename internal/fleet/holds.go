package fleet

import (
	"cmp"

	"github.com/rouse-scaler/rouse/internal/model"
)

// Advise takes one scaler's word on the models that wait for a pool or give
// way in one; nil withdraws it. A model is paused while any scaler says so.
func (f *Fleet) Advise(scaler string, holds map[model.Key]model.Hold) {
	f.mu.Lock()
	defer f.mu.Unlock()
	before := f.holds[scaler]
	if f.holds[scaler] = holds; len(holds) == 0 {
		delete(f.holds, scaler)
	}
	for _, keys := range []map[model.Key]model.Hold{before, holds} {
		for key := range keys {
			var merged model.Hold
			for _, word := range f.holds {
				merged.Paused, merged.Note = merged.Paused || word[key].Paused, cmp.Or(merged.Note, word[key].Note)
				merged.Leaving = append(merged.Leaving, word[key].Leaving...)
			}
			if m := f.Model(key); m != nil {
				m.note.Store(&merged.Note)
				m.Gate.Pause(merged.Paused, merged.Leaving)
			}
		}
	}
}

// Note says why the model has no room in its pool, or is "".
func (m *Model) Note() string {
	if note := m.note.Load(); note != nil {
		return *note
	}
	return ""
}
