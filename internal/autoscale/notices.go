package autoscale

import (
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// publish tells the activators of every model that waits, gives way or has pods to drain.
func (a *Autoscaler) publish(to func(map[model.Key]model.Notice), now time.Time) {
	table := a.config.Catalog.Table()
	pools := a.Pools.Status(table)
	notices := map[model.Key]model.Notice{}

	a.runner.mu.Lock()
	defer a.runner.mu.Unlock()
	for ref, r := range a.runner.runs {
		if w := table.Workload(ref); r.drain != nil && w != nil && w.Live() {
			notices[w.Key()] = a.notice(w.Model)
		}
	}
	for group := range table.Groups() {
		root := group[0]
		entry := a.Pools.Entry(group)
		note := a.Pools.Explain(group, pools, now)
		if root.Live() && (note != "" || entry.HoldsRequests() || entry.ComingFromParked()) {
			notice := a.notice(root.Model)
			notice.Note = note
			notices[root.Key()] = notice
		}
	}
	to(notices)
}

// Notice returns where the new requests for a model must not go, with no note.
func (a *Autoscaler) Notice(m *catalog.Model) model.Notice {
	a.runner.mu.Lock()
	defer a.runner.mu.Unlock()
	return a.notice(m)
}

func (a *Autoscaler) notice(m *catalog.Model) model.Notice {
	var n model.Notice
	for _, w := range m.Variants {
		entry := a.Pools.Entry(w.Group)
		if entry.HoldsRequests() {
			n.DrainingVariants = append(n.DrainingVariants, w.Ref.Name)
		}
		if entry.ComingFromParked() {
			n.Parked = true
			n.UnparkTime = entry.UnparkTime
		}
		r := a.runner.runs[w.Ref]
		if r == nil || r.drain == nil {
			continue
		}
		n.DrainingPods = append(n.DrainingPods, r.drain...)
		n.CutPods = append(n.CutPods, r.cut...)
		n.Yields = n.Yields || a.Pools.wanted(w.Group)
		if patience, awaited := a.Pools.patience(w.Group); awaited {
			n.SilenceLimit = max(patience, leastSilence)
		}
	}
	slices.Sort(n.DrainingPods)
	if n.DrainingVariants != nil && !slices.ContainsFunc(m.Variants, a.takesRequests) {
		n.Draining = true
		n.DrainingVariants = nil
	}
	return n
}

// leastSilence keeps a maxWait of zero from closing a WebSocket between two messages.
const leastSilence = time.Second

// takesRequests reports whether a variant can take requests, now or once it has loaded.
func (a *Autoscaler) takesRequests(w *catalog.Workload) bool {
	entry := a.Pools.Entry(w.Group)
	return w.Group == nil || entry.HasRoom() && !entry.HoldsRequests()
}
