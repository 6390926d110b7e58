package catalog

import (
	"cmp"
	"sync/atomic"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/policy"
)

// A Spec is what a source knows about one ScaledObject or file entry.
type Spec struct {
	Definition
	Workload Workload
}

// A Definition is the part of a Spec that seldom changes.
type Definition struct {
	Ref      model.Ref
	Created  time.Time
	Settings model.Settings
	Warnings []string

	// Invalid says what is wrong with the object as written. Settings are then
	// the last good ones, or failing that the keys that could be read.
	Invalid error
	// Missing is set when the workload does not exist.
	Missing error
	// Unwakeable says why no pod will come for a request that finds none. It
	// is shown to clients.
	Unwakeable error
}

// A Workload is the part of a Spec that follows the pods.
type Workload struct {
	// Replicas is the workload's size, counting pods that have no address yet.
	Replicas int
	Pods     []Pod
	// Unwatched means that no kubelet checks the pods, so Rouse must go on doing so.
	Unwatched bool
}

// Ready returns the number of pods that the kubelet vouches for.
func (w *Workload) Ready() int {
	n := 0
	for _, p := range w.Pods {
		if p.Ready && !w.Unwatched {
			n += p.Size()
		}
	}
	return n
}

// A Pod is an address that can take a model's requests, now or soon.
type Pod struct {
	Addr  string
	Ready bool
	H2C   bool // It speaks HTTP/2 without TLS.
	// Behind is set when Addr is a Service: it is the number of ready pods there.
	Behind int
}

// Size returns the number of replicas that the address stands for.
func (p Pod) Size() int { return max(p.Behind, 1) }

// An Object is a Spec in a Table. Only its workload ever changes.
type Object struct {
	Definition
	Inherited policy.Inheritance
	// Shadowed counts the names of this model that lead to another one.
	Shadowed int

	routed   bool
	workload atomic.Pointer[Workload]
}

// Key returns the model that o scales.
func (o *Object) Key() model.Key {
	return model.Key{Namespace: o.Ref.Namespace, Name: o.Settings.Model}
}

// Workload returns the latest state of o's pods.
func (o *Object) Workload() *Workload { return o.workload.Load() }

// Problem says why KEDA cannot be given a number for o, or is nil.
func (o *Object) Problem() error { return cmp.Or(o.Invalid, o.Missing) }

// Live reports whether o is a model with a workload: one that is listed,
// counted and has metric series.
func (o *Object) Live() bool { return o.routed && o.Missing == nil }
