package app

import (
	"context"
	"time"

	"github.com/rouse-scaler/rouse/internal/admin"
	"github.com/rouse-scaler/rouse/internal/autoscale"
	"github.com/rouse-scaler/rouse/internal/autoscale/pool"
	"github.com/rouse-scaler/rouse/internal/autoscale/scrape"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/config"
	"github.com/rouse-scaler/rouse/internal/kube/events"
	"github.com/rouse-scaler/rouse/internal/kube/lease"
	"github.com/rouse-scaler/rouse/internal/kube/write"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/report"
	"github.com/rouse-scaler/rouse/internal/scaler"
)

// scaling is the parts of a process that decides on replicas.
type scaling struct {
	changes    *model.Changes
	aggregator *report.Aggregator
	scraper    *scrape.Scraper
	autoscaler *autoscale.Autoscaler
	parker     *autoscale.Parker
	direct     *write.DirectScaler   // Nil without --direct-scale.
	events     *events.Recorder      // Nil without --events.
	downscaler *autoscale.Downscaler // Nil without --direct-scale-down.
}

func (p *process) newScaling() {
	p.changes = model.NewChanges()
	p.aggregator = report.NewAggregator(report.AggregatorConfig{
		Local: p.activator, LocalID: p.id, ExpectReports: p.Program == config.Scaler || len(p.ReportTo) > 0, OnChange: p.changes.Add,
	})
	p.scraper = scrape.New(p.catalog, p.pods)
	var store autoscale.Store = autoscale.Alone{}
	if p.cluster != nil && p.NeedsLeader() {
		store = lease.NewStore(lease.Config{
			Client: p.cluster, Claims: p.Claims, Namespaces: p.Namespaces, Catalog: p.catalog, Identity: p.id, Log: p.Log,
			Unhurried:  len(p.Models.Pools) == 0 && !p.DirectScaleDown,
			FoundByDNS: p.activator == nil,
		})
	}
	p.autoscaler = autoscale.New(autoscale.Config{
		Catalog: p.catalog, Demand: p.aggregator, Changes: p.changes, PodMetric: p.scraper.Reading, Store: store, Log: p.Log,
		Servers: func(w *catalog.Workload) pool.ServerState { return p.parker.State(w) },
	})
	p.parker = autoscale.NewParker(p.autoscaler, p.parking, p.aggregator.Loads)
	p.catalog.Subscribe(p.autoscaler)
	if p.Events {
		p.events = events.NewRecorder(events.Config{Client: p.cluster, Pools: p.autoscaler.Pools, ParkWarning: p.parker.Warning, Settled: p.aggregator.Settled, Log: p.Log})
	}
	if p.DirectScale {
		p.direct = write.NewDirectScaler(p.cluster, p.catalog, p.Log)
	}
	if p.DirectScaleDown {
		p.downscaler = autoscale.NewDownscaler(p.autoscaler, write.Writer{Client: p.cluster}, p.aggregator.Loads)
	}
}

// startScaling gives the autoscaler its actuators, and opens the gRPC port if there is one.
func (p *process) startScaling() error {
	stopping := make(chan struct{})
	keda := scaler.Config{
		Catalog: p.catalog, CheckTrigger: p.source.CheckTrigger, Settle: p.aggregator.Settle, Decide: p.autoscaler.Decide, Stopping: stopping,
	}
	out := autoscale.Outputs{Actuators: []autoscale.Actuator{p.parker}, OnSweep: p.admin.Record, OnNotices: p.aggregator.SetNotices}
	p.pruners = append(p.pruners, p.parker.Prune)
	p.onStop(p.parker.Wait)
	if p.direct != nil {
		keda.BeforePush, out.Actuators = p.direct.BeforePush, append(out.Actuators, p.direct)
		p.pruners = append(p.pruners, p.direct.Prune)
		p.onStop(p.direct.Wait)
	}
	if p.downscaler != nil {
		keda.Floor, out.Actuators = p.downscaler.Floor, append(out.Actuators, p.downscaler)
		p.pruners = append(p.pruners, p.downscaler.Prune)
		p.onStop(p.downscaler.Wait)
	}
	if p.Program == config.Serve {
		out.Actuators = append(out.Actuators, p.startSupervisor())
	}
	service := scaler.New(keda)
	out.Actuators = append(out.Actuators, service)
	p.pruners = append(p.pruners, service.Prune, p.autoscaler.Prune, func(now time.Time) int { return p.aggregator.Prune(p.catalog.Table(), now) })

	if p.events != nil {
		out.Actuators = append(out.Actuators, p.events)
		record := out.OnSweep
		out.OnSweep = func(s autoscale.Sweep) {
			record(s)
			p.events.Observe(s)
		}
		p.background(p.events.Run)
	}
	p.background(p.aggregator.Run)
	p.background(p.scraper.Run)
	p.background(func(ctx context.Context) { p.autoscaler.Run(ctx, out) })
	if p.GRPCListen == "" {
		return nil
	}
	return p.startGRPC(service, stopping)
}

func (s *scaling) actuatorErrors() (all []admin.Actuator) {
	if s.direct != nil {
		all = append(all, admin.Actuator{Err: s.direct.Err, Failure: "cannot scale directly; KEDA and the HPA do, more slowly"})
	}
	if s.downscaler != nil {
		all = append(all, admin.Actuator{Err: s.downscaler.Err, Failure: "cannot scale down directly; KEDA and the HPA do, and may remove a busy pod"})
	}
	if s.events != nil {
		all = append(all, admin.Actuator{Err: s.events.Err, Failure: "cannot record Events; models are served and scaled as usual"})
	}
	return all
}
