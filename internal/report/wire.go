// Package report carries demand from activators to scalers. A Reporter sends
// it, and an Aggregator sums what every activator last said.
package report

import (
	"time"

	"github.com/rouse-scaler/rouse/internal/activator"
	"github.com/rouse-scaler/rouse/internal/model"
	reportv1 "github.com/rouse-scaler/rouse/proto/rouse/report/v1"
)

const (
	// interval is the time between whole reports, and between attempts to
	// resolve or reach a scaler.
	interval = time.Second
	// silence is how long either end waits before it takes the other for lost.
	// It is also the longest that a new scaler waits to hear from an activator.
	silence = 3 * interval
	// MaxMessageSize fits a report on some 200,000 active models.
	MaxMessageSize = 64 << 20
)

// encode returns nil for a model that has nothing to report. It leaves out the
// tokens if they have not changed since tokensSent.
func encode(m *activator.Model, loads map[string]model.PodLoad, now, tokensSent time.Time) *reportv1.ModelDemand {
	tokens, tokensID := m.TalliesIfChanged(tokensSent)
	s := m.Spec().Settings
	d := m.Meter.Activity()
	memory := max(s.IdleTimeout, s.Window)
	recent := now.Sub(d.LastActive) < memory || now.Sub(d.Batch.LastActive) < memory
	active := d.Open()+len(loads) > 0 || recent || now.Sub(d.WakeStarted) < s.WakeTimeout
	if !active && !m.Meter.Ailing(now) && tokens == nil {
		return nil
	}
	work := m.Work()
	msg := &reportv1.ModelDemand{
		Namespace:   m.Key.Namespace,
		Model:       m.Key.Name,
		InFlight:    uint32(d.InFlight),
		Held:        uint32(d.Held),
		Capped:      uint32(d.Capped),
		IdleMs:      encodeAge(d.LastActive, now),
		ArrivalMs:   encodeAge(d.LastArrival, now),
		WakingMs:    encodeAge(d.WakeStarted, now),
		DeferredMs:  encodeAge(d.LastDeferred, now),
		Drained:     m.Drained(),
		Usage:       encodeUsage(m.Usage()),
		WorkSeconds: work.Seconds,
		WorkDone:    work.Done,
		Ejected:     m.Ejected(),
		Outcomes:    encodeOutcomes(m.Outcomes(now)),
		LoadMs:      uint64(d.LoadTime.Milliseconds()),
		Tokens:      encodeTallies(tokens),
		TokensId:    tokensID,
		Samples:     encodeSamples(m.Observer.Samples()),
		Latency:     encodeLatency(m.Latency()),
		Batch:       encodeBatch(d.Batch, now),
		Sides:       encodeSides(m.Sides()),
	}
	msg.Pods = encodeLoads(loads)
	for b := range m.Meter.Buckets(now) {
		msg.Arrivals = append(msg.Arrivals, uint32(b.Count))
		msg.ArrivalAgesMs = append(msg.ArrivalAgesMs, uint64(b.Age.Milliseconds()))
	}
	return msg
}

func encodeLoads(loads map[string]model.PodLoad) (msgs []*reportv1.PodLoad) {
	for name, load := range loads {
		msgs = append(msgs, &reportv1.PodLoad{Name: name, Open: uint32(load.Open), Draining: load.Draining})
	}
	return msgs
}

// encodeUnknown confirms the drains of a model that the activator does not have.
func encodeUnknown(key model.Key, loads map[string]model.PodLoad) *reportv1.ModelDemand {
	return &reportv1.ModelDemand{Namespace: key.Namespace, Model: key.Name, Drained: true, Pods: encodeLoads(loads)}
}

// An entry is one activator's last report on one model.
type entry struct {
	sequence uint64
	received time.Time
	demand   model.Demand // Without Arrivals.
	arrivals []uint32     // The message's own slices: a copy would double the garbage.
	agesMs   []uint64
	usage    model.Usage
	outcomes model.Outcomes
	ejected  []string
	pods     []*reportv1.PodLoad
	samples  []*reportv1.Sample
	latency  *reportv1.Latency
	// holdsSeen is the version of the notices that pods reflects, or nil if the activator does not say.
	holdsSeen *uint64
}

func decode(msg *reportv1.ModelDemand, sequence uint64, now time.Time) *entry {
	e := &entry{
		sequence: sequence,
		received: now,
		demand: model.Demand{
			InFlight:     int(msg.GetInFlight()),
			Held:         int(msg.GetHeld()),
			Capped:       int(msg.GetCapped()),
			LastActive:   decodeAge(msg.IdleMs, now),
			LastArrival:  decodeAge(msg.ArrivalMs, now),
			LastDeferred: decodeAge(msg.DeferredMs, now),
			WakeStarted:  decodeAge(msg.WakingMs, now),
			LoadTime:     duration(msg.GetLoadMs()),
			Batch:        decodeBatch(msg.GetBatch(), now),
			Sides:        decodeSides(msg.GetSides()),
		},
		arrivals: msg.GetArrivals(),
		agesMs:   msg.GetArrivalAgesMs(),
		usage:    decodeUsage(msg.GetUsage()),
		outcomes: decodeOutcomes(msg.GetOutcomes()),
		ejected:  msg.GetEjected(),
		pods:     msg.GetPods(),
		samples:  msg.GetSamples(),
		latency:  msg.GetLatency(),
	}
	if seconds, done := msg.GetWorkSeconds(), msg.GetWorkDone(); seconds >= 0 && done >= 0 && seconds+done < 1e15 {
		e.demand.Work = model.Work{Seconds: seconds, Done: done}
	}
	if e.busy() {
		e.demand.LastActive = now
	}
	return e
}

func (e *entry) busy() bool   { return e.demand.InFlight+e.demand.Held > 0 }
func (e *entry) waking() bool { return !e.demand.WakeStarted.IsZero() || e.demand.Batch.Waking }

// isNews reports whether a scaler must act on the entry at once. A whole report takes
// the place of any partial one that was due, so it may carry an edge too.
func (e *entry) isNews(old *entry) bool {
	if old == nil || e.received.Sub(old.received) > silence {
		return true
	}
	return old.busy() != e.busy() || old.waking() != e.waking() || old.drainedPods() != e.drainedPods()
}

func (e *entry) drainedPods() (n int) {
	for _, p := range e.pods {
		if p.GetDraining() && p.GetOpen() == 0 {
			n++
		}
	}
	return n
}

// current reports whether the next report is not yet overdue.
func (e *entry) current(now time.Time) bool { return now.Sub(e.received) < interval*3/2 }

// at returns what the entry still stands for at now.
func (e *entry) at(now time.Time, length time.Duration) model.Demand {
	age := now.Sub(e.received)
	switch {
	case e.current(now):
		// The next report is on its way. Ageing this one would drop its oldest
		// requests without adding the newest, and read low.
		age = 0
	case age >= length:
		return model.Demand{
			LastActive:  e.demand.LastActive,
			LastArrival: e.demand.LastArrival,
			Batch:       model.BatchDemand{LastActive: e.demand.Batch.LastActive},
		}
	}
	d := e.demand
	for i := range min(len(e.arrivals), len(e.agesMs)) {
		if ago := duration(e.agesMs[i]) + age; ago < length {
			d.AddArrivals(int(e.arrivals[i]), ago, length)
		}
	}
	return d
}

func encodeNotice(key model.Key, n model.Notice) *reportv1.Hold {
	return &reportv1.Hold{
		Namespace:      key.Namespace,
		Model:          key.Name,
		Paused:         n.Draining,
		Leaving:        n.DrainingVariants,
		DrainingPods:   n.DrainingPods,
		CutPods:        n.CutPods,
		SilenceLimitMs: uint64(n.SilenceLimit.Milliseconds()),
		Yields:         n.Yields,
		Note:           n.Note,
		Parked:         n.Parked,
		UnparkMs:       uint64(n.UnparkTime.Milliseconds()),
	}
}

func decodeNotices(holds []*reportv1.Hold) map[model.Key]model.Notice {
	notices := map[model.Key]model.Notice{}
	for _, h := range holds {
		notices[model.Key{Namespace: h.GetNamespace(), Name: h.GetModel()}] = model.Notice{
			Draining:         h.GetPaused(),
			DrainingVariants: h.GetLeaving(),
			DrainingPods:     h.GetDrainingPods(),
			CutPods:          h.GetCutPods(),
			SilenceLimit:     duration(h.GetSilenceLimitMs()),
			Yields:           h.GetYields(),
			Note:             h.GetNote(),
			Parked:           h.GetParked(),
			UnparkTime:       duration(h.GetUnparkMs()),
		}
	}
	return notices
}

func encodeAge(t, now time.Time) *uint64 {
	if t.IsZero() {
		return nil
	}
	return new(uint64(max(now.Sub(t), 0).Milliseconds()))
}

func decodeAge(ms *uint64, now time.Time) time.Time {
	if ms == nil {
		return time.Time{}
	}
	return now.Add(-duration(*ms))
}

// duration caps at some thirty years, short of overflow.
func duration(ms uint64) time.Duration { return time.Duration(min(ms, 1e12)) * time.Millisecond }

func encodeOutcomes(o model.Outcomes) *reportv1.Outcomes {
	if o == (model.Outcomes{}) {
		return nil
	}
	return &reportv1.Outcomes{
		HoldMs: uint64(o.Hold.Milliseconds()), SilenceMs: uint64(o.Silence.Milliseconds()),
		Ended: uint32(o.Ended), Failed: uint32(o.Failed), Answered: uint32(o.Answered), Slow: uint32(o.Slow),
	}
}

func decodeOutcomes(o *reportv1.Outcomes) model.Outcomes {
	return model.Outcomes{
		Hold: duration(o.GetHoldMs()), Silence: duration(o.GetSilenceMs()),
		Ended: int(o.GetEnded()), Failed: int(o.GetFailed()), Answered: int(o.GetAnswered()), Slow: int(o.GetSlow()),
	}
}

func encodeUsage(u model.Usage) *reportv1.Usage {
	if u.Size() == 0 {
		return nil
	}
	msg := &reportv1.Usage{
		Open:      uint32(u.Open),
		Pods:      convertCounts[uint32](u.Pods),
		BatchOpen: uint32(u.BatchOpen),
		BatchPods: convertCounts[uint32](u.BatchPods),
	}
	msg.Tenants = make(map[string]*reportv1.TenantUsage, len(u.Tenants))
	for name, t := range u.Tenants {
		msg.Tenants[name] = &reportv1.TenantUsage{Open: uint32(t.Open), InFlight: uint32(t.InFlight)}
	}
	return msg
}

func decodeUsage(msg *reportv1.Usage) model.Usage {
	if msg == nil {
		return model.Usage{}
	}
	u := model.Usage{
		Open:      int(msg.GetOpen()),
		Pods:      convertCounts[int](msg.GetPods()),
		BatchOpen: int(msg.GetBatchOpen()),
		BatchPods: convertCounts[int](msg.GetBatchPods()),
	}
	for name, t := range msg.GetTenants() {
		u.AddTenant(name, model.TenantUsage{Open: int(t.GetOpen()), InFlight: int(t.GetInFlight())})
	}
	return u
}

func convertCounts[To, From int | uint32](counts map[string]From) map[string]To {
	converted := make(map[string]To, len(counts))
	for key, n := range counts {
		converted[key] = To(n)
	}
	return converted
}
