// Package wait names the causes for which a request waits. It is pure.
package wait

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// A Cause is a kind of wait. It names no node, image or other model, so any
// client may be told it.
type Cause string

// The causes. A wake that goes well passes through the first three, or has only the fourth.
const (
	Starting     Cause = "starting"
	PullingImage Cause = "pulling_image"
	Loading      Cause = "loading"
	Unparking    Cause = "unparking"

	Busy            Cause = "busy"
	Pool            Cause = "waiting_for_pool"
	NoGPU           Cause = "no_gpu"
	Unschedulable   Cause = "unschedulable"
	PodRefused      Cause = "pod_refused"
	ImagePullFailed Cause = "image_pull_failed"
	CrashLoop       Cause = "crash_loop"
	OutOfMemory     Cause = "out_of_memory"
	Unreachable     Cause = "unreachable"
	KEDANotReacting Cause = "keda_not_reacting"
	Paused          Cause = "paused"
	Misconfigured   Cause = "misconfigured"
)

// A retry is held in its turn, so it need be put off only where nothing will
// change soon. Some SDKs ignore a Retry-After of more than a minute.
const (
	soon   = 5 * time.Second
	later  = 30 * time.Second
	latest = time.Minute
)

type kind struct {
	cause Cause
	words string
	retry time.Duration
}

// kinds go from the nearest to an answer to the farthest.
var kinds = []kind{
	{Busy, "its pods have no room for more requests", soon},
	{Unparking, "it is being unparked", soon},
	{Loading, "it is loading", soon},
	{Unreachable, "its pods are ready, but cannot be reached", later},
	{PullingImage, "its image is being pulled", later},
	{OutOfMemory, "its server was killed for want of memory", latest},
	{CrashLoop, "its server keeps crashing", latest},
	{NoGPU, "no GPU is free for it", later},
	{Unschedulable, "no node can take its pod", later},
	{ImagePullFailed, "its image cannot be pulled", latest},
	{PodRefused, "the cluster refuses to create its pod", latest},
	{Starting, "it is being started", soon},
	{KEDANotReacting, "KEDA has not started it", later},
	{Pool, "it waits for room in its pool", later},
	{Paused, "it is paused", latest},
	{Misconfigured, "it is not set up rightly", latest},
}

// Causes returns every cause.
func Causes() []Cause {
	causes := make([]Cause, len(kinds))
	for i, k := range kinds {
		causes[i] = k.cause
	}
	return causes
}

func (c Cause) rank() int { return slices.IndexFunc(kinds, func(k kind) bool { return k.cause == c }) }

// Routine reports whether a wake that goes well has this cause at some time.
func (c Cause) Routine() bool {
	return c == Starting || c == PullingImage || c == Loading || c == Unparking
}

// Crashing reports whether a pod has tried to start, and failed.
func (c Cause) Crashing() bool { return c == CrashLoop || c == OutOfMemory || c == ImagePullFailed }

// Fault reports whether something is broken. Any other wait ends with no one's help, or was asked for.
func (c Cause) Fault() bool { return c != "" && !c.Routine() && c != Busy && c != Pool && c != Paused }

// A Wait explains why a model takes no request at present. The zero Wait means
// that it does, or that none has asked; only its Nearer may be called.
type Wait struct {
	Cause Cause
	// Note, if set, replaces the usual words for the cause. Clients read it.
	Note string
	// Detail is for operators alone. It may quote the cluster.
	Detail string
	// Permanent is set if no pod will come until someone mends something.
	Permanent bool
	// Usual is how long the model takes to load or, if it is parked, to unpark. Elapsed
	// is how long it has been loading. Either is zero if unknown.
	Usual, Elapsed time.Duration
	// BackOff, if set, is how long a server that has failed is left alone.
	BackOff time.Duration
}

// EndsBefore reports whether w will end before other is likely to.
func (w Wait) EndsBefore(other Wait) bool {
	if w.Permanent != other.Permanent {
		return other.Permanent
	}
	return w.Cause.rank() < other.Cause.rank()
}

// Message returns the wait in words that are fit for a client.
func (w Wait) Message() string {
	words := cmp.Or(w.Note, kinds[w.Cause.rank()].words)
	if w.Cause != Loading && w.Cause != Unparking || w.Usual == 0 {
		return words
	}
	return fmt.Sprintf("%s, which usually takes %v", words, max(w.Usual.Round(time.Second), time.Second))
}

// RetryAfter returns when a request is worth sending again.
func (w Wait) RetryAfter() time.Duration {
	if w.BackOff > 0 {
		return min(w.BackOff, latest)
	}
	if w.Cause == Loading {
		return min(max(w.Usual-w.Elapsed, soon), latest).Round(time.Second)
	}
	if (w.Cause == Unparking || w.Cause == Pool) && w.Usual > 0 {
		return min(max(w.Usual, time.Second), latest).Round(time.Second)
	}
	return kinds[w.Cause.rank()].retry
}
