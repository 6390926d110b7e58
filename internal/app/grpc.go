package app

import (
	"time"

	pb "github.com/kedacore/keda/v2/pkg/scalers/externalscaler"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"
	"k8s.io/client-go/dynamic"

	"github.com/rouse-scaler/rouse/internal/app/certs"
	"github.com/rouse-scaler/rouse/internal/autoscale/scrape"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/config"
	"github.com/rouse-scaler/rouse/internal/kube"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/report"
	"github.com/rouse-scaler/rouse/internal/scaler"
	reportv1 "github.com/rouse-scaler/rouse/proto/rouse/report/v1"
)

// grpcGrace bounds the wait for calls at shutdown. Ours end well within it; a
// health watch never would.
const grpcGrace = 3 * time.Second

func (p *process) newDecider() {
	if p.GRPCListen == "" {
		return
	}
	p.decider = &scaler.Decider{
		Catalog: p.catalog, Local: p.fleet, Ledger: report.NewLedger(p.id, p.edges.Notify),
		Scraper: scrape.New(p.catalog, p.Network.Dial), Edges: &p.edges,
	}
	p.decider.Source = p.decider
	if p.Program == config.Scaler || p.reporter != nil {
		p.decider.Warmup = &report.Warmup{}
	}
}

func (p *process) newRaiser() error {
	if !p.DirectScale || p.decider == nil {
		return nil
	}
	client, err := dynamic.NewForConfig(p.cluster)
	if err != nil {
		return err
	}
	p.raiser = &kube.DirectScaler{
		Client: client, Catalog: p.catalog, Log: p.Log, Woken: make(chan model.Key, 1024),
		Desired: func(o *catalog.Workload) int {
			now := time.Now()
			return p.decider.Decide(o, p.decider.Demand(o, now), now).Replicas
		},
	}
	p.edges.Also = append(p.edges.Also, func(key model.Key) {
		select {
		case p.raiser.Woken <- key:
		default: // Its next round will do.
		}
	})
	return nil
}

func (p *process) newReporter() error {
	if len(p.ReportTo) == 0 {
		return nil
	}
	creds := insecure.NewCredentials
	if files := (certs.Files{Cert: p.GRPCTLSCertFile, Key: p.GRPCTLSKeyFile, CA: p.ReportCAFile}); files != (certs.Files{}) {
		store, err := p.certs(files)
		if err != nil {
			return err
		}
		creds = func() credentials.TransportCredentials { return credentials.NewTLS(store.Client()) }
	}
	p.reporter = report.NewReporter(report.Config{
		ID: p.id, Targets: p.ReportTo, Fleet: p.fleet,
		Resolve: p.Network.Resolve, Dial: p.Network.Dial, Credentials: creds, Log: p.Log,
	})
	return nil
}

func (p *process) certs(files certs.Files) (*certs.Store, error) {
	store := &certs.Store{Files: files}
	return store, p.follow(store.Load, files.Paths()...)
}

func (p *process) startGRPC() error {
	creds := insecure.NewCredentials()
	if p.GRPCTLSCertFile != "" {
		store, err := p.certs(certs.Files{Cert: p.GRPCTLSCertFile, Key: p.GRPCTLSKeyFile, CA: p.GRPCClientCAFile})
		if err != nil {
			return err
		}
		creds = credentials.NewTLS(store.Server("h2"))
	}
	listener, err := p.listen("grpc-listen", p.GRPCListen)
	if err != nil {
		return err
	}
	if p.decider.Arbiter != nil {
		p.background(p.decider.Arbiter.Run)
	}
	p.background(p.decider.Run)
	p.background(p.decider.Scraper.Run)
	if p.decider.Warmup != nil {
		p.background(p.decider.Warmup.Run)
	}

	server := grpc.NewServer(grpc.Creds(creds), grpc.MaxRecvMsgSize(report.MaxMessageSize),
		// KEDA sends no pings, and a load balancer may drop a silent connection.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 30 * time.Second, Timeout: 20 * time.Second}))
	stopping := make(chan struct{})
	service := &scaler.Service{Catalog: p.catalog, CheckTrigger: p.source.CheckTrigger, Decider: p.decider, Stopping: stopping}
	if p.raiser != nil {
		service.BeforePush = p.raiser.Raise
		p.background(p.raiser.Run)
	}
	pb.RegisterExternalScalerServer(server, service)
	reportv1.RegisterReportServiceServer(server, &report.Server{Ledger: p.decider.Ledger, Log: p.Log, Stopping: stopping})
	checks := health.NewServer()
	checks.SetServingStatus(pb.ExternalScaler_ServiceDesc.ServiceName, healthpb.HealthCheckResponse_SERVING)
	healthpb.RegisterHealthServer(server, checks)
	reflection.Register(server)
	p.pruners = append(p.pruners, service.Prune, func(now time.Time) int { return p.decider.Ledger.Prune(p.catalog.Table(), now) })

	p.serve(func() error { return server.Serve(listener) }, func() {
		checks.Shutdown()
		close(stopping)
		defer time.AfterFunc(grpcGrace, server.Stop).Stop()
		server.GracefulStop()
	})
	return nil
}
