package app

import (
	"context"
	"time"

	"github.com/rouse-scaler/rouse/internal/admin"
	"github.com/rouse-scaler/rouse/internal/autoscale"
	"github.com/rouse-scaler/rouse/internal/autoscale/scrape"
	"github.com/rouse-scaler/rouse/internal/config"
	"github.com/rouse-scaler/rouse/internal/kube/events"
	"github.com/rouse-scaler/rouse/internal/kube/lease"
	"github.com/rouse-scaler/rouse/internal/kube/write"
	"github.com/rouse-scaler/rouse/internal/local"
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
	supervisor *local.Supervisor // Nil but for "rouse serve".
	events     *events.Recorder  // Nil without --events.
}

func (p *process) newScaling() {
	p.changes = model.NewChanges()
	p.aggregator = report.NewAggregator(report.AggregatorConfig{
		Local:         p.activator,
		LocalID:       p.id,
		ExpectReports: p.Program == config.Scaler || len(p.ReportTo) > 0,
		OnChange:      p.changes.Add,
	})
	p.scraper = scrape.New(p.catalog, p.pods)
	cfg := autoscale.Config{
		Catalog:   p.catalog,
		Demand:    p.aggregator,
		Lessons:   p.aggregator,
		Changes:   p.changes,
		PodMetric: p.scraper.Reading,
		Store:     p.newStore(),
		Log:       p.Log,
	}
	cfg.Driver, cfg.Servers = p.newDriver()
	p.autoscaler = autoscale.New(cfg)
	p.catalog.Subscribe(p.autoscaler)
	if p.Events {
		p.events = events.NewRecorder(events.Config{
			Client: p.cluster, Autoscaler: p.autoscaler, Settled: p.aggregator.Settled, Log: p.Log,
		})
	}
}

// newDriver returns the way in which this program runs replicas.
func (p *process) newDriver() (autoscale.Driver, autoscale.Servers) {
	switch {
	case p.Program == config.Serve:
		p.supervisor = p.newSupervisor()
		return p.supervisor, p.supervisor
	case p.cluster != nil:
		writer := write.Writer{Client: p.cluster}
		return write.Driver{Writer: writer, Up: p.DirectScale, Down: p.DirectScaleDown, Log: p.Log}, p.parking
	}
	return nil, p.parking
}

func (p *process) newStore() autoscale.Store {
	if p.cluster == nil || !p.NeedsLeader() {
		return autoscale.Alone{}
	}
	return lease.NewStore(lease.Config{
		Client:     p.cluster,
		Claims:     p.Claims,
		Namespaces: p.Namespaces,
		Catalog:    p.catalog,
		Identity:   p.id,
		Unhurried:  len(p.Models.Pools) == 0 && !p.DirectScaleDown,
		FoundByDNS: p.activator == nil,
		Log:        p.Log,
	})
}

// startScaling starts the autoscaler, and opens the gRPC port if there is one.
func (p *process) startScaling() error {
	stopping := make(chan struct{})
	service := scaler.New(scaler.Config{
		Catalog:      p.catalog,
		CheckTrigger: p.source.CheckTrigger,
		Settle:       p.aggregator.Settle,
		Decide:       p.autoscaler.Decide,
		Floor:        p.autoscaler.Floor,
		BeforePush:   p.autoscaler.AwaitRaise,
		Stopping:     stopping,
	})
	out := autoscale.Outputs{
		Listeners: []autoscale.Listener{service},
		OnSweep:   p.admin.Record,
		OnNotices: p.aggregator.SetNotices,
	}
	pruneReports := func(now time.Time) int { return p.aggregator.Prune(p.catalog.Table(), now) }
	p.pruners = append(p.pruners, service.Prune, p.autoscaler.Prune, pruneReports)

	if p.supervisor != nil {
		p.background(p.supervisor.Run)
	}
	if p.events != nil {
		out.Listeners = append(out.Listeners, p.events)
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

// writers returns the parts whose failures the status shows.
func (s *scaling) writers() (all []admin.Writer) {
	add := func(err func() error, failure string) { all = append(all, admin.Writer{Err: err, Failure: failure}) }
	if s.autoscaler != nil {
		add(s.autoscaler.RaiseErr, "cannot scale directly; KEDA and the HPA do, more slowly")
		add(s.autoscaler.LowerErr, "cannot scale down directly; KEDA and the HPA do, and may remove a busy pod")
	}
	if s.events != nil {
		add(s.events.Err, "cannot record Events; models are served and scaled as usual")
	}
	return all
}
