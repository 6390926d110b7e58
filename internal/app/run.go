package app

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"go.uber.org/zap"
	"k8s.io/client-go/rest"

	"github.com/rouse-scaler/rouse/internal/activator"
	"github.com/rouse-scaler/rouse/internal/activator/probe"
	"github.com/rouse-scaler/rouse/internal/activator/serverinfo"
	"github.com/rouse-scaler/rouse/internal/admin"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/cleanup"
	"github.com/rouse-scaler/rouse/internal/config"
	"github.com/rouse-scaler/rouse/internal/kube"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/proxy"
	"github.com/rouse-scaler/rouse/internal/report"
	"github.com/rouse-scaler/rouse/internal/scaler"
)

// A process is one running program. The parts that it does not need are nil.
type process struct {
	Config
	lifecycle
	id       string
	registry *prometheus.Registry
	draining atomic.Bool

	cluster  *rest.Config // Nil with a model file.
	catalog  *catalog.Catalog
	source   source
	fleet    *activator.Activator
	reporter *report.Reporter
	edges    scaler.Edges
	decider  *scaler.Decider
	raiser   *kube.DirectScaler
	admin    http.Handler
	pruners  []cleanup.Pruner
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

// start starts the parts in the reverse of the order in which they must stop:
// traffic drains first, while KEDA can still see it and pods are still tracked.
func (p *process) start() (err error) {
	if p.ModelFile == "" {
		if p.cluster, err = p.findCluster(); err != nil {
			return err
		}
	}
	p.Models.PoolsElsewhere = p.GRPCListen == ""
	prober := probe.New(p.Network.Dial)
	observers := []catalog.Observer{&p.edges}
	if p.Program == config.Activator {
		servers := serverinfo.NewClient(p.Network.Dial)
		p.onStop(servers.Close)
		cfg := activator.Config{Servers: servers, MaxHeldBytes: int64(p.MaxBuffered / 2), OnEdge: p.edge}
		if !p.Mirror {
			cfg.Check = prober.Status
		}
		p.fleet = activator.New(cfg)
		p.onStop(func() { p.fleet.Close(proxy.ErrShutdown) })
		p.pruners = append(p.pruners, p.fleet.Prune)
		observers = append(observers, p.fleet)
	}
	p.catalog = catalog.New(p.Log, observers...)
	if err := p.newReporter(); err != nil {
		return err
	}
	p.newDecider()
	if err := errors.Join(p.newArbiter(), p.newRaiser()); err != nil {
		return err
	}

	if err := p.startSource(prober); err != nil {
		return err
	}
	if err := p.startAdmin(); err != nil {
		return err
	}
	if p.decider != nil {
		if err := p.startGRPC(); err != nil {
			return err
		}
	}
	if p.reporter != nil {
		p.background(p.reporter.Run)
	}
	p.background(func(ctx context.Context) { cleanup.Run(ctx, p.CleanupInterval, p.Log, p.pruners...) })
	if p.fleet != nil {
		return p.startTraffic()
	}
	return nil
}

// edge carries a wake to whoever tells KEDA, with no timer on the way.
func (p *process) edge(key model.Key) {
	p.edges.Notify(key)
	if p.reporter != nil {
		p.reporter.Edge(key)
	}
}

func (p *process) ready() error {
	switch {
	case p.draining.Load():
		return errors.New("shutting down")
	case !p.catalog.Table().Loaded():
		return errors.Join(errors.New("the models are not loaded yet"), p.source.Err())
	case p.Program == config.Scaler && !p.decider.Settled():
		return errors.New("waiting for the activators' reports")
	}
	return nil
}

func (p *process) startAdmin() error {
	listener, err := p.listen("admin-listen", p.AdminListen)
	if err != nil {
		return err
	}
	handler, record := admin.New(admin.Config{
		Catalog: p.catalog, CatalogErr: p.source.Err, Fleet: p.fleet, Reporter: p.reporter, Decider: p.decider,
		Raiser: p.raiser, Mirror: p.Mirror, Version: config.Version(), Ready: p.ready, Registry: p.registry,
	})
	p.admin = handler
	p.background(record)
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
