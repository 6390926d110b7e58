package sim

import (
	"cmp"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/activator/meter"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// A service is one model at the activator: the real meter, and the gate's rules.
type service struct {
	*simulation
	object   *catalog.Workload
	meter    *meter.Meter
	variants []*workload
	scaled   []*workload // Those that its demand sizes: its variants and their roles.

	line     []request // Held, oldest first.
	inFlight int
	hold     model.PoolNotice
	pausedAt time.Duration

	counted     time.Duration // Up to when these two are.
	work        model.Work
	openSeconds float64

	touched      bool
	ticking      bool
	tracked      time.Duration
	next, expiry alarm
	tally        tally
}

type request struct{ at, duration time.Duration }

func newService(s *simulation, o *catalog.Workload) *service {
	v := &service{simulation: s, object: o, tracked: -1}
	v.meter = meter.New(&o.Settings, epoch, v.touch)
	v.next.ring, v.expiry.ring = v.touch, v.expire
	for _, variant := range o.Variants {
		w := newWorkload(v, variant)
		v.variants, s.workloads[variant] = append(v.variants, w), w
	}
	return v
}

// touch has the model reviewed before the clock moves on.
func (v *service) touch() {
	if !v.touched {
		v.touched, v.stale = true, append(v.stale, v)
	}
}

func (v *service) demand(now time.Time) model.Demand {
	v.count()
	d := v.meter.Activity()
	// A pool asks about every model at each decision, and most have an empty window.
	if !d.LastActive.IsZero() && now.Sub(d.LastActive) < v.object.Settings.Window {
		d = v.meter.Demand(now)
	}
	d.Work = v.work
	return d
}

func (v *service) count() {
	v.work.Busy(v.inFlight, v.now-v.counted)
	v.openSeconds += float64(v.inFlight+len(v.line)) * (v.now - v.counted).Seconds()
	v.counted = v.now
}

func (v *service) arrive(duration time.Duration) {
	v.count()
	v.timeline.arrival(v.now)
	v.meter.Arrive(v.clock())
	if !v.ticking {
		v.touch()
	}
	r, s := request{v.now, duration}, &v.object.Settings
	if len(v.line) == 0 && !v.hold.Draining && v.send(r) {
		return
	}
	if len(v.line) >= s.MaxHeld {
		v.fail(r)
		return
	}
	v.line = append(v.line, r)
	v.held++
	v.release()
}

// send puts a request on the pod that is least loaded for its capacity, if any has room.
func (v *service) send(r request) bool {
	var best *pod
	var least float64
	for _, w := range v.variants {
		for _, p := range w.pods {
			if limit := w.Settings.MaxConcurrency; p.state != ready || w.leaving() || limit > 0 && p.open >= limit {
				continue
			}
			if load := float64(p.open) / cmp.Or(w.Settings.CapacityRPS, 1); best == nil || load < least {
				best, least = p, load
			}
		}
	}
	if best == nil {
		return false
	}
	best.open++
	v.inFlight++
	v.events.push(event{at: v.now + r.duration, pod: best})
	if r.at >= v.From {
		v.tally.add(v.now - r.at)
	}
	return true
}

func (v *service) finish(p *pod) {
	v.count()
	v.work.Finish()
	v.inFlight--
	p.open--
	v.meter.Depart(v.clock())
	if p.state == stopping && p.open == 0 {
		v.set(&p.alarm, v.now+v.StopTime)
	}
	if len(v.line) > 0 || v.hold.Draining || v.hold.DrainingVariants != nil {
		v.release()
	}
}

func (v *service) fail(r request) {
	v.meter.Depart(v.clock())
	if r.at >= v.From {
		v.tally.add(v.object.Settings.HoldTimeout)
		v.tally.Failed++
	}
}

func (v *service) expire() {
	v.count()
	for len(v.line) > 0 && v.now-v.line[0].at >= v.object.Settings.HoldTimeout {
		v.fail(v.line[0])
		v.line, v.held = v.line[1:], v.held-1
	}
	v.release()
}

// release sends what it can of the line, first in, first out.
func (v *service) release() {
	v.count()
	early := func() bool { return len(v.line) > 0 && (!v.hold.Draining || v.line[0].at < v.pausedAt) }
	for early() && v.send(v.line[0]) {
		v.line, v.held = v.line[1:], v.held-1
	}
	if len(v.line) > 0 {
		v.set(&v.expiry, v.line[0].at+v.object.Settings.HoldTimeout)
	}
	up := slices.ContainsFunc(v.variants, func(w *workload) bool { return w.counts.Ready > 0 && !w.leaving() })
	v.meter.Queue(v.clock(), len(v.line), up && !v.hold.Draining)
	drained := v.hold.Draining && v.inFlight == 0 && (!up || !early()) ||
		v.hold.DrainingVariants != nil && !slices.ContainsFunc(v.variants, func(w *workload) bool { return w.leaving() && w.busy() })
	v.meter.SetDrained(drained)
	v.poolStale = v.poolStale || drained && v.seatIsDraining()
}

func (v *service) seatIsDraining() bool {
	return slices.ContainsFunc(v.variants, func(w *workload) bool { return w.Group != nil && v.arbiter.Allocation(w.Group).Draining })
}

// review is what the scaler, KEDA and the HPA do about the model at this moment.
func (v *service) review() {
	v.touched = false
	if len(v.scaled) == 0 {
		return // A role is reviewed with its leader.
	}
	if hold := v.arbiter.Hold(v.object); !hold.Equal(v.hold) {
		v.hold, v.pausedAt = hold, v.now
		v.release()
	}

	now := v.clock()
	demand := v.demand(now)
	// Only some models need a look each second.
	watchful := v.DirectScale || v.object.Settings.MaxConcurrency > 0 || len(v.variants) > 1
	if second := v.now / time.Second; second > v.tracked {
		v.tracked, v.ticking = second, v.sizer.Track(v.object, demand, now)
		for _, w := range v.variants {
			if w.Group != nil {
				v.arbiter.Observe(w.Group, demand, now)
			}
		}
	}
	v.ticking = v.ticking || demand.Arrivals > 0

	next := never
	switch {
	case v.Rival != nil || v.ticking && watchful:
		next = after(v.now, time.Second)
	case v.ticking:
		next = after(v.now, max(v.object.Settings.Window/6, time.Second))
	}
	for _, w := range v.scaled {
		next = min(next, w.review(demand, now))
	}
	if v.now <= v.end || v.held > 0 {
		v.set(&v.next, max(next, v.now+1))
	}
}

// after returns the first multiple of period that is later than t.
func after(t, period time.Duration) time.Duration { return t - t%period + period }
