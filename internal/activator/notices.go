package activator

import (
	"cmp"

	"github.com/rouse-scaler/rouse/internal/model"
)

// SetNotices takes what one scaler says of the models that wait for a pool or
// give way in one; nil withdraws it. A model drains while any scaler says so.
func (a *Activator) SetNotices(scaler string, notices map[model.Key]model.PoolNotice) {
	a.mu.Lock()
	defer a.mu.Unlock()
	before := a.notices[scaler]
	if a.notices[scaler] = notices; len(notices) == 0 {
		delete(a.notices, scaler)
	}
	for _, keys := range []map[model.Key]model.PoolNotice{before, notices} {
		for key := range keys {
			var merged model.PoolNotice
			for _, all := range a.notices {
				n := all[key]
				merged.Draining, merged.Note = merged.Draining || n.Draining, cmp.Or(merged.Note, n.Note)
				merged.DrainingVariants = append(merged.DrainingVariants, n.DrainingVariants...)
			}
			if m := a.Model(key); m != nil {
				m.update(func() { m.dispatcher.SetNotice(merged) })
			}
		}
	}
}
