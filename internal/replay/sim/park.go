package sim

import (
	"slices"

	"github.com/rouse-scaler/rouse/internal/autoscale/pool"
	"github.com/rouse-scaler/rouse/internal/catalog"
)

// A parker makes the calls that a workload's stage of parking asks for. None fails.
type parker struct {
	pod   *pod // The one that is being called, or nil.
	stage pool.ParkState
	alarm alarm
}

// servers is for autoscale.Config.
func (s *simulation) servers(o *catalog.Workload) pool.ServerState {
	w := s.workloads[o]
	if o.Settings.Park == "" || w.counts.Ready == 0 {
		return pool.Silent
	}
	asleep := slices.ContainsFunc(w.pods, func(p *pod) bool { return p.state == ready && p.asleep })
	switch stage := s.autoscaler.Pools.Allocation(o.Group).Park; {
	case w.parker.pod != nil, stage == pool.Parking && !asleep, stage == pool.Unparking && asleep:
		return pool.Unasked
	case asleep:
		return pool.Asleep
	}
	return pool.Awake
}

// park starts a call if one is due.
func (w *workload) park() {
	s := w.service.simulation
	stage := s.autoscaler.Pools.Allocation(w.Group).Park
	i := slices.IndexFunc(w.pods, func(p *pod) bool { return p.state == ready })
	if stage == pool.Unparked {
		s.poolStale = true // The activators have found it awake.
	}
	if i < 0 || w.parker.pod != nil {
		return
	}
	switch p := w.pods[i]; {
	case stage == pool.Parking && !p.asleep && p.open == 0 && w.counts.Running == 1:
		w.parker.pod, w.parker.stage = p, stage
		s.set(&w.parker.alarm, s.now+s.ParkTime)
	case stage == pool.Unparking && p.asleep:
		w.parker.pod, w.parker.stage = p, stage
		p.setAsleep(false)
		s.set(&w.parker.alarm, s.now+s.UnparkTime)
		if s.now >= s.From && s.now <= s.end {
			w.service.tally.Unparks++
		}
	}
}

func (w *workload) finishCall() {
	if p := w.parker.pod; w.parker.stage == pool.Parking && p.state != gone {
		p.setAsleep(true)
	}
	w.parker.pod, w.service.poolStale = nil, true
	w.service.touch()
}

func (p *pod) setAsleep(asleep bool) {
	s := p.workload.service.simulation
	p.charge()
	s.usedGPUs -= p.gpus()
	p.asleep, p.cache = asleep, nil
	s.usedGPUs += p.gpus()
	s.schedule()
}
