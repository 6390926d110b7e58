package app

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"go.uber.org/zap"

	"github.com/rouse-scaler/rouse/internal/activator"
	"github.com/rouse-scaler/rouse/internal/activator/probe"
	"github.com/rouse-scaler/rouse/internal/activator/serverinfo"
	"github.com/rouse-scaler/rouse/internal/admin"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/catalog/file"
	"github.com/rouse-scaler/rouse/internal/cleanup"
	"github.com/rouse-scaler/rouse/internal/config"
	"github.com/rouse-scaler/rouse/internal/kube"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/park"
	"github.com/rouse-scaler/rouse/internal/podclient"
	"github.com/rouse-scaler/rouse/internal/proxy"
	"github.com/rouse-scaler/rouse/internal/proxy/remote"
	"github.com/rouse-scaler/rouse/internal/report"
)

// A process is one running program. The parts that it does not need are nil.
type process struct {
	Config
	lifecycle
	id       string
	registry *prometheus.Registry
	started  atomic.Bool // Every port is listening.
	draining atomic.Bool

	pruners []cleanup.Pruner

	pods    *podclient.Client
	prober  probe.Prober
	parking *park.Client

	cluster   *kube.Client // Nil with a model file.
	catalog   *catalog.Catalog
	source    source
	file      *file.Source // The source, if it is a model file.
	activator *activator.Activator
	reporter  *report.Reporter
	remotes   *remote.Set // Nil without --remotes-file.
	scaling
	admin *admin.Handler
}

// Run runs a program until ctx ends, and then shuts it down in good order.
func Run(ctx context.Context, cfg Config) error {
	if err := cfg.Validate(); err != nil {
		return err
	}
	p := &process{Config: cfg, lifecycle: newLifecycle(), id: report.NewID(), registry: prometheus.NewRegistry()}
	p.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	defer p.stop()
	if err := p.start(); err != nil {
		return err
	}
	p.started.Store(true)
	p.Log.Info("started", zap.String("program", string(p.Program)), zap.String("version", config.Version()))

	select {
	case err := <-p.failed:
		return err
	case <-ctx.Done():
	}
	// Those who route to this process take a moment to learn that it is unready.
	p.Log.Info("shutting down", zap.Duration("delay", p.ShutdownDelay))
	p.draining.Store(true)
	time.Sleep(p.ShutdownDelay)
	return nil
}

// build makes the parts that must follow the catalog from its first table.
func (p *process) build() (err error) {
	if p.ModelFile == "" {
		if p.cluster, err = p.connect(); err != nil {
			return err
		}
	}
	p.pods = podclient.New(p.Network.Dial)
	p.prober = probe.Prober{Pods: p.pods}
	p.parking = &park.Client{Pods: p.pods}
	decides := p.GRPCListen != "" || p.Program == config.Serve
	p.Models.PoolsElsewhere, p.Models.CountOnly = !decides, p.Mirror
	p.catalog = catalog.New(p.Log)
	if p.Program.TakesTraffic() {
		p.newActivator()
		if p.RemotesFile != "" {
			p.remotes = remote.NewSet(p.RemotesFile, p.Network.Dial)
		}
	}
	if decides {
		p.newScaling()
	}
	if len(p.ReportTo) > 0 {
		return p.newReporter()
	}
	return nil
}

// start starts the parts in the reverse of the order in which they must stop:
// traffic drains first, while KEDA can still see it and pods are still tracked.
func (p *process) start() error {
	if err := p.build(); err != nil {
		return err
	}
	if err := p.startSource(); err != nil {
		return err
	}
	if err := p.startAdmin(); err != nil {
		return err
	}
	if p.autoscaler == nil {
		p.background(p.admin.RunHistory)
	} else if err := p.startScaling(); err != nil {
		return err
	}
	if p.reporter != nil {
		p.background(p.reporter.Run)
	}
	p.background(func(ctx context.Context) { cleanup.Run(ctx, p.CleanupInterval, p.Log, p.pruners...) })
	if p.activator != nil {
		return p.startTraffic()
	}
	return nil
}

func (p *process) newActivator() {
	servers := serverinfo.NewClient(p.pods)
	p.onStop(servers.Close)
	p.activator = activator.New(activator.Config{
		Catalog: p.catalog, Probe: p.prober.Status, Asleep: p.parking.Asleep, Servers: servers,
		MaxHeldBytes: int64(p.MaxBuffered / 2), OnChange: p.changed, Log: p.Log,
		HasPeers: len(p.ReportTo) > 0,
	})
	p.onStop(func() { p.activator.Close(proxy.ErrShutdown) })
	p.pruners = append(p.pruners, p.activator.Prune)
}

// changed carries a wake to whoever tells KEDA, with no timer on the way.
func (p *process) changed(key model.Key) {
	if p.changes != nil {
		p.changes.Add(key)
	}
	if p.reporter != nil {
		p.reporter.Changed(key)
	}
}

func (p *process) ready() error {
	switch {
	case p.draining.Load():
		return errors.New("shutting down")
	case !p.started.Load():
		return errors.New("starting")
	case !p.catalog.Table().Loaded():
		return errors.Join(errors.New("the models are not loaded yet"), p.source.Err())
	case p.activator != nil && p.activator.Starting():
		return errors.New("checking the pods")
	case p.Program == config.Scaler && !p.aggregator.Settled():
		return errors.New("waiting for the activators' reports")
	}
	return nil
}

func (p *process) startAdmin() error {
	listener, err := p.listen("admin-listen", p.AdminListen)
	if err != nil {
		return err
	}
	cfg := admin.Config{
		Catalog:    p.catalog,
		Activator:  p.activator,
		Reporter:   p.reporter,
		Aggregator: p.aggregator,
		Autoscaler: p.autoscaler,
		Scraper:    p.scraper,
		CatalogErr: p.source.Err,
		Writers:    p.writers(),
		Ready:      p.ready,
		Version:    config.Version(),
		Registry:   p.registry,
	}
	if p.activator != nil {
		cfg.HasRemote = func(name, namespace string) bool { return p.remotes.Find(name, namespace) != nil }
	}
	if p.Program == config.Serve {
		cfg.SetOrders, cfg.Loopback = p.setOrders, isLoopback(listener)
		cfg.Log = p.supervisor.Log
		p.warnIfOpen(listener, "the admin port is open to other machines and has no keys; they can read the status, with the output of failed commands")
	}
	p.admin = admin.New(cfg)
	server := p.httpServer(p.admin)
	p.serve(func() error { return server.Serve(listener) }, func() { _ = server.Close() })
	return nil
}

func (p *process) listen(flag, addr string) (net.Listener, error) {
	listener, err := p.Network.Listen(addr)
	if err != nil {
		return nil, fmt.Errorf("--%s: %w", flag, err)
	}
	p.Log.Info("listening", zap.String("flag", flag), zap.Stringer("address", listener.Addr()))
	return listener, nil
}
