package sim

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/autoscale"
	"github.com/rouse-scaler/rouse/internal/autoscale/policy"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// A workload is one ScaledObject with its HPA and its pods.
type workload struct {
	*catalog.Workload
	service *service
	timers  Timers
	rival   Autoscaler

	pods   []*pod // Oldest first.
	counts catalog.PodCounts
	made   int // Pods so far.

	need       need
	active     bool
	lastActive time.Duration // KEDA's stamp, from which the cooldown runs.
	advice     policy.Peak   // The HPA's recent recommendations.
}

// A need is the part of a decision that a pool acts on at once.
type need struct {
	replicas, scheduled int
	waking, held        bool
}

func newWorkload(v *service, o *catalog.Workload) *workload {
	w := &workload{Workload: o, service: v, timers: DefaultTimers}
	if timers, ok := v.Timers[o.Ref]; ok {
		w.timers = timers
	}
	w.timers.Poll = max(w.timers.Poll, time.Second)
	if v.NewAutoscaler != nil {
		w.rival = v.NewAutoscaler(&o.Settings)
	}
	return w
}

// review scales the workload, and returns when it next needs a look.
func (w *workload) review(demand model.Demand, clock time.Time) time.Duration {
	var desired int
	next := never
	if w.rival == nil {
		desired, next = w.decide(demand, clock)
	} else {
		desired = w.askRival(demand, clock)
	}
	if w.Orders.Schedules != nil {
		next = min(next, after(w.service.now, scheduleInterval))
	}
	if w.timers.Sync == 0 {
		return next
	}
	return min(next, w.keda(desired > 0), w.hpa(desired))
}

func (w *workload) askRival(demand model.Demand, clock time.Time) int {
	desired := w.rival(Sample{clock, demand, w.service.openSeconds, w.counts.Ready})
	if w.timers.Sync == 0 || w.service.DirectScale && desired > w.counts.Running {
		w.resize(min(desired, w.Settings.MaxReplicas))
	}
	return desired
}

// decide runs Rouse's own autoscaler. It returns what KEDA is told, and when that may next change.
func (w *workload) decide(demand model.Demand, clock time.Time) (told int, next time.Duration) {
	s := w.service.simulation
	desired := s.autoscaler.Desired(w.Workload, demand, clock)
	next = never
	if desired.Replicas > 0 && desired.ActiveUntil.After(clock) {
		next = desired.ActiveUntil.Sub(epoch)
	}
	if w.Group != nil && w.matters(need{desired.Replicas, desired.Scheduled, desired.Waking, demand.Held > 0}) {
		s.poolStale = true
	}

	granted := s.autoscaler.Pools.Grant(w.Workload, desired)
	d := autoscale.Decision{Decision: granted, Workload: w.Workload, Demand: demand}
	w.advance(d)
	told = max(d.Replicas, d.Scheduled) // KEDA follows a schedule whatever the pool says.
	waitsForCooldown := told == 0 && w.Group == nil && !d.Reason.Activity.Awake()
	if w.Scale.Down.ToZero && told < w.counts.Running && !waitsForCooldown {
		next = min(next, after(s.now, time.Second))
	}
	return max(told, s.autoscaler.Floor(d)), next
}

// matters reports whether a change of need can change the pool's decision. A
// resident that goes in and out of use at its size does not.
func (w *workload) matters(next need) bool {
	if granted := w.counts.Running; w.Settings.Resident && granted > 0 && granted == w.Settings.MinReplicasOnWake {
		next.replicas = max(next.replicas, granted)
		next.held = false
	}
	changed := next != w.need
	w.need = next
	return changed
}

// keda wakes the workload and puts it to sleep, and returns when it next might.
func (w *workload) keda(active bool) time.Duration {
	now, poll := w.service.now, w.timers.Poll
	polling := now%poll == 0
	if w.active && !active { // Every poll so far has found it active.
		w.lastActive = max(w.lastActive, after(now-1, poll)-poll)
	}
	pushed := active && !w.active && !w.timers.Polled
	if w.active = active; pushed {
		w.lastActive = now
	}

	switch running, pinned := w.counts.Running, w.Settings.MinReplicaCount; {
	case running < pinned:
		w.resize(pinned)
	case active && running == 0 && (polling || !w.timers.Polled):
		w.resize(w.Settings.FirstReplicas())
	case !active && running > 0 && pinned == 0 && polling && now > w.lastActive+w.timers.Cooldown:
		w.resize(0)
	case active && running == 0:
		return after(now, poll)
	case !active && running > 0 && pinned == 0:
		return after(max(now, w.lastActive+w.timers.Cooldown), poll)
	}
	return never
}

// hpa sizes a workload that is awake, and returns when it next will.
func (w *workload) hpa(metric int) time.Duration {
	now, current := w.service.now, w.counts.Running
	if current == 0 || w.Settings.MaxReplicas == 1 {
		return never
	}
	if now%w.timers.Sync == 0 {
		want := metric
		if math.Abs(float64(metric)/float64(current)-1) <= 0.1 {
			want = current
		}
		w.advice.Add(float64(want), epoch.Add(now), w.timers.Stabilization)
		switch {
		case want < current:
			want = min(current, int(w.advice.Value()))
		case w.timers.QuickScaleUp:
		case w.timers.Stabilization == DefaultTimers.Stabilization: // An HPA with no behavior.
			want = min(want, max(2*current, 4))
		default:
			want = min(want, max(2*current, current+4))
		}
		w.resize(min(max(want, w.Settings.MinActiveCount, 1), w.Settings.MaxReplicas))
	}
	return after(now, w.timers.Sync)
}

// resize does as a ReplicaSet: it stops the newest pods first, or those that Rouse has marked.
func (w *workload) resize(replicas int) {
	s := w.service.simulation
	if replicas == w.counts.Running {
		return
	}
	if w.counts.Running == 0 && s.counts() {
		w.service.tally.Wakes++
	}
	for range replicas - w.counts.Running {
		w.made++
		p := &pod{workload: w, addr: fmt.Sprint(w.Ref.Name, "-", w.made)}
		p.alarm.ring = p.proceed
		s.pods[p.addr] = p
		w.pods, s.pending = append(w.pods, p), append(s.pending, p)
	}
	surplus := w.counts.Running - replicas
	order := w.pods
	if surplus > 0 {
		order = slices.SortedStableFunc(slices.Values(order), func(a, b *pod) int {
			return model.TrueFirst(!a.marked, !b.marked)
		})
	}
	for _, p := range slices.Backward(order) {
		if surplus > 0 && p.state < stopping {
			surplus--
			p.stop()
		}
	}
	s.schedule()
	w.recount()
}

// recount passes a change of the pods on to all that depends on them.
func (w *workload) recount() {
	s := w.service.simulation
	w.pods = slices.DeleteFunc(w.pods, func(p *pod) bool {
		if p.state == gone {
			delete(s.pods, p.addr)
		}
		return p.state == gone
	})
	status := s.statusOf(w.pods)
	s.ready += status.Counts.Ready - w.counts.Ready
	w.counts = status.Counts
	s.catalog.SetStatus(w.Ref, status)
	s.poolStale = s.poolStale || w.Group != nil
	w.service.setPods()
}
