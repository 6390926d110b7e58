package decision

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/rouse-scaler/rouse/internal/autoscale/lifecycle"
	"github.com/rouse-scaler/rouse/internal/autoscale/pool"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// This file is the part of a history that plays one model.

// A simulated is a model and its clients. Its times are in seconds.
type simulated struct {
	pool.Member
	history   *history
	workloads []*workload

	load, stop, longest int
	park, unpark        int
	rate                float64
	size                int
	resident            bool
	endless             bool // Some of its streams never end.
	parks, parkable     bool

	held     []client
	lastUsed int
	lastFail int // When it last was unable to serve through a fault of its own.
	waking   bool
}

type client struct{ since, leavesAt int }

// A workload is one part of a model: its pods, and what the leader knows of them.
type workload struct {
	model *simulated
	part  int
	pods  []*pod
	made  int
	leader
}

type leader struct {
	machine lifecycle.Machine
	// result, if set, is that of the action under way, which ends at resultAt.
	result   *lifecycle.Result
	resultAt int
}

type pod struct {
	name    string
	readyAt int
	goneAt  int // Zero until it is told to stop.
	crashes bool
	marked  bool

	open         []int // When each of its requests ends.
	drainedSince int   // Zero unless the activators have been told to drain it.

	asleep bool // What it says: from the start of a sleep to the end of a wake.
	freed  bool // It takes only its remainder.
	// settlesAt is the end of a sleep or a wake, which goes on if its caller dies.
	settlesAt int
	waking    bool
}

func (m *simulated) passSecond() {
	h := m.history
	for _, w := range m.workloads {
		w.pods = slices.DeleteFunc(w.pods, func(p *pod) bool { return p.goneAt > 0 && p.goneAt <= h.now })
		for _, p := range w.pods {
			p.passSecond(h.now)
		}
	}
	before := len(m.held)
	m.held = slices.DeleteFunc(m.held, func(c client) bool { return c.leavesAt <= h.now })
	h.seen["client left"] += before - len(m.held)
	if h.rng.Float64() < m.rate {
		c := client{since: h.now, leavesAt: math.MaxInt}
		if h.oneIn(4) {
			c.leavesAt = h.now + 1 + h.rng.IntN(8)
		}
		m.held = append(m.held, c)
	}
	if h.oneIn(10) || m.size == 0 {
		m.size = 1 + h.rng.IntN(3)
		m.Need = h.rng.IntN(m.size + 1)
		m.Likelihood = h.rng.Float64()
	}
	m.serve()
}

func (p *pod) passSecond(now int) {
	p.open = slices.DeleteFunc(p.open, func(end int) bool { return end <= now })
	if p.settlesAt > 0 && p.settlesAt <= now {
		p.asleep = !p.waking
		p.freed = !p.waking
		p.settlesAt = 0
	}
}

func (w *workload) crashes() bool {
	return slices.ContainsFunc(w.pods, func(p *pod) bool { return p.crashes })
}

func (p *pod) ready(now int) bool { return p.goneAt == 0 && p.readyAt <= now && !p.crashes }

// serve plays an activator, which sends the held requests to the pods that take any.
func (m *simulated) serve() (sent bool) {
	h := m.history
	pods := slices.DeleteFunc(slices.Clone(m.workloads[0].pods), func(p *pod) bool {
		return !p.ready(h.now) || p.drainedSince > 0 || p.asleep
	})
	if len(pods) == 0 || h.entries[m.ID].HoldsRequests() {
		m.waking = m.waking || len(m.held) > 0
		return false
	}
	for range m.held {
		end := h.now + 1 + h.rng.IntN(m.longest)
		if m.endless && h.oneIn(8) {
			end = math.MaxInt
		}
		p := pods[h.rng.IntN(len(pods))]
		p.open = append(p.open, end)
	}
	sent = len(m.held) > 0 || m.waking
	m.held = m.held[:0]
	m.waking = false
	return sent
}

// member describes the model as the autoscaler does.
func (m *simulated) member() Member {
	h := m.history
	root := m.workloads[0]
	open := len(m.held) > 0 || slices.ContainsFunc(root.pods, func(p *pod) bool { return len(p.open) > 0 })
	if open {
		m.lastUsed = h.now
	}
	m.Active = h.now-m.lastUsed < 3 || m.waking
	m.Busy = open
	m.Waiting = open || m.waking
	m.Held = len(m.held) > 0
	m.Steps = m.Steps[:0]
	for n := 1; n <= m.size && (m.resident || m.Active); n++ {
		m.Steps = append(m.Steps, []int{n, (n + 1) / 2}[:len(m.Parts)])
	}
	return Member{m.Member, m.observe()}
}

func (m *simulated) observe() lifecycle.Observed {
	h := m.history
	state := h.entries[m.ID].State
	o := lifecycle.Observed{
		Wanted:      len(m.Steps) > 0,
		Parkable:    m.parkable,
		CallTimeout: seconds(callTimeout),
		Ready:       true,
	}
	for i, w := range slices.Backward(m.workloads) {
		status := w.status()
		counts := status.Counts
		m.Parts[i].Running = counts.Running
		m.Parts[i].Terminating = counts.Terminating
		o.Ready = o.Ready && counts.Ready > 0
		o.Crashing = o.Crashing || counts.Ready == 0 && w.crashes()
		if i > 0 {
			o.RolePods += len(w.pods)
			continue
		}
		o.Running = counts.Running
		o.Terminating = counts.Terminating
		if m.parks {
			o.Servers = w.machine.Servers(status)
		}
		if state.HoldsRequests() {
			o.Drain = w.machine.DrainStatus(status, w.loads(), h.clock())
		}
	}
	mayBeAsleep := o.Servers.State == lifecycle.Asleep || o.Servers.State == lifecycle.Unasked
	if state.ReadySince.IsZero() && (m.waking || mayBeAsleep) {
		o.Ready = false
	}
	return o
}

// react has the leader carry out the decision, and reports whether anything came of that.
func (m *simulated) react() (changed bool) {
	for _, w := range m.workloads {
		changed = w.react() || changed
	}
	return m.serve() || changed
}

func (w *workload) status() *catalog.Status {
	now := w.model.history.now
	s := new(catalog.Status)
	for _, p := range w.pods {
		if p.goneAt > 0 {
			s.Counts.Terminating++
			continue
		}
		s.Owned = append(s.Owned, catalog.OwnedPod{Name: p.name, Ready: p.ready(now), Marked: p.marked})
		if p.ready(now) {
			s.Pods = append(s.Pods, catalog.Pod{Name: p.name, State: catalog.Ready})
		}
	}
	s.Replicas = len(s.Owned)
	s.Counts.Running = len(s.Owned)
	s.Counts.Ready = len(s.Pods)
	return s
}

func (w *workload) loads() lifecycle.Loads {
	loads := lifecycle.Loads{}
	for _, p := range w.pods {
		loads[p.name] = model.PodLoad{Open: len(p.open), Draining: p.drainedSince > 0}
	}
	return loads
}

func (w *workload) input() lifecycle.Input {
	m := w.model
	h := m.history
	entry := h.entries[m.ID]
	told := entry.Replicas[m.Parts[w.part].Name]
	if entry.KeepsParked() {
		told = 1
	}
	waits := func(other *simulated) bool {
		e := h.entries[other.ID]
		return e.Position > 0 && !e.Denied && len(other.held) > 0
	}
	return lifecycle.Input{
		Status:       w.status(),
		Loads:        w.loads,
		Need:         lifecycle.Need{Replicas: told, Urgent: true, Held: len(m.held) > 0},
		Rights:       lifecycle.Rights{RaiseTo: 9, ScaleDown: model.ScaleDown{ToZero: true, Some: model.ByCost}},
		Leading:      true,
		Parks:        m.parks,
		Decided:      &entry.State,
		Awaited:      slices.ContainsFunc(h.models, waits),
		DrainTimeout: seconds(drainTimeout),
	}
}

func (w *workload) react() (changed bool) {
	h := w.model.history
	if w.machine.AtRest() && h.entries[w.model.ID].Dormant() && len(w.pods) == 0 {
		return false
	}
	changed = w.finish()
	plan := w.machine.Next(w.input(), h.clock())
	for _, p := range w.pods {
		changed = w.follow(plan, p) || changed
	}
	if plan.Cancel {
		w.result = &lifecycle.Result{Servers: lifecycle.Unasked}
		w.resultAt = h.now
	}
	if plan.Start.Kind != lifecycle.None {
		w.resultAt = h.now
		w.result = new(w.do(plan.Start))
		changed = changed || plan.Start.Kind != lifecycle.Ask
	}
	return w.finish() || changed
}

func (w *workload) finish() (again bool) {
	h := w.model.history
	if w.result == nil || w.resultAt > h.now {
		return false
	}
	result := *w.result
	w.result = nil
	return w.machine.Finish(result, h.clock())
}

// follow gives the activators the plan for one pod.
func (w *workload) follow(plan lifecycle.Plan, p *pod) (changed bool) {
	h := w.model.history
	if drains := slices.Contains(plan.Drain, p.name); drains != (p.drainedSince > 0) {
		changed = true
		p.drainedSince = 0
		if drains {
			p.drainedSince = h.now
		}
	}
	if slices.Contains(plan.Cut, p.name) && len(p.open) > 0 && !h.deaf {
		w.cut(p)
		changed = true
	}
	return changed
}

func (w *workload) cut(p *pod) {
	h := w.model.history
	if len(p.open) == 0 {
		return
	}
	if p.drainedSince == 0 || h.now-p.drainedSince < drainTimeout {
		h.fail("a request to model %s was cut before drainTimeout", w.model.ID)
	}
	h.seen["cut"]++
	p.open = nil
}

func (w *workload) running() []*pod {
	return slices.DeleteFunc(slices.Clone(w.pods), func(p *pod) bool { return p.goneAt > 0 })
}

func (w *workload) do(a lifecycle.Action) lifecycle.Result {
	h := w.model.history
	if a.Kind.CallsServers() {
		return w.call(a)
	}
	if h.oneIn(200) {
		h.fault("failed write")
		return lifecycle.Result{Err: errors.New("conflict")}
	}
	switch a.Kind {
	case lifecycle.Raise:
		w.raise(a.To)
	case lifecycle.Mark:
		for _, p := range w.pods {
			p.marked = slices.Contains(a.Pods, p.name) || p.marked && !slices.Contains(a.Unmark, p.name)
		}
	case lifecycle.Lower:
		w.lower(a.To)
	default:
	}
	return lifecycle.Result{Lowered: a.Kind == lifecycle.Lower, Replicas: len(w.running())}
}

func (w *workload) raise(to int) {
	h := w.model.history
	for range to - len(w.running()) {
		w.made++
		p := &pod{name: fmt.Sprint(w.made), readyAt: h.now + w.model.load, crashes: h.oneIn(100)}
		w.pods = append(w.pods, p)
	}
}

// lower does as a ReplicaSet, whatever the pods are doing.
func (w *workload) lower(to int) {
	now := w.model.history.now
	pods := w.running()
	slices.SortStableFunc(pods, func(a, b *pod) int {
		return cmp.Or(model.TrueFirst(!a.ready(now), !b.ready(now)), model.TrueFirst(a.marked, b.marked))
	})
	for _, p := range pods[:max(len(pods)-to, 0)] {
		w.cut(p)
		p.goneAt = now + 1 + w.model.stop
	}
}

func (w *workload) call(a lifecycle.Action) lifecycle.Result {
	m := w.model
	h := m.history
	p := w.pods[slices.IndexFunc(w.pods, func(p *pod) bool { return p.name == a.Servers[0].Name })]
	switch {
	case a.Kind == lifecycle.Ask && p.asleep:
		return lifecycle.Result{Servers: lifecycle.Asleep}
	case a.Kind == lifecycle.Ask:
		return lifecycle.Result{Servers: lifecycle.Awake}
	case a.Kind == lifecycle.Park && len(p.open) > 0:
		h.fail("model %s is parked with a request open", m.ID)
	case h.oneIn(12):
		p.asleep = true
		w.resultAt = h.now + callTimeout
		h.fault("failed call")
		h.lastFault = max(h.lastFault, w.resultAt)
		return lifecycle.Result{Servers: lifecycle.Failed}
	}

	p.waking = a.Kind == lifecycle.Unpark
	result := lifecycle.Result{Servers: lifecycle.Asleep}
	p.asleep = true
	p.settlesAt = h.now + m.park
	if p.waking {
		result.Servers = lifecycle.Awake
		p.freed = false
		p.settlesAt = h.now + m.unpark
	}
	w.resultAt = p.settlesAt
	return result
}

// restart has a parked container come up again, awake. Its pod is briefly not ready.
func (w *workload) restart() {
	h := w.model.history
	p := w.running()[0]
	*p = pod{name: p.name, drainedSince: p.drainedSince, readyAt: h.now + 1}
	h.fault("restart")
}
