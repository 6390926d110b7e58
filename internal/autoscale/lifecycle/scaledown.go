package lifecycle

import (
	"math"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/autoscale/policy"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// This file says when, and how far, Rouse lowers a workload's replicas itself.

const (
	// A scale-down that has made no progress for this long is left to the HPA, so
	// that a missing right or leader cannot keep the pods for good.
	stallTimeout   = 15 * time.Second
	rolloutTimeout = 10 * time.Minute
	// hpaMargin covers a few of the HPA's rounds, on either side of its window.
	hpaMargin = 45 * time.Second

	// keepAll is the target of a workload that Rouse is not to lower.
	keepAll = math.MaxInt
)

// Need is the size that a workload should have.
type Need struct {
	Replicas int
	// Least is what KEDA keeps it at in any case, and LeastActive what it does unless that is zero.
	Least       int
	LeastActive int
	// Urgent is set if spare replicas are to go without waiting for any timer.
	Urgent bool
	// Spare is set if the model is in use, but needs only its other variants.
	// KEDA would stop this one with requests on it.
	Spare bool
	// Held is set while requests wait.
	Held bool
}

// A scaleDown is the progress of one workload towards a smaller size.
type scaleDown struct {
	peak     policy.Peak // Of the need, within the stabilization window.
	replicas int
	rolling  bool
	leading  bool

	progress time.Time // When nothing was to go, or a pod was last seen to drain.
	lowest   int       // The lowest need since nothing was to go.
	stalled  bool

	// removed are the pods that the replicas no longer cover, and that are not yet
	// terminating. They must stay drained even if demand returns.
	removed   []string
	recountAt time.Time
	retryAt   time.Time // After a write that failed.
}

// target returns the size that the workload may be lowered to now. Unless that is
// urgent, Rouse keeps the HPA's pace, and leaves the last replica to KEDA's cooldown.
func (d *scaleDown) target(in Input, now time.Time) int {
	need := in.Need
	target := d.stabilize(in, now)
	idle := need.Replicas == 0 && !need.Spare
	switch {
	case need.Urgent:
		target = need.Replicas
	case idle, need.Held && !in.Rights.Sole:
		return keepAll
	}
	target = max(target, need.Least)
	if target == 0 {
		return 0
	}
	return max(target, need.LeastActive)
}

// stabilize returns the highest need within the stabilization window.
func (d *scaleDown) stabilize(in Input, now time.Time) int {
	window := in.Rights.Stabilization
	if in.Rights.ByHPA {
		window = min(window, hpaMargin) // The HPA's own begins once the pods are drained.
	}
	replicas := in.Status.Replicas
	if replicas == 0 {
		d.peak = policy.Peak{}
	}
	// The window starts at the size that is found, and again whenever anyone raises it.
	if replicas > d.replicas {
		d.peak.Add(float64(replicas), now, window)
	}
	d.replicas = replicas
	d.peak.Add(float64(in.Need.Replicas), now, window)
	return int(d.peak.Value())
}

// nextRemoval returns the pods that are on their way out, and the write that is due for them.
func (m *Machine) nextRemoval(in Input, target int, now time.Time) (draining []string, write Action) {
	d := &m.scaleDown
	step := m.stepTowards(in, target, now)
	d.removed = slices.DeleteFunc(d.removed, func(pod string) bool { return !owns(in.Status, pod) })
	switch {
	case len(d.removed) > 0:
		return slices.Concat(d.removed, step.drain), d.recount(in.Status, now)
	case markedAreGoing(in):
		begun := slices.DeleteFunc(step.drain, func(pod string) bool { return m.drain[pod].since.IsZero() })
		return slices.Concat(marked(in.Status), begun), Action{}
	case !in.Leading:
		return nil, Action{}
	case now.Before(d.retryAt):
		return step.drain, Action{}
	}
	return step.drain, step.write(in.Status)
}

// markedAreGoing reports whether the replicas have been lowered, by the HPA or any scaler,
// and the ReplicaSet has yet to delete the marked pods. It is too late to take those back.
func markedAreGoing(in Input) bool {
	s := in.Status
	// Only a Deployment's replicas are watched. Those of other workloads are guessed from their pods.
	replicasKnown := in.Rights.Some == model.ByCost
	lowered := s.Replicas < len(s.Owned) && !s.Rolling
	return replicasKnown && lowered && len(marked(s)) > 0
}

// recount finds whether the workload was raised again before its controller got to
// the removed pods. A StatefulSet deletes them one by one.
func (d *scaleDown) recount(s *catalog.Status, now time.Time) Action {
	if now.Before(d.recountAt) {
		return Action{}
	}
	return Action{Kind: Recount, From: len(s.Owned)}
}

// stepTowards returns the next step of the scale-down, and notes whether that has stalled.
func (m *Machine) stepTowards(in Input, target int, now time.Time) removalStep {
	d := &m.scaleDown
	shrinks := target < sizeOf(in.Status, in.Rights)
	d.noteProgress(in, shrinks, now)
	if !shrinks && !hasOutdated(in.Status) {
		return removalStep{}
	}

	loads := in.Loads()
	waited, patience := d.wait(in, target, loads, now)
	d.stalled = waited > patience
	// The HPA has not acted either, as for a change within its tolerance. The pods
	// are paid for, so they may as well serve.
	givenUp := waited > patience+hpaTime(in.Rights)
	pods := removal{
		status: in.Status,
		loads:  loads,
		empty:  func(pod string) bool { return m.drain.statusOf(pod, loads, now) != Undrained },
	}
	switch {
	case target == 0 && in.Rights.ToZero:
		unstarted := !m.state.HasRoom() && in.Status.Counts.Running == 0
		return pods.all(m.state.Phase == Stopping || unstarted)
	case in.Rights.Some == model.NoRemoval, givenUp:
		return removalStep{}
	}
	step := pods.some(in.Rights.Some, in.Name, max(target, in.Need.LeastActive, 1))
	step.lower = step.lower && !in.Rights.ByHPA
	return step
}

func sizeOf(s *catalog.Status, rights Rights) int {
	if s.Rolling || rights.Sole {
		return s.Replicas // A rollout's surge goes by itself.
	}
	return s.Counts.Running
}

// noteProgress gives a scale-down its time afresh when something has changed. What
// stalled it before may not do so now.
func (d *scaleDown) noteProgress(in Input, shrinks bool, now time.Time) {
	need := in.Need.Replicas
	rolledOut := d.rolling && !in.Status.Rolling
	tookOver := in.Leading && !d.leading
	switch {
	case !shrinks, rolledOut, d.progress.IsZero():
		d.progress = now
		d.lowest = need
		d.stalled = false
	case tookOver, need < d.lowest:
		d.progress = now
		d.lowest = min(d.lowest, need)
	}
	d.rolling = in.Status.Rolling
	d.leading = in.Leading
}

// wait returns for how long the scale-down has made no progress, and after how long it is left to the HPA.
func (d *scaleDown) wait(in Input, target int, loads Loads, now time.Time) (waited, patience time.Duration) {
	finishing := func(p catalog.Pod) bool { return loads[p.Name].Draining && loads[p.Name].Open > 0 }
	if in.Rights.Sole || slices.ContainsFunc(in.Status.Pods, finishing) {
		d.progress = now
	}
	patience = stallTimeout
	if in.Status.Rolling && in.Decided == nil {
		patience = rolloutTimeout
	}
	if in.Rights.ByHPA && target > 0 {
		patience += hpaTime(in.Rights)
	}
	return now.Sub(d.progress), patience
}

// hpaTime is the longest that the HPA takes to follow a lower number.
func hpaTime(rights Rights) time.Duration { return rights.Stabilization + hpaMargin }

func (d *scaleDown) record(write Action, r Result, now time.Time) {
	d.recountAt = now.Add(writePause)
	switch {
	case r.Err != nil:
		d.retryAt = now.Add(writePause)
	case r.Lowered:
		d.removed = slices.Clone(write.Pods)
	case write.Kind == Recount && r.Replicas >= write.From:
		d.removed = nil
	}
}

// Floor returns the least number that KEDA may be told of the workload. It keeps the
// HPA from removing a pod of its own choice while Rouse drains another.
func (m *Machine) Floor(s *catalog.Status, need Need, rights Rights) int {
	switch {
	case m.scaleDown.stalled:
		return 0
	case need.Spare && rights.ToZero:
		return s.Replicas
	case need.Replicas == 0, rights.Some == model.NoRemoval:
		return 0
	}
	return min(s.Replicas, len(s.Owned)-len(marked(s)))
}
