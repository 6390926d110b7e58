package sim

import (
	"cmp"
	"time"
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
	started  time.Duration
	alarm    alarm
}

func (p *pod) start() {
	s := p.workload.service.simulation
	p.state, p.started = loading, s.now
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
		s.usedGPUs -= w.Settings.GPUs
		s.schedule()
	}
	w.recount()
	s.services[w.SizedBy].touch()
}

func (p *pod) prefixCache() *prefixCache {
	if s := p.workload.service.simulation; p.cache == nil {
		p.cache = newPrefixCache(cmp.Or(s.CacheTokens, DefaultCacheTokens), s.blockTokens)
	}
	return p.cache
}

// bill charges the pod's time so far to its model.
func (p *pod) bill() {
	v := p.workload.service
	seconds := max(min(v.now, v.end)-max(p.started, v.From), 0).Seconds()
	v.tally.ReplicaSeconds += seconds
	v.tally.podRequests = append(v.tally.podRequests, p.requests)
	v.tally.GPUHours += seconds / 3600 * p.workload.Settings.GPUs.Float()
}
