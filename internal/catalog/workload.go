package catalog

import (
	"cmp"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

// Content is all that a source knows.
type Content struct {
	// Of two entries that claim one name, the earlier gets it.
	Entries []Entry
	Pools   model.Pools
}

// An Entry is what a source knows about one ScaledObject or entry of a model file.
type Entry struct {
	Spec
	Status Status
}

// A Spec is the part of a workload that seldom changes.
type Spec struct {
	Ref      model.Ref
	Created  time.Time
	Settings model.Settings
	Warnings []string
	// UID is that of the ScaledObject, or empty if there is none.
	UID string
	// Command is set if "rouse serve" runs the replicas as its own processes.
	Command *model.Command

	// Invalid says what is wrong with the object as written. Settings are then
	// the last good ones, or failing that the keys that could be read.
	Invalid error
	// LastGood is set if Settings are whole and checked, despite Invalid.
	LastGood bool
	// Multiplied is set if the HPA takes Rouse's number for a factor on the
	// present replicas, as it does for a metricType of Value.
	Multiplied bool
	// Missing is set when the workload does not exist.
	Missing error
	// WakeErr says why no pod will come for a request that finds none. It
	// is shown to clients.
	WakeErr error
	// Paused is set while KEDA will not take replicas away, and PausedOut while it will add none.
	Paused, PausedOut bool
	// PollInterval is how long KEDA may take to hear of a wake; zero if it is pushed.
	PollInterval time.Duration
	// Scale is empty where Rouse must not change the replicas itself.
	Scale  Scale
	Orders model.Orders
}

// Scale names a workload's /scale, and says how Rouse may change it.
type Scale struct {
	Group, Version, Resource, Name string
	// MaxReplicas is the most that it may be raised to.
	MaxReplicas int
	Down        model.ScaleDown
}

// A Workload is an Entry in a Table: one set of pods that is scaled as a whole.
// Only its Status ever changes.
type Workload struct {
	Spec
	Initial model.InitialSize

	// Model is the one that the workload is listed under, and SizedBy the one
	// whose requests size it. They differ for a role, which is sized by its
	// leader's. Both are nil if the workload was refused a model.
	Model, SizedBy *Model
	// Leader is the workload that a role follows.
	Leader *Workload
	// Group is set if this workload, its leader or one of its roles is in a pool.
	Group Group

	id       string
	rank     int
	redacted map[string]string // By the warnings that name another namespace's object.
	status   atomic.Pointer[Status]
}

// ID returns w.Ref as text.
func (w *Workload) ID() string { return w.id }

// Key returns the key of the workload's model.
func (w *Workload) Key() model.Key {
	return model.Key{Namespace: w.Ref.Namespace, Name: w.Settings.Model}
}

// Status returns the latest state of the workload's pods.
func (w *Workload) Status() *Status { return w.status.Load() }

// LoadTime returns how long one of its pods last took to load: as its source saw it, or
// else as the activators measured it.
func (w *Workload) LoadTime(measured time.Duration) time.Duration {
	return cmp.Or(w.Status().Startup.Usual, measured)
}

// Problem says what the workload's owner must mend, or is nil.
func (w *Workload) Problem() error { return cmp.Or(w.Invalid, w.Missing) }

// Scalable reports whether the workload is live, and has settings to be sized by.
func (w *Workload) Scalable() bool { return w.Live() && (w.Invalid == nil || w.LastGood) }

// Live reports whether the workload exists and has a model.
func (w *Workload) Live() bool { return w.Model != nil && w.Missing == nil }

// CannotWake reports whether the workload will get no pod until someone mends something.
func (w *Workload) CannotWake() bool { return w.WakeErr != nil || w.Status().Startup.Permanent }

func (w *Workload) warnf(format string, args ...any) {
	warning := fmt.Sprintf(format, args...)
	w.Warnings = append(w.Warnings, warning)
	for i, arg := range args {
		if ref, ok := arg.(model.Ref); ok && ref.Namespace != w.Ref.Namespace {
			if w.redacted == nil {
				w.redacted = map[string]string{}
			}
			args[i] = "a model of another namespace"
			w.redacted[warning] = fmt.Sprintf(format, args...)
		}
	}
}

// Redacted returns one of the workload's warnings in words that name no object of another namespace.
func (w *Workload) Redacted(warning string) string { return cmp.Or(w.redacted[warning], warning) }

func (w *Workload) reject(key, value string, err error) {
	w.LastGood = false
	w.Invalid = cmp.Or[error](w.Invalid, &model.SettingError{Key: key, Value: value, Err: err})
}
