package lifecycle

import (
	"maps"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// This file is the one way in which pods are emptied, whether they are to be
// parked, evicted, replaced or just one too many. The activators are given their
// names, and each confirms that it has no request there and will send none.

const (
	// CutGrace is how long the activators have to end the requests that they were told to cut.
	CutGrace = 5 * time.Second
	// removalLag is how long a pod stays drained once it is terminating. An activator
	// has its own watches, and may learn that later than the scaler does.
	removalLag = 5 * time.Second
)

// A DrainStatus is how far the drain of some pods has come.
type DrainStatus int

// The stages of a drain.
const (
	Undrained DrainStatus = iota
	Overdue               // Their requests were to be cut, and some activator has not confirmed that.
	Drained               // They have no request, and will get none.
)

// Loads are what a workload's pods have to do, by name.
type Loads = map[string]model.PodLoad

// A drain has the pods of one workload that are to get no new request.
type drain map[string]drainingPod

type drainingPod struct {
	since time.Time
	cut   time.Time // When its requests were ordered to end, or zero.
	gone  time.Time // When the catalog no longer had it, or zero.
}

// podNames returns all that a workload's requests may be sent to, now or soon.
func podNames(s *catalog.Status) []string {
	var names []string
	for _, p := range s.Owned {
		names = append(names, p.Name)
	}
	for _, p := range s.Pods {
		names = append(names, p.Name)
	}
	// With no pods the Service counts as gone, and so its drain lasts for removalLag.
	if s.Service.Addr != "" && len(names) > 0 {
		names = append(names, s.Service.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// set returns the drain of these pods, and of those in d that have only just gone.
func (d drain) set(names []string, s *catalog.Status, now time.Time) drain {
	if len(d)+len(names) == 0 {
		return nil
	}
	next := drain{}
	for _, name := range names {
		pod, known := d[name]
		if !known || !pod.gone.IsZero() {
			pod = drainingPod{since: now}
		}
		next[name] = pod
	}
	listed := podNames(s)
	for name, pod := range d {
		if slices.Contains(listed, name) {
			continue
		}
		if pod.gone.IsZero() {
			pod.gone = now
		}
		if now.Sub(pod.gone) < removalLag {
			next[name] = pod
		}
	}
	return next
}

// cutAfter orders an end to the requests that have held up a pod's drain for so long,
// while a model has been waiting. With a zero blockingSince none is, and nothing is cut.
func (d drain) cutAfter(timeout time.Duration, blockingSince, now time.Time) {
	blocking := !blockingSince.IsZero() && now.Sub(blockingSince) >= timeout
	for name, pod := range d {
		switch {
		case !blocking:
			pod.cut = time.Time{}
		case pod.cut.IsZero() && now.Sub(pod.since) >= timeout:
			pod.cut = now
		}
		d[name] = pod
	}
}

func (d drain) pods() []string { return slices.Sorted(maps.Keys(d)) }

func (d drain) cutPods() []string {
	return slices.DeleteFunc(d.pods(), func(name string) bool { return d[name].cut.IsZero() })
}

// statusOf takes no confirmation for a pod that is not in this drain, since that
// drain, which is another scaler's or an earlier one, may end at any time.
func (d drain) statusOf(name string, loads Loads, now time.Time) DrainStatus {
	pod, known := d[name]
	switch {
	case known && loads[name].Drained():
		return Drained
	case !pod.cut.IsZero() && now.Sub(pod.cut) >= CutGrace:
		return Overdue
	}
	return Undrained
}

// status returns that of the pod which is furthest behind.
func (d drain) status(names []string, loads Loads, now time.Time) DrainStatus {
	least := Drained
	for _, name := range names {
		least = min(least, d.statusOf(name, loads, now))
	}
	return least
}
