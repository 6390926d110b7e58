package activator

import "github.com/rouse-scaler/rouse/internal/model"

// SetNotices takes what one scaler says of the models that wait for a pool or
// have pods to drain; nil withdraws it. A model drains while any scaler says so.
func (a *Activator) SetNotices(scaler string, notices map[model.Key]model.Notice) {
	a.mu.Lock()
	defer a.mu.Unlock()
	before := a.notices[scaler]
	a.notices[scaler] = notices
	if len(notices) == 0 {
		delete(a.notices, scaler)
	}
	for _, keys := range []map[model.Key]model.Notice{before, notices} {
		for key := range keys {
			if m := a.Model(key); m != nil {
				m.setNotice(a.noticeFor(key))
			}
		}
	}
}

// noticeFor returns what all scalers say of a model. The caller holds the mutex.
func (a *Activator) noticeFor(key model.Key) model.Notice {
	var merged model.Notice
	for _, notices := range a.notices {
		merged = merged.Plus(notices[key])
	}
	return merged
}

func (m *Model) setNotice(notice model.Notice) {
	m.update(func() {
		m.dispatcher.SetNotice(notice)
		m.cut(notice.CutPods)
	})
}
