package sim

import (
	"cmp"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

type podState int

const (
	pending podState = iota
	loading
	ready
	stopping
	gone
)

type pod struct {
	workload *workload
	addr     string
	state    podState
	open     int
	requests int          // In all.
	cache    *prefixCache // Nil until a prompt needs it.
	engine   *engine      // Likewise, in a replay that has one.
	asleep   bool
	marked   bool          // Rouse has chosen it to go next.
	billed   time.Duration // Up to when.
	alarm    alarm
}

func (p *pod) start() {
	s := p.workload.service.simulation
	p.state, p.billed = loading, s.now
	s.replicas++
	s.set(&p.alarm, s.now+s.LoadTime)
	p.workload.recount()
}

func (p *pod) stop() {
	s := p.workload.service.simulation
	if p.state == pending {
		p.state = gone
		return
	}
	if p.state, p.alarm.at = stopping, 0; p.open == 0 {
		s.set(&p.alarm, s.now+s.StopTime)
	}
}

// proceed ends a load or a stop.
func (p *pod) proceed() {
	w, s := p.workload, p.workload.service.simulation
	if p.state++; p.state == gone {
		p.bill()
		s.replicas--
		s.usedGPUs -= p.gpus()
		s.schedule()
	}
	w.recount()
	s.services[w.SizedBy].touch()
}

func (p *pod) setAsleep(asleep bool) {
	s := p.workload.service.simulation
	p.charge()
	s.usedGPUs -= p.gpus()
	p.asleep = asleep
	p.cache = nil
	s.usedGPUs += p.gpus()
	s.schedule()
}

func (p *pod) prefixCache() *prefixCache {
	if s := p.workload.service.simulation; p.cache == nil {
		p.cache = newPrefixCache(cmp.Or(s.CacheTokens, DefaultCacheTokens), s.blockTokens)
	}
	return p.cache
}

// gpus returns what the pod takes now.
func (p *pod) gpus() model.GPUs {
	if p.asleep {
		return p.workload.Settings.ParkedGPUs
	}
	return p.workload.Settings.GPUs
}

// charge adds the pod's time since the last call to its model's cost.
func (p *pod) charge() {
	v := p.workload.service
	seconds := max(min(v.now, v.end)-max(p.billed, v.From), 0).Seconds()
	p.billed = v.now
	v.tally.ReplicaSeconds += seconds
	v.tally.GPUHours += seconds / 3600 * p.gpus().Float()
}

// bill closes the pod's account.
func (p *pod) bill() {
	p.charge()
	tally := &p.workload.service.tally
	tally.podRequests = append(tally.podRequests, p.requests)
}
