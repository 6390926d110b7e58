package activator

import (
	"cmp"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/activator/dispatch"
	"github.com/rouse-scaler/rouse/internal/activator/serverinfo"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/model/wait"
)

// This file has the questions about a model. None of them counts as demand.

// Serving reports whether new requests get a pod, now or when one has room.
func (m *Model) Serving() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.dispatcher.Serving()
}

// Parked reports whether a scaler has said that the model is parked.
func (m *Model) Parked() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.dispatcher.Notice().Parked
}

// AnyPod returns a pod for a call that is no work for it, such as a listing.
func (m *Model) AnyPod() (_ dispatch.Target, ok bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if p := m.dispatcher.Healthiest(); p != nil {
		return p.Target, true
	}
	return dispatch.Target{}, false
}

// Running returns the pods that have passed their check, those that drain or are parked too.
func (m *Model) Running() (targets []dispatch.Target) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range m.dispatcher.Pods() {
		parked := p.Settings.Park != "" && p.Loaded && p.State() != dispatch.Removed
		foundParked := m.checks[p] != nil && m.checks[p].parked
		if p.Passed() || parked || foundParked {
			targets = append(targets, p.Target)
		}
	}
	return targets
}

// Ready returns the number of a variant's replicas that take requests.
func (m *Model) Ready(variant *catalog.Workload) (n int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range m.dispatcher.Pods() {
		if p.State() == dispatch.Serving && p.Variant == variant.Ref.Name {
			n += p.Size()
		}
	}
	return n
}

// Ejected returns the addresses of the pods that are left out for failing.
func (m *Model) Ejected() (addrs []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range m.dispatcher.Pods() {
		if m.dispatcher.Ejected(p) {
			addrs = append(addrs, p.Addr)
		}
	}
	return addrs
}

// Loads returns the pods that have requests or are being drained, by name.
func (m *Model) Loads() map[string]model.PodLoad {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.dispatcher.Loads()
}

// LastUse returns when a request last succeeded on a pod, and when the end of one last left it with none.
func (m *Model) LastUse(pod string) (servedAt, emptiedAt time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range m.dispatcher.Pods() {
		if p.Name == pod {
			return p.ServedAt, p.EmptiedAt
		}
	}
	return time.Time{}, time.Time{}
}

// Drained reports whether the model or a variant is on hold, and has no request left on those pods.
func (m *Model) Drained() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.dispatcher.Drained()
}

// Work returns the time that requests have spent on pods.
func (m *Model) Work() model.Work {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.dispatcher.Work(time.Now())
}

// Sides returns that of model.Demand.
func (m *Model) Sides() map[string]model.SideDemand {
	if !m.Spec().Weighted() {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.dispatcher.Sides(time.Now())
}

// Outcomes returns how the model's requests are faring.
func (m *Model) Outcomes(now time.Time) model.Outcomes {
	o := m.Meter.Outcomes(now)
	m.mu.Lock()
	defer m.mu.Unlock()
	if first := m.dispatcher.FrontWaiting(); first != nil {
		o.Hold = max(now.Sub(first.Arrived), 0)
	}
	return o
}

// Usage returns this activator's part of the pods.
func (m *Model) Usage() model.Usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.dispatcher.Usage()
}

// Traffic returns what this activator knows of why the model's requests wait.
func (m *Model) Traffic(now time.Time) catalog.Traffic {
	t := m.Spec().TrafficOf(m.Meter.Activity(), now)
	m.mu.Lock()
	defer m.mu.Unlock()
	t.Serving, t.Notice = m.dispatcher.Serving(), m.dispatcher.Notice()
	t.Loading = slices.ContainsFunc(m.dispatcher.Pods(), func(p *dispatch.Pod) bool { return p.State() == dispatch.Loading })
	return t
}

// Why says why the model's requests wait, or would.
func (m *Model) Why(now time.Time) wait.Wait { return m.Spec().Explain(m.Traffic(now), now) }

// Card returns what is known of one of the model's names; "" stands for its own.
func (m *Model) Card(name string) serverinfo.Card {
	cards := m.Server.Info().Cards
	card, ok := cards[name]
	if !ok {
		card = cards[m.Key.Name]
	}
	// A request may go to any variant, so the shortest that is stated applies.
	stated := 0
	for _, w := range m.Spec().Variants {
		if n := w.Settings.ContextLength; n > 0 && (stated == 0 || n < stated) {
			stated = n
		}
	}
	card.ContextLength = cmp.Or(stated, card.ContextLength)
	return card
}
