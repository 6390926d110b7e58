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

	"github.com/rouse-scaler/rouse/internal/app/certs"
	"github.com/rouse-scaler/rouse/internal/config"
	"github.com/rouse-scaler/rouse/internal/report"
	"github.com/rouse-scaler/rouse/internal/scaler"
	reportv1 "github.com/rouse-scaler/rouse/proto/rouse/report/v1"
)

// grpcGrace bounds the wait for calls at shutdown. Ours end well within it; a
// health watch never would.
const grpcGrace = 3 * time.Second

func (p *process) newReporter() error {
	creds := insecure.NewCredentials
	if files := (certs.Files{Cert: p.GRPCTLSCertFile, Key: p.GRPCTLSKeyFile, CA: p.ReportCAFile}); files != (certs.Files{}) {
		store, err := p.certs(files)
		if err != nil {
			return err
		}
		creds = func() credentials.TransportCredentials { return credentials.NewTLS(store.Client()) }
	}
	p.reporter = report.NewReporter(report.Config{
		ID: p.id, Targets: p.ReportTo, Activator: p.activator,
		Resolve: p.Network.Resolve, Dial: p.Network.Dial, Credentials: creds, Log: p.Log,
	})
	return nil
}

func (p *process) certs(files certs.Files) (*certs.Store, error) {
	store := &certs.Store{Files: files}
	return store, p.follow(store.Load, files.Paths()...)
}

// startGRPC serves KEDA and the activators. It closes stopping when their streams should end.
func (p *process) startGRPC(service *scaler.Service, stopping chan struct{}) error {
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
	if p.Program == config.Serve && p.GRPCClientCAFile == "" {
		p.warnIfOpen(listener, "the gRPC port is open to other machines, whose reports can start models; give --grpc-client-ca-file")
	}
	server := grpc.NewServer(grpc.Creds(creds), grpc.MaxRecvMsgSize(report.MaxMessageSize),
		// KEDA sends no pings, and a load balancer may drop a silent connection.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 30 * time.Second, Timeout: 20 * time.Second}))
	pb.RegisterExternalScalerServer(server, service)
	reportv1.RegisterReportServiceServer(server, &report.Server{Aggregator: p.aggregator, Log: p.Log, Stopping: stopping})
	checks := health.NewServer()
	checks.SetServingStatus(pb.ExternalScaler_ServiceDesc.ServiceName, healthpb.HealthCheckResponse_SERVING)
	healthpb.RegisterHealthServer(server, checks)
	reflection.Register(server)
	p.serve(func() error { return server.Serve(listener) }, func() {
		checks.Shutdown()
		close(stopping)
		defer time.AfterFunc(grpcGrace, server.Stop).Stop()
		server.GracefulStop()
	})
	return nil
}
