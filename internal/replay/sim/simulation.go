package sim

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/rouse-scaler/rouse/internal/autoscale"
	"github.com/rouse-scaler/rouse/internal/autoscale/policy"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// never is a time that does not come.
const never = time.Duration(math.MaxInt64)

// epoch is when every replay begins.
var epoch = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// A simulation moves from event to event, so a model that sleeps costs nothing.
type simulation struct {
	Config
	now    time.Duration
	end    time.Duration // Of the trace.
	events queue

	catalog   *catalog.Catalog
	sizer     autoscale.Sizer
	arbiter   *autoscale.Arbiter
	services  []*service
	workloads map[*catalog.Workload]*workload

	// What has changed, and is to be looked at before the clock moves on.
	stale     []*service
	poolStale bool
	poolAlarm alarm

	usedGPUs model.GPUs
	pending  []*pod // Oldest first.

	held, replicas, ready int
	timeline              timeline
}

func newSimulation(cfg Config, end time.Duration) (*simulation, error) {
	s := &simulation{Config: cfg, end: end, catalog: catalog.New(zap.NewNop()), workloads: map[*catalog.Workload]*workload{}}
	s.timeline = newTimeline(cfg.Points, end)
	content := catalog.Content{Pools: cfg.Content.Pools}
	for _, spec := range cfg.Content.Entries {
		content.Entries = append(content.Entries, catalog.Entry{Spec: spec.Spec})
	}
	s.catalog.Replace(content)
	table := s.catalog.Table()
	for o := range table.Workloads() {
		if err := o.Problem(); err != nil {
			return nil, fmt.Errorf("%s: %w", o.Ref, err)
		}
	}

	s.arbiter = autoscale.New(autoscale.Config{
		Catalog: s.catalog, Store: autoscale.Alone{}, Log: zap.NewNop(),
		Demand: s.sizer.Demand, Wish: s.sizer.Wish, Settled: func() bool { return true },
		OnChange: func(key model.Key) { s.workloads[table.Model(key)].service.touch() },
	})
	s.arbiter.Adopt(autoscale.Record{})
	s.sizer.Source, s.sizer.Pools = s, s.arbiter
	s.poolAlarm.ring = func() { s.poolStale = true }
	for o := range table.Models() {
		s.services = append(s.services, newService(s, o))
	}
	for _, svc := range s.services {
		for _, w := range svc.variants {
			root := s.workloads[w.Root()].service
			root.scaled = append(root.scaled, w)
		}
		svc.touch()
	}
	s.poolStale = true
	s.settle()
	return s, nil
}

func (s *simulation) clock() time.Time { return epoch.Add(s.now) }

// ModelDemand implements autoscale.Source.
func (s *simulation) ModelDemand(o *catalog.Workload, now time.Time) model.Demand {
	return s.workloads[o].service.demand(now)
}

// Observe implements autoscale.Source. A trace says nothing of pod metrics.
func (*simulation) Observe(*catalog.Workload, time.Time) policy.Observed { return policy.Observed{} }

func (s *simulation) runUntil(t time.Duration) {
	for len(s.events) > 0 && s.events[0].at <= t {
		e := s.events.pop()
		s.advance(e.at)
		switch {
		case e.pod != nil:
			e.pod.workload.service.finish(e.pod)
		case e.alarm.at == e.at:
			e.alarm.at = 0
			e.alarm.ring()
		}
		s.settle()
	}
	s.advance(t)
}

func (s *simulation) advance(t time.Duration) {
	s.timeline.span(s.now, t, s.held, s.replicas, s.ready)
	s.now = t
}

// settle plays the edges, which in the real thing take milliseconds.
func (s *simulation) settle() {
	for len(s.stale) > 0 || s.poolStale {
		if len(s.stale) > 0 {
			next := s.stale[0]
			s.stale = slices.Delete(s.stale, 0, 1)
			next.review()
			continue
		}
		s.poolStale = false
		if len(s.Content.Pools) > 0 && s.arbiter.Decide(context.Background(), s.clock()) {
			s.set(&s.poolAlarm, s.now+s.poolInterval())
		}
	}
}

// poolInterval returns how soon a pool in which models wait needs another look.
// Room that is already on its way announces itself.
func (s *simulation) poolInterval() time.Duration {
	for group := range s.catalog.Table().Groups() {
		if allocation := s.arbiter.Allocation(group); allocation.Denied || allocation.Draining || allocation.Promised != nil || allocation.RetryAt.After(s.clock()) {
			return time.Second
		}
	}
	return time.Minute
}

// schedule gives GPUs to the Pending pods that fit, oldest first.
func (s *simulation) schedule() {
	s.pending = slices.DeleteFunc(s.pending, func(p *pod) bool {
		gpus := p.workload.Settings.GPUs
		if p.state == pending && (s.GPUs == 0 || s.usedGPUs+gpus <= s.GPUs) {
			s.usedGPUs += gpus
			p.start()
		}
		return p.state != pending
	})
}

// An alarm rings once, at the earliest time that it has been set for.
type alarm struct {
	at   time.Duration // Zero if it is not set.
	ring func()
}

func (s *simulation) set(a *alarm, at time.Duration) {
	if at = max(at, s.now, 1); at != never && (a.at == 0 || at < a.at) {
		a.at = at
		s.events.push(event{at: at, alarm: a})
	}
}

// An event is an alarm, or the end of a request on a pod.
type event struct {
	at    time.Duration
	alarm *alarm
	pod   *pod
}

// A queue is a heap of events. Package heap would allocate for each.
type queue []event

func (q *queue) push(e event) {
	*q = append(*q, e)
	for h, i := *q, len(*q)-1; i > 0 && h[(i-1)/2].at > h[i].at; i = (i - 1) / 2 {
		h[i], h[(i-1)/2] = h[(i-1)/2], h[i]
	}
}

func (q *queue) pop() event {
	h := *q
	first := h[0]
	h[0] = h[len(h)-1]
	h = h[:len(h)-1]
	for i, child := 0, 1; child < len(h); i, child = child, 2*child+1 {
		if child+1 < len(h) && h[child+1].at < h[child].at {
			child++
		}
		if h[i].at <= h[child].at {
			break
		}
		h[i], h[child] = h[child], h[i]
	}
	*q = h
	return first
}
