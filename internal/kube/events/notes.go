package events

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rouse-scaler/rouse/internal/autoscale"
	"github.com/rouse-scaler/rouse/internal/autoscale/lifecycle"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/model/wait"
)

// This file decides what the Events say. events.go writes them.

// A reason is the word by which users filter Events.
type reason string

const (
	reasonQueued          reason = "Queued"
	reasonWaking          reason = "Waking"
	reasonWoke            reason = "Woke"
	reasonEvicted         reason = "Evicted"
	reasonParked          reason = "Parked"
	reasonPaused          reason = "Paused"
	reasonCannotWake      reason = "CannotWake"
	reasonWakeFailed      reason = "WakeFailed"
	reasonInvalidSettings reason = "InvalidSettings"
	reasonSettingsWarning reason = "SettingsWarning"
)

func (r reason) eventType() string {
	switch r {
	case reasonCannotWake, reasonWakeFailed, reasonInvalidSettings, reasonSettingsWarning:
		return corev1.EventTypeWarning
	default:
		return corev1.EventTypeNormal
	}
}

// A note is one thing to say about a workload.
type note struct {
	reason  reason
	message string
	// lasting is set for a state, which is noted at each sweep while it holds.
	// Any other note is of something that has just happened.
	lasting bool
}

// A narrator follows one workload from sweep to sweep.
type narrator struct {
	down    bool // It has had no ready pod since it last served.
	evicted bool
	parked  bool
	// wakeStarted is zero unless a wake is under way. why is the latest cause of its wait.
	wakeStarted time.Time
	why         wait.Wait
}

// unknownValue matches the value of a key that Rouse does not have. That could be
// anything, such as an API key that was meant for another trigger.
var unknownValue = regexp.MustCompile(`"(?:[^"\\]|\\.)*": (unknown key)`)

// settingsNotes appends what the workload's owner should mend.
func settingsNotes(notes []note, w *catalog.Workload) []note {
	if err := w.Problem(); err != nil {
		message := unknownValue.ReplaceAllString(err.Error(), "$1")
		if w.Scalable() {
			message = "it runs on its last good settings: " + message
		}
		notes = append(notes, note{reasonInvalidSettings, message, true})
	}
	for _, warning := range w.Warnings {
		notes = append(notes, note{reasonSettingsWarning, w.Redacted(warning), true})
	}
	return notes
}

// evictionNotes appends notes if the workload has just lost its room in a pool, or has been parked.
func (n *narrator) evictionNotes(notes []note, w *catalog.Workload, pools *autoscale.Pools, t *catalog.Table) []note {
	before := *n
	entry := pools.Entry(w.Group)
	n.evicted = entry.WasEvicted()
	n.parked = entry.Phase == lifecycle.Parked
	if n.evicted && !before.evicted {
		notes = append(notes, note{reason: reasonEvicted, message: autoscale.ExplainEviction(w.Group, pools.Status(t))})
	}
	if n.parked && !before.parked {
		n.down = true
		notes = append(notes, note{reason: reasonParked, message: "it keeps one replica, whose server has freed its GPUs"})
	}
	return notes
}

// A snapshot is a live workload at one sweep.
type snapshot struct {
	autoscale.Decision
	at     time.Time
	notice model.Notice
	state  lifecycle.State // Empty outside a pool.
}

// explain returns what the workload's requests meet, and why they wait.
func (s snapshot) explain() (catalog.Traffic, wait.Wait) {
	w := s.Workload
	m := w.Model
	if m.IsRole() {
		s.Demand = model.Demand{} // The requests are its leader's.
	}
	traffic := m.TrafficOf(s.Demand, s.at)
	traffic.Wanted = traffic.Wanted || s.Replicas > 0 && !s.Parked()
	traffic.Notice = s.notice
	// A wake goes on for as long as an activator reaches no pod.
	outOfService := s.notice.Draining && s.state.OutOfService()
	traffic.Serving = traffic.Waking == 0 && !outOfService && slices.ContainsFunc(m.Variants, hasReadyPod)

	// A variant that is not asked to run has no part in its model's wake.
	askedToRun := s.Replicas+w.Status().Replicas > 0 || s.notice.Note != ""
	if len(m.Variants) > 1 && !askedToRun && !w.CannotWake() {
		return traffic, wait.Wait{}
	}
	return traffic, m.Explain(traffic, s.at)
}

// wakeNotes appends why the workload has no pod that serves, and how its wake has ended.
func (n *narrator) wakeNotes(notes []note, s snapshot) []note {
	traffic, why := s.explain()
	if why.Cause != "" && why.Cause != wait.Busy {
		notes = waitNotes(notes, s.Workload, why)
	}
	ready := hasReadyPod(s.Workload) && !s.Parked()
	n.down = n.down || !ready
	if traffic.Waking > 0 && why.Cause != "" && !s.state.BacksOff(s.at) {
		n.wakeStarted = s.Demand.WakeStarted
		n.why = why
		return notes
	}
	return n.endWake(notes, s, ready, traffic.Serving)
}

func (n *narrator) endWake(notes []note, s snapshot, ready, serving bool) []note {
	var took time.Duration
	if !n.wakeStarted.IsZero() {
		took = s.at.Sub(n.wakeStarted)
		n.wakeStarted = time.Time{}
	}
	// The activators' clocks may have run out a little before this one.
	overdue := took >= s.Workload.Model.Settings.WakeTimeout-time.Second
	gaveUp := took > 0 && (overdue || s.state.BacksOff(s.at))
	switch {
	case gaveUp && (!ready || n.why.Cause == wait.Unreachable):
		n.down = !ready
		fault := "it was not ready within wakeTimeout: "
		if !overdue {
			fault = "it gave its room back before it was ready: "
		}
		return append(notes, note{reason: reasonWakeFailed, message: fault + describe(n.why)})
	case n.down && ready && serving:
		n.down = false
		message := "it is ready"
		if took > 0 {
			message += fmt.Sprintf(", after about %v", max(took.Round(time.Second), time.Second))
		}
		return append(notes, note{reason: reasonWoke, message: message})
	}
	return notes
}

func hasReadyPod(w *catalog.Workload) bool {
	return w.Status().Ready() > 0 || w.Status().Counts.Ready > 0
}

// waitNotes appends the cause of a wait, unless a note on the settings has it.
func waitNotes(notes []note, w *catalog.Workload, why wait.Wait) []note {
	r := reasonCannotWake
	switch {
	case why.Cause.Routine():
		r = reasonWaking
	case why.Cause == wait.Pool:
		r = reasonQueued
	case why.Cause == wait.Paused:
		r = reasonPaused
	case why.Cause == wait.Misconfigured && !w.Scalable():
		return notes
	}
	// A missing Service is a warning too, and one Event is enough.
	notes = slices.DeleteFunc(notes, func(n note) bool { return n.message == why.Note })
	return append(notes, note{r, describe(why), true})
}

// describe has the words of the status. The detail is about the workload's own pods.
func describe(why wait.Wait) string {
	text := fmt.Sprintf("%s (%s)", why.Message(), why.Cause)
	if why.Detail != "" {
		text += "; " + why.Detail
	}
	return text
}
