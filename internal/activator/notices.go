package activator

import (
	"slices"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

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
		m.cut(notice)
	})
}

// Loads returns the pods of a model that have requests or are being drained, by name. A
// drain is confirmed for a model that this activator does not have, too, unless it sends
// requests to that pod under another name.
func (a *Activator) Loads(key model.Key) map[string]model.PodLoad {
	m := a.Model(key)
	if m != nil && !m.closed.Load() {
		return m.Loads()
	}
	loads := map[string]model.PodLoad{}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, pod := range a.noticeFor(key).DrainingPods {
		loads[pod] = model.PodLoad{Draining: !a.sendsTo(key.Namespace, pod)}
	}
	if m != nil {
		for pod, load := range m.Loads() {
			loads[pod] = model.PodLoad{Open: load.Open, Draining: loads[pod].Draining}
		}
	}
	return loads
}

func (a *Activator) sendsTo(namespace, pod string) bool {
	isIt := func(p catalog.Pod) bool { return p.Name == pod }
	hasIt := func(w *catalog.Workload) bool {
		return w.Settings.TakesRequests() && slices.ContainsFunc(w.Status().Targets(), isIt)
	}
	for m := range a.Models() {
		inUse := m.Key.Namespace == namespace && !m.closed.Load()
		if inUse && slices.ContainsFunc(m.Spec().Variants, hasIt) {
			return true
		}
	}
	return false
}

// Unknown returns the models that have a notice, and that this activator has never had.
func (a *Activator) Unknown() (keys []model.Key) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, notices := range a.notices {
		for key := range notices {
			if a.Model(key) == nil && !slices.Contains(keys, key) {
				keys = append(keys, key)
			}
		}
	}
	return keys
}
