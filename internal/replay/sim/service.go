package sim

import (
	"cmp"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/activator/dispatch"
	"github.com/rouse-scaler/rouse/internal/activator/meter"
	"github.com/rouse-scaler/rouse/internal/capacity"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// A service is one model at the activators: its real meter and dispatchers.
type service struct {
	*simulation
	model      *catalog.Model
	meter      *meter.Meter
	activators activators
	variants   []*workload
	batch      []*inFlight

	counted     time.Duration // Up to when openSeconds is.
	openSeconds float64

	touched             bool
	ticking             bool
	queued              bool // It waited for its pool at the last review.
	tracked             time.Duration
	next, expiry, retry alarm
	tally               tally
}

// An inFlight is a request on a pod.
type inFlight struct {
	pod   *pod
	via   *dispatcher
	slot  dispatch.Slot
	ended bool

	// These are for an engine.
	job
	observed             capacity.Request
	arrived, sent, began time.Duration
}

func newService(s *simulation, m *catalog.Model) *service {
	v := &service{simulation: s, model: m, tracked: -1}
	v.meter = meter.New(m.Settings, epoch, v.touch)
	for range max(s.Activators, 1) {
		d := new(dispatcher)
		d.HasPeers = s.Activators > 1
		d.Configure(m.Settings)
		v.activators = append(v.activators, d)
	}
	v.next.ring = v.touch
	v.expiry.ring = v.expire
	v.retry.ring = v.release
	for _, variant := range m.Variants {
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

// changed is touch, for what the model's pool must see too.
func (v *service) changed() {
	v.touch()
	v.poolStale = v.poolStale || v.model.Pooled()
}

func (v *service) demand(now time.Time) model.Demand {
	v.count()
	d := v.meter.Activity()
	// A pool asks about every model at each decision, and most have an empty window.
	if !d.LastActive.IsZero() && now.Sub(d.LastActive) < v.model.Settings.Window {
		d = v.meter.Demand(now)
	}
	d.Work = v.activators.work(now)
	if v.model.Weighted() {
		for _, a := range v.activators {
			d = d.Plus(model.Demand{Sides: a.Sides(now)})
		}
	}
	return d
}

func (v *service) count() {
	inFlight, held := v.activators.count()
	v.openSeconds += float64(inFlight+held) * (v.now - v.counted).Seconds()
	v.counted = v.now
}

// setPods gives the dispatchers the pods that are ready, which pass their checks at once.
func (v *service) setPods() {
	targets := dispatch.Targets(v.model, lessons{v.simulation}.Recall)
	for _, d := range v.activators {
		d.SetPods(targets)
	}
	v.checkPods()
}

func (v *service) checkPods() {
	for _, d := range v.activators {
		for _, p := range d.Pods() {
			if p.State() != dispatch.Unchecked {
				continue
			}
			d.Checked(p, dispatch.Serving)
			if !p.Loaded {
				v.meter.Loaded(v.clock())
			}
		}
	}
	v.release()
}

// takeNotice gives the dispatchers the scaler's notice, and reports whether that is new.
func (v *service) takeNotice() bool {
	notice := v.autoscaler.Notice(v.model)
	if notice.Equal(v.activators[0].Notice()) {
		return false
	}
	for _, d := range v.activators {
		d.SetNotice(notice)
	}
	v.cutBatch(notice)
	v.checkPods()
	return true
}

func (v *service) arrive(j job) {
	v.count()
	r := dispatch.Request{Arrived: v.clock()}
	if j.batch {
		r = v.arriveBatch()
	} else {
		v.timeline.arrival(v.now)
		v.meter.Arrive(r.Arrived)
	}
	if j.prompt != nil {
		r.Affinity = j.prompt.Conversation
	}
	if v.model.Weighted() {
		r.Draw = cmp.Or(r.Affinity, v.balancer.Uint64())
	}
	if !v.ticking {
		v.touch()
	}
	d := v.activators[v.balancer.IntN(len(v.activators))]
	if slot, ok := d.Try(r, r.Arrived); ok {
		v.send(v.now, j, d, slot)
		return
	}
	_, full := d.Push(r, j)
	if full != nil && (v.displace(d, r) || !r.Batch && v.spill(d)) {
		_, full = d.Push(r, j)
	}
	if full != nil {
		v.fail(r)
		return
	}
	v.held++
	v.release()
}

func (v *service) displace(d *dispatcher, r dispatch.Request) (madeRoom bool) {
	displaced := d.MakeRoom(r)
	for _, t := range displaced {
		v.held--
		v.fail(t.Request)
	}
	return displaced != nil
}

func (v *service) spill(d *dispatcher) (sent bool) {
	t, slot := d.Spill(v.clock())
	if t != nil {
		v.held--
		v.send(t.Arrived.Sub(epoch), t.Value, d, slot)
	}
	return t != nil
}

func (v *service) send(arrived time.Duration, j job, via *dispatcher, slot dispatch.Slot) {
	p := v.pods[slot.Pod.Addr]
	p.open++
	var tokens, cached int
	if j.prompt != nil {
		tokens, cached = j.prompt.Tokens, p.prefixCache().use(j.prompt)
		j.duration -= time.Duration(cached) * j.prompt.TokenTime
	}
	r := &inFlight{pod: p, via: via, slot: slot, job: j, arrived: arrived}
	if v.Engine != nil {
		v.running++
		p.startSequence(r, cached)
	} else {
		v.events.push(event{at: v.now + j.duration, request: r})
	}
	if j.batch {
		v.batch = append(v.batch, r)
	} else if arrived >= v.From {
		v.tally.add(v.now - arrived)
		p.requests++
		v.tally.PromptTokens, v.tally.CachedTokens = v.tally.PromptTokens+tokens, v.tally.CachedTokens+cached
	}
}

func (v *service) finish(r *inFlight) {
	if r.ended { // It has been cut.
		return
	}
	r.ended = true
	v.count()
	now := v.clock()
	r.via.Release(r.slot, dispatch.Served, now)
	if r.batch {
		v.meter.DepartBatch(now)
		v.batch = slices.DeleteFunc(v.batch, func(other *inFlight) bool { return other == r })
	} else {
		v.meter.Depart(now)
	}
	if r.pod.open--; r.pod.state == stopping && r.pod.open == 0 {
		v.set(&r.pod.alarm, v.now+v.StopTime)
	}
	if r.pod.open == 0 && slices.Contains(r.via.Notice().DrainingPods, r.pod.addr) {
		v.changed()
	}
	if _, held := v.activators.count(); held+v.activators.batchHeld() > 0 {
		v.release()
	}
}

func (v *service) fail(r dispatch.Request) {
	arrived := r.Arrived.Sub(epoch)
	if r.Batch {
		v.meter.DepartBatch(v.clock())
		v.countGivenUp(arrived)
		return
	}
	v.meter.Defer(v.clock())
	v.meter.Depart(v.clock())
	if v.Engine != nil {
		v.answered(Answer{Arrived: arrived, TTFT: v.model.Settings.HoldTimeout})
	}
	if arrived >= v.From {
		v.tally.add(v.model.Settings.HoldTimeout)
		v.tally.Failed++
	}
}

func (v *service) expire() {
	v.count()
	for _, d := range v.activators {
		for t := d.Front(); t != nil && v.clock().Sub(t.Arrived) >= v.model.Settings.HoldTimeout; t = d.Front() {
			if !t.Batch && v.spill(d) {
				continue
			}
			d.Remove(t)
			v.held--
			v.fail(t.Request)
		}
	}
	v.release()
}

// release sends the held requests that pods have room for.
func (v *service) release() {
	v.count()
	now := v.clock()
	for _, d := range v.activators {
		for t, slot := d.Next(now); t != nil; t, slot = d.Next(now) {
			v.held--
			v.send(t.Arrived.Sub(epoch), t.Value, d, slot)
		}
		if t := d.Front(); t != nil {
			v.set(&v.expiry, t.Arrived.Sub(epoch)+v.model.Settings.HoldTimeout)
		}
		if next := d.NextChange(now); !next.IsZero() {
			v.set(&v.retry, next.Sub(epoch))
		}
	}
	_, held := v.activators.count()
	v.meter.QueueBatch(v.activators.batchHeld(), v.activators[0].Serving())
	v.meter.Queue(now, held, v.activators[0].Serving())
}

// review is what the scaler, KEDA and the HPA do about the model at this moment.
func (v *service) review() {
	v.touched = false
	if v.model.IsRole() {
		return // It is reviewed with its leader.
	}
	now := v.clock()
	if v.queued {
		v.meter.Postpone(now)
	}
	v.queued = slices.ContainsFunc(v.variants, func(w *workload) bool {
		entry := v.autoscaler.Pools.Entry(w.Group)
		return entry.Position > 0 || entry.HoldsRequests()
	})
	demand := v.demand(now)
	// Only some models need a look each second.
	measured := v.Engine != nil || v.model.Settings.MaxConcurrency > 0 || len(v.variants) > 1
	watchful := measured || v.DirectScale || v.variants[0].Scale.Down.ToZero
	if second := v.now / time.Second; second > v.tracked {
		v.tracked = second
		v.track(demand, now)
	}
	v.ticking = v.ticking || demand.Arrivals+demand.Batch.Open() > 0

	next := never
	switch {
	case v.NewAutoscaler != nil || v.ticking && watchful:
		next = after(v.now, time.Second)
	case v.ticking:
		next = after(v.now, max(v.model.Settings.Window/6, time.Second))
	}
	for _, w := range v.model.Scaled {
		next = min(next, v.workloads[w].review(demand, now))
		if v.services[w.Model].takeNotice() {
			v.changed()
		}
	}
	if v.now <= v.end || v.held+v.running > 0 {
		v.set(&v.next, max(next, v.now+1))
	}
}

// track is what happens once a second.
func (v *service) track(demand model.Demand, now time.Time) {
	v.ticking = v.autoscaler.Track(v.model, demand, now)
	for _, w := range v.variants {
		if w.Group != nil {
			v.autoscaler.TrackPopularity(w.Group, demand, now)
		}
	}
	if v.activators.exchangeUsage(now) {
		v.release()
	}
}

// after returns the first multiple of period that is later than t.
func after(t, period time.Duration) time.Duration { return t - t%period + period }
