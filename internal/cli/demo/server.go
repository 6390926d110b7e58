package demo

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/app"
	"github.com/rouse-scaler/rouse/internal/cli/installed"
	"github.com/rouse-scaler/rouse/internal/config"
)

const anyPort = "127.0.0.1:0"

// A server is the real activator or the real scaler, run in this process.
type server struct {
	addr      string // For traffic to an activator, for gRPC to a scaler.
	adminAddr string
	stop      func()
}

// startServer calls fail if the program ends by itself. The ports are open on
// return, so a caller need not wait for the program to start.
func startServer(program config.Program, modelFile string, reportTo []string, fail func(error)) (*server, error) {
	main, err := net.Listen("tcp", anyPort)
	if err != nil {
		return nil, err
	}
	admin, err := net.Listen("tcp", anyPort)
	if err != nil {
		_ = main.Close()
		return nil, err
	}
	s := &server{addr: main.Addr().String(), adminAddr: admin.Addr().String()}
	listeners := map[string]net.Listener{s.addr: main, s.adminAddr: admin}

	cfg := app.Defaults(program)
	cfg.ModelFile, cfg.ReportTo, cfg.AdminListen = modelFile, reportTo, s.adminAddr
	if program == config.Activator {
		cfg.Listen, cfg.GRPCListen = s.addr, ""
	} else {
		cfg.GRPCListen = s.addr
	}
	cfg.ShutdownDelay, cfg.DrainTimeout = 0, 0
	cfg.Network.Listen = func(addr string) (net.Listener, error) { return listeners[addr], nil }

	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := app.Run(ctx, cfg); err != nil {
			fail(fmt.Errorf("%s: %w", program, err))
		}
		// A program that failed early has not taken them over.
		_, _ = main.Close(), admin.Close()
	}()
	s.stop = func() {
		cancel()
		<-done
	}
	return s, nil
}

func (s *server) status(ctx context.Context, client *http.Client) (*status.Status, error) {
	return installed.StatusAt(ctx, client, &url.URL{Scheme: "http", Host: s.adminAddr, Path: installed.StatusPath})
}
