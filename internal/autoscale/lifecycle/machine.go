package lifecycle

import (
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// writePause follows a write that failed. It is also the least time between two attempts
// at one size, so that Rouse does not fight an owner that keeps undoing them.
const writePause = 2 * time.Second

// Rights say how far Rouse may change a workload's replicas itself. The zero value leaves all to KEDA.
type Rights struct {
	// RaiseTo is the most that it may raise them to.
	RaiseTo int
	model.ScaleDown
	// Sole is set if no one else changes them, so that there is no KEDA to leave anything to.
	Sole bool
}

// Input is a workload at one moment.
type Input struct {
	// Name is that of the object which owns the pods.
	Name   string
	Status *catalog.Status
	Loads  func() Loads
	Need   Need
	Rights Rights
	// Leading is set if this scaler may take pods away, and call their servers.
	Leading bool
	// Parks is set if the servers can be asleep.
	Parks bool

	// Decided is the state of a workload in a pool, whose steps are taken together
	// with the pool's grants. It is nil for any other.
	Decided *State
	// Awaited is set while the clients of a model wait for room that is on its way in the workload's pool.
	Awaited      bool
	DrainTimeout time.Duration
}

// A Plan is what is to happen to a workload now.
type Plan struct {
	// Drain are the pods that must get no new request, and Cut those of them whose requests must end.
	Drain, Cut []string
	// Start is the action to start, whose result must be given to Finish.
	Start Action
	// Cancel is set if the action that is under way should be given up.
	Cancel bool
}

// A Machine follows one workload at one scaler. It goes by what it is shown, so a new one
// can take over at any point. It starts one action at a time. The zero value is ready for use.
type Machine struct {
	state     State
	drain     drain
	scaleDown scaleDown
	answer    answer
	// blockingSince is when clients began to wait for the drain, or zero if none do.
	blockingSince time.Time

	raisedTo int
	raisedAt time.Time

	running Action
	// deferred is set if an action had to wait for the one that is running.
	deferred bool
	written  write
}

// A write is the last that was started, and what it was based on.
type write struct {
	kind   Kind
	status *catalog.Status
	at     time.Time
}

// State returns the workload's state as of the last call of Next.
func (m *Machine) State() State { return m.state }

// AtRest reports whether a new machine would do just as well.
func (m *Machine) AtRest() bool {
	knowsServers := m.answer.serversID != ""
	return m.state.Phase == Zero && m.drain == nil && m.running.Kind == None && !knowsServers
}

// DrainStatus returns how far the drain of all the workload's pods has come.
func (m *Machine) DrainStatus(s *catalog.Status, loads Loads, now time.Time) DrainStatus {
	return m.drain.status(podNames(s), loads, now)
}

// Next takes the workload on from what can be seen of it now.
func (m *Machine) Next(in Input, now time.Time) Plan {
	target := m.scaleDown.target(in, now)
	if in.Decided != nil {
		m.state = *in.Decided
	} else {
		m.stepAlone(in, target, now)
	}

	removing, change := m.nextRemoval(in, target, now)
	m.setDrain(in, removing, now)
	if raise := m.nextRaise(in, now); raise.Kind != None {
		change = raise
	}
	if m.written.repeatedBy(change, in.Status, now) {
		change = Action{}
	}
	plan := m.choose(change, m.nextCall(in, now), now)
	if change.Kind != None && plan.Start.Kind == change.Kind {
		m.written = write{change.Kind, in.Status, now}
	}
	if m.drain != nil {
		plan.Drain = m.drain.pods()
		plan.Cut = m.drain.cutPods()
	}
	return plan
}

// stepAlone moves on a workload that is in no pool, and so has room for as long as it has a use for it.
func (m *Machine) stepAlone(in Input, target int, now time.Time) {
	counts := in.Status.Counts
	o := Observed{
		Running:     counts.Running,
		Terminating: counts.Terminating,
		Ready:       counts.Ready > 0,
		Wanted:      in.Need.Replicas > 0,
	}
	leftToKEDA := target > 0 || !in.Rights.ToZero
	stays := o.Wanted || o.Running > 0 && leftToKEDA
	for {
		if o.Running == 0 {
			o.Drain = Drained // Whoever has lowered it, there is nothing left to wait for.
		} else if m.state.Phase == Draining {
			o.Drain = m.DrainStatus(in.Status, in.Loads(), now)
		}
		next := Step(m.state, o, Grant{Room: stays, Yield: !stays}, now)
		if next == m.state {
			return
		}
		m.state = next
	}
}

func (m *Machine) setDrain(in Input, removing []string, now time.Time) {
	// Those of a pool's workload are drained by every scaler, so that the drain outlasts the leader.
	if in.Decided != nil && m.state.HoldsRequests() {
		removing = podNames(in.Status)
	}
	if m.running.Kind == Mark || m.running.Kind == Lower {
		removing = slices.Concat(removing, m.running.Pods)
	}
	m.drain = m.drain.set(removing, in.Status, now)
	if len(m.drain) == 0 {
		m.drain = nil
	}
	switch {
	case m.drain == nil, !m.drainBlocks(in):
		m.blockingSince = time.Time{}
	case m.blockingSince.IsZero():
		m.blockingSince = now
	}
	blockingSince := m.blockingSince
	if !in.Leading { // It cuts nothing, but keeps the time for when it takes over.
		blockingSince = time.Time{}
	}
	m.drain.cutAfter(in.DrainTimeout, blockingSince, now)
}

// drainBlocks reports whether clients wait for the drain to end: another model's, or the workload's own.
func (m *Machine) drainBlocks(in Input) bool {
	switch m.state.Phase {
	case Parked, Unparking: // Its drain is only to keep requests away.
		return false
	case Serving:
		return in.Awaited
	default:
		return in.Awaited || in.Need.Held
	}
}

// nextRaise needs no leader, as a raise can undo nothing.
func (m *Machine) nextRaise(in Input, now time.Time) Action {
	to := min(in.Need.Replicas, in.Rights.RaiseTo)
	growing := m.state.HasRoom() && m.state.Phase != Draining
	triedLately := m.raisedTo >= to && now.Sub(m.raisedAt) < writePause
	if !growing || to <= in.Status.Replicas || triedLately && !in.Rights.Sole {
		return Action{}
	}
	return Action{Kind: Raise, To: to}
}

// repeatedBy reports whether an action would only repeat the write, as the catalog has yet to show
// anything new. A raise has its own pause, and a larger one must not wait.
func (w write) repeatedBy(a Action, status *catalog.Status, now time.Time) bool {
	return a.Kind == w.kind && a.Kind != Raise && status == w.status && now.Sub(w.at) < writePause
}

// choose picks the one action to start: a change of the replicas goes before a call to the servers.
// What is under way is finished first, unless it is a mere question, or a call that is no longer due.
func (m *Machine) choose(change, call Action, now time.Time) Plan {
	due := change
	if due.Kind == None {
		due = call
	}
	switch {
	case due.Kind == None:
		return Plan{}
	case m.running.Kind != None:
		outdated := m.running.Kind.CallsServers() && m.running.Kind != call.Kind
		onlyAsking := m.running.Kind == Ask && due.Kind != Ask
		m.deferred = m.deferred || due.Kind != Ask
		return Plan{Cancel: outdated || onlyAsking}
	}
	m.running = due
	m.deferred = change.Kind != None && call.Kind != None
	if due.Kind == Raise {
		m.raisedTo = due.To
		m.raisedAt = now
	}
	return Plan{Start: due}
}

// Finish takes in the result of the action that was started last, and reports whether
// Next should be called at once. What a write has changed announces itself.
func (m *Machine) Finish(r Result, now time.Time) (again bool) {
	done := m.running
	m.running = Action{}
	again = m.deferred
	switch {
	case done.Kind.CallsServers():
		return m.recordCall(done, r, now) || again
	case done.Kind == Raise:
		return again && r.Err == nil
	}
	if r.Lowered {
		m.raisedTo = 0 // No owner has undone that raise.
	}
	m.scaleDown.record(done, r, now)
	return again
}
