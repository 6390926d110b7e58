package catalog

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

// Content is all that a source knows.
type Content struct {
	// Of two specs that claim one name, the earlier gets it.
	Entries []Entry
	Pools   model.Pools
}

// An Entry is what a source knows about one ScaledObject or file entry.
type Entry struct {
	Spec
	Status Status
}

// A Spec is the part of a Spec that seldom changes.
type Spec struct {
	Ref      model.Ref
	Created  time.Time
	Settings model.Settings
	Warnings []string

	// Invalid says what is wrong with the object as written. Settings are then
	// the last good ones, or failing that the keys that could be read.
	Invalid error
	// Missing is set when the workload does not exist.
	Missing error
	// WakeErr says why no pod will come for a request that finds none. It
	// is shown to clients.
	WakeErr error
	// Paused is set while KEDA will not take replicas away.
	Paused bool
	// PollInterval is how long KEDA may take to hear of a wake; zero if it is pushed.
	PollInterval time.Duration
	// Scale is empty where Rouse must not raise the replicas itself.
	Scale Scale
}

// Scale names a workload's /scale, and the most replicas that it may be given.
type Scale struct {
	Group, Version, Resource, Name string
	MaxReplicas                    int
}

// A Status is the part of a Spec that follows the pods.
type Status struct {
	// Replicas is the workload's size, counting pods that have no address yet.
	Replicas int
	Pods     []Pod
	// Static means that no kubelet checks the pods, so Rouse must go on doing so.
	Static bool
	// Service, if its Addr is set, takes the requests in place of the pods.
	Service Pod

	Counts   PodCounts
	Startup  Startup
	Problems Problems
}

// A PodCounts counts a workload's pods, whether or not they have an address.
type PodCounts struct {
	// Running are those that exist or are about to, and are not terminating.
	Running       int
	Ready         int
	Unschedulable int
	Terminating   int
}

// Targets returns the addresses that requests are sent to.
func (w *Status) Targets() []Pod {
	if w.Service.Addr == "" {
		return w.Pods
	}
	service := w.Service
	if service.Behind = w.Ready(); service.Behind == 0 {
		return nil
	}
	return []Pod{service}
}

// Ready returns the number of pods that the source finds ready.
func (w *Status) Ready() int {
	if w.Static {
		return w.Counts.Ready
	}
	n := 0
	for _, p := range w.Pods {
		if p.Ready {
			n++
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

// An Workload is a Spec in a Table. Only its workload ever changes.
type Workload struct {
	Spec
	Initial model.InitialSize
	// NameConflicts counts the names of this model that lead to another one.
	NameConflicts int

	// Variants are the objects that share this one's model, itself included. The
	// first stands for the model, and its settings govern what they share.
	Variants []*Workload
	// Leader is the object that this one follows, if any.
	Leader *Workload
	// Group is set if this object, its leader or one of its roles is in a pool.
	Group Group

	id     string
	rank   int // Lower for the object that gets a contested name.
	status atomic.Pointer[Status]
}

// ID returns o.Ref as text.
func (o *Workload) ID() string { return o.id }

// Key returns the model that o scales.
func (o *Workload) Key() model.Key {
	return model.Key{Namespace: o.Ref.Namespace, Name: o.Settings.Model}
}

// Status returns the latest state of o's pods.
func (o *Workload) Status() *Status { return o.status.Load() }

// Problem says why KEDA cannot be given a number for o, or is nil.
func (o *Workload) Problem() error { return cmp.Or(o.Invalid, o.Missing) }

// Live reports whether o has a workload and a model of its own, or a share of one.
func (o *Workload) Live() bool { return len(o.Variants) > 0 && o.Missing == nil }

// Primary returns the variant that stands for a live object's model.
func (o *Workload) Primary() *Workload { return o.Variants[0] }

// Root returns the object whose requests wake o: the first of its leaders, or o.
func (o *Workload) Root() *Workload {
	for o.Leader != nil {
		o = o.Leader
	}
	return o
}

// Pooled reports whether a pool has a say in any variant of a live object's model.
func (o *Workload) Pooled() bool {
	return slices.ContainsFunc(o.Variants, func(v *Workload) bool { return v.Group != nil })
}

// Precedes reports whether o has the better claim to what both want.
func (o *Workload) Precedes(other *Workload) bool { return o.rank < other.rank }
