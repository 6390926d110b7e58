package activator

import (
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/rouse-scaler/rouse/internal/activator/dispatch"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// This file keeps track of what is on each pod. All that a client has sent there holds
// a lease, so that a drain can wait for it, and end it when its time is up.

// A Cutter is the holder of a lease.
type Cutter interface {
	// Cut has it give up the pod, and end the lease. It must not block.
	Cut()
}

// An assignment is a slot on a pod of some model. The zero value is none.
type assignment struct {
	// Target is a copy, since the catalog may change the pod's own.
	dispatch.Target
	model *Model
	// remote is set, with no pod and no model, for a request that goes to its fallbackRemote.
	remote bool
}

// A use is a lease as its model knows it.
type use struct {
	slot dispatch.Slot
	// heir is the model that has been given the pod since, and so counts the lease too.
	heir *Model
}

// assign records a lease's slot. The caller holds the mutex.
func (m *Model) assign(l *Lease, slot dispatch.Slot) assignment {
	m.uses[l] = use{slot: slot}
	return assignment{Target: slot.Pod.Target, model: m}
}

// release frees a lease's slot.
func (m *Model) release(l *Lease, outcome dispatch.Outcome) {
	var u use
	var pod dispatch.Target
	ejected := false
	m.update(func() {
		u = m.uses[l]
		pod = u.slot.Pod.Target
		delete(m.uses, l)
		now := time.Now()
		m.tallyGPUTime(l, &u.slot, now)
		ejected = m.dispatcher.Release(u.slot, outcome, now)
	})
	if ejected {
		m.activator.config.Log.Warn("a pod keeps failing, and is ejected until it succeeds",
			zap.Stringer("model", m.Key), zap.String("pod", pod.Addr), zap.String("name", pod.Name))
	}
	if outcome == dispatch.Served {
		m.Server.Served(serverAt(pod))
	}
	if u.heir != nil {
		u.heir.release(l, dispatch.Unmeasured)
		l.depart(u.heir)
	}
}

// Visit returns a lease on one pod for a call that is no work, such as one about a stored
// response. It is no demand, and it waits for nothing. ok is false if the pod has gone.
func (m *Model) Visit(addr string, holder Cutter) (l *Lease, ok bool) {
	l = &Lease{asked: m, holder: holder, visit: true}
	l.assignment, ok = m.join(l, addr, true)
	return l, ok
}

// Extend returns a second lease on the same pod, for a job that goes on there after its request.
// It counts as a request in flight. ok is false if the pod has gone.
func (l *Lease) Extend(holder Cutter) (job *Lease, ok bool) {
	m := l.owner()
	job = &Lease{asked: m, holder: holder}
	job.request.Tenant = l.request.Tenant
	job.request.Batch = l.request.Batch
	job.assignment, ok = m.join(job, l.Addr, false)
	if ok {
		job.enter(m, time.Now())
	}
	return job, ok
}

// Linger is Visit on the lease's own pod.
func (l *Lease) Linger(holder Cutter) (visit *Lease, ok bool) { return l.owner().Visit(l.Addr, holder) }

// join gives a lease a slot on one pod, whatever that has to do.
func (m *Model) join(l *Lease, addr string, asVisit bool) (a assignment, ok bool) {
	m.update(func() {
		if _, counted := m.uses[l]; counted {
			return
		}
		var slot dispatch.Slot
		if asVisit {
			slot, ok = m.dispatcher.Visit(addr)
		} else {
			slot, ok = m.dispatcher.Attach(addr, l.request.Request, time.Now())
		}
		if ok {
			a = m.assign(l, slot)
		}
	})
	return a, ok
}

// owner returns the model that has the lease's pod now.
func (l *Lease) owner() *Model {
	models := l.counters()
	return models[len(models)-1]
}

// counters returns the lease's model, and its heirs.
func (l *Lease) counters() (models []*Model) {
	for m := l.model; m != nil; {
		models = append(models, m)
		m.mu.Lock()
		heir := m.uses[l].heir
		m.mu.Unlock()
		m = heir
	}
	return models
}

// SilenceLimit returns for how long a WebSocket on the lease's pod may have been silent, or zero for no limit.
func (l *Lease) SilenceLimit() (limit time.Duration) {
	for _, m := range l.counters() {
		m.mu.Lock()
		notice := m.dispatcher.Notice()
		m.mu.Unlock()
		if slices.Contains(notice.DrainingPods, l.Name) {
			limit = max(limit, notice.SilenceLimit)
		}
	}
	return limit
}

// cut ends the requests that a notice leaves no more time. Batch work gets none
// once another model waits. The caller holds the mutex.
func (m *Model) cut(notice model.Notice) {
	if len(notice.DrainingPods) == 0 {
		return
	}
	for l, u := range m.uses {
		pods := notice.CutPods
		if l.request.Batch && notice.Yields {
			pods = notice.DrainingPods
		}
		if slices.Contains(pods, u.slot.Pod.Name) && !l.cut.Swap(true) {
			l.holder.Cut()
		}
	}
}

// bequeath has the leases on pods that now serve another model counted there too. A model's
// name can be edited, and its workload must not then be taken for idle.
func (m *Model) bequeath(modelOf func(catalog.Pod) *Model) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for l, u := range m.uses {
		if u.heir != nil || u.slot.Pod.State() != dispatch.Removed {
			continue
		}
		heir := modelOf(u.slot.Pod.Pod)
		if heir == nil || heir == m {
			continue
		}
		// It fails if an edit has been taken back, as the heir then counts the lease already.
		if _, ok := heir.join(l, u.slot.Pod.Addr, u.slot.IsVisit()); ok {
			l.enter(heir, time.Now())
			u.heir = heir
			m.uses[l] = u
		}
	}
}
