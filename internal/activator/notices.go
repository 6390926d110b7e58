package activator

import (
	"cmp"
	"slices"

	"github.com/rouse-scaler/rouse/internal/model"
)

// SetNotices takes what one scaler says of the models that wait for a pool or
// have pods to drain; nil withdraws it. A model drains while any scaler says so.
func (a *Activator) SetNotices(scaler string, notices map[model.Key]model.Notice) {
	a.mu.Lock()
	defer a.mu.Unlock()
	before := a.notices[scaler]
	if a.notices[scaler] = notices; len(notices) == 0 {
		delete(a.notices, scaler)
	}
	for _, keys := range []map[model.Key]model.Notice{before, notices} {
		for key := range keys {
			var merged model.Notice
			for _, all := range a.notices {
				n := all[key]
				merged.Draining, merged.Note = merged.Draining || n.Draining, cmp.Or(merged.Note, n.Note)
				merged.Parked, merged.UnparkTime = merged.Parked || n.Parked, max(merged.UnparkTime, n.UnparkTime)
				merged.DrainingVariants = append(merged.DrainingVariants, n.DrainingVariants...)
				merged.DrainingPods = append(merged.DrainingPods, n.DrainingPods...)
			}
			slices.Sort(merged.DrainingPods)
			if m := a.Model(key); m != nil {
				m.update(func() { m.dispatcher.SetNotice(merged) })
			}
		}
	}
}
