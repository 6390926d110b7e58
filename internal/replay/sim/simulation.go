package sim

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/rouse-scaler/rouse/internal/autoscale"
	"github.com/rouse-scaler/rouse/internal/autoscale/decision"
	"github.com/rouse-scaler/rouse/internal/autoscale/lifecycle"
	"github.com/rouse-scaler/rouse/internal/autoscale/policy"
	"github.com/rouse-scaler/rouse/internal/capacity"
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
	Trial
	now    time.Duration
	end    time.Duration // Of the trace.
	events eventHeap

	balancer    *rand.Rand // Picks each request's activator.
	chance      *rand.Rand // Varies the engines' speed.
	blockTokens int

	catalog    *catalog.Catalog
	autoscaler *autoscale.Autoscaler
	changes    *model.Changes
	services   map[*catalog.Model]*service
	workloads  map[*catalog.Workload]*workload
	pods       map[string]*pod // By address.
	estimates  map[model.Ref]capacity.Estimate

	// What has changed, and is to be looked at before the clock moves on.
	stale     []*service
	poolStale bool
	poolAlarm alarm

	usedGPUs model.GPUs
	pending  []*pod // Oldest first.

	held, replicas, ready int
	running               int // The requests on engines.
	timeline              timeline
}

func newSimulation(cfg Config, trial Trial, start time.Time, end time.Duration) (*simulation, error) {
	s := &simulation{
		Config: cfg, Trial: trial, end: end, catalog: catalog.New(zap.NewNop()), changes: model.NewChanges(),
		balancer: rand.New(rand.NewPCG(1, 1)), //nolint:gosec // A replay must give the same result each time.
		services: map[*catalog.Model]*service{}, workloads: map[*catalog.Workload]*workload{},
		pods: map[string]*pod{},
	}
	s.chance = rand.New(rand.NewPCG(trial.Seed, 2)) //nolint:gosec // Likewise.
	s.estimates = map[model.Ref]capacity.Estimate{}
	s.timeline = newTimeline(cfg.Points, end)
	content := catalog.Content{Pools: cfg.Content.Pools}
	for _, spec := range cfg.Content.Entries {
		spec.Orders.Schedules = onClock(spec.Orders.Schedules, start)
		content.Entries = append(content.Entries, catalog.Entry{Spec: spec.Spec, Status: s.statusOf(nil)})
	}
	s.catalog.Replace(content)
	table := s.catalog.Table()
	for o := range table.Workloads() {
		if err := o.Problem(); err != nil {
			return nil, fmt.Errorf("%s: %w", o.Ref, err)
		}
	}

	s.autoscaler = autoscale.New(s.autoscalerConfig())
	s.autoscaler.Pools.Adopt(decision.Record{}, epoch)
	s.poolAlarm.ring = func() { s.poolStale = true }
	for m := range table.Models() {
		s.services[m] = newService(s, m)
		s.services[m].touch()
	}
	s.poolStale = true
	s.settle()
	return s, nil
}

func (s *simulation) autoscalerConfig() autoscale.Config {
	cfg := autoscale.Config{
		Catalog: s.catalog,
		Demand:  s,
		Changes: s.changes,
		Store:   autoscale.Alone{},
		Log:     zap.NewNop(),
		Driver:  driver{s},
		Servers: driver{s},
		// A trace has none.
		PodMetric: func(*catalog.Workload) (policy.Reading, error) { return policy.Reading{}, nil },
	}
	if s.Engine != nil { // Other pods never slow, so there is nothing to learn.
		cfg.Lessons = lessons{s}
	}
	return cfg
}

func (s *simulation) statusOf(pods []*pod) catalog.Status {
	status := catalog.Status{Static: true}
	status.Startup.Usual = s.LoadTime
	for _, p := range pods {
		switch p.state {
		case stopping, gone:
			status.Counts.Terminating++
			continue
		case pending:
			status.Counts.Unschedulable++
		case ready:
			status.Counts.Ready++
			status.Pods = append(status.Pods, catalog.Pod{Name: p.addr, Addr: p.addr, State: catalog.Ready})
		case loading:
		}
		status.Owned = append(status.Owned, catalog.OwnedPod{Name: p.addr, Ready: p.state == ready, Marked: p.marked})
	}
	status.Replicas = len(status.Owned)
	status.Counts.Running = len(status.Owned)
	return status
}

// counts reports whether what happens now is part of the result.
func (s *simulation) counts() bool { return s.now >= s.From && s.now <= s.end }

func (s *simulation) clock() time.Time { return epoch.Add(s.now) }

// Demand, Loads, Known and Settled make the simulation an autoscale.DemandSource.
func (s *simulation) Demand(m *catalog.Model, now time.Time) model.Demand {
	return s.services[m].demand(now)
}

func (s *simulation) Loads(m *catalog.Model, _ time.Time) lifecycle.Loads {
	return s.services[m].activators.loads()
}

func (*simulation) Known() bool   { return true }
func (*simulation) Settled() bool { return true }

func (s *simulation) runUntil(t time.Duration) {
	for len(s.events) > 0 && s.events[0].at <= t {
		e := s.events.pop()
		s.advance(e.at)
		switch {
		case e.request != nil:
			e.request.pod.workload.service.finish(e.request)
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

// settle plays the reactions to a change, which in the real thing take milliseconds.
func (s *simulation) settle() {
	for {
		s.takeChanges()
		switch {
		case len(s.stale) > 0:
			next := s.stale[0]
			s.stale = slices.Delete(s.stale, 0, 1)
			next.review()
		case s.poolStale:
			s.poolStale = false
			if len(s.Content.Pools) > 0 && s.autoscaler.Allocate(context.Background(), s.clock()) {
				s.set(&s.poolAlarm, s.now+s.poolInterval())
			}
		default:
			return
		}
	}
}

func (s *simulation) takeChanges() {
	select {
	case <-s.changes.Ready():
	default:
		return
	}
	for _, key := range s.changes.Take() {
		s.services[s.catalog.Table().Model(key)].changed()
	}
}

// poolInterval returns how soon a pool in which models wait needs another look.
// Room that is already on its way announces itself.
func (s *simulation) poolInterval() time.Duration {
	for group := range s.catalog.Table().Groups() {
		e := s.autoscaler.Pools.Entry(group)
		if e.Denied || e.Phase == lifecycle.Draining || e.Promised != nil || e.BacksOff(s.clock()) {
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
