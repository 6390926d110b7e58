package app

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"go.uber.org/zap"

	"github.com/rouse-scaler/rouse/internal/app/certs"
	"github.com/rouse-scaler/rouse/internal/config"
	"github.com/rouse-scaler/rouse/internal/proxy"
	"github.com/rouse-scaler/rouse/internal/proxy/accesslog"
	"github.com/rouse-scaler/rouse/internal/proxy/apikey"
	"github.com/rouse-scaler/rouse/internal/proxy/body"
	"github.com/rouse-scaler/rouse/internal/proxy/memory"
	"github.com/rouse-scaler/rouse/internal/proxy/socket"
)

// The limits on clients. There is none on a response.
const (
	maxHeaderBytes = 64 << 10
	headerTimeout  = 10 * time.Second
	bodyStall      = 30 * time.Second
	leastBodyRate  = 500 // Bytes a second, which is less than the poorest live audio.
	// idleTimeout exceeds that of most load balancers, which should be the ones
	// to close: they cannot retry a POST that they sent just as Rouse closed.
	idleTimeout = 11 * time.Minute
)

func (p *process) httpServer(handler http.Handler) *http.Server {
	errorLog, _ := zap.NewStdLogAt(p.Log, zap.WarnLevel) // Only an unknown level fails.
	return &http.Server{
		Handler: handler, ErrorLog: errorLog,
		MaxHeaderBytes: maxHeaderBytes, ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout,
	}
}

func (p *process) startTraffic() error {
	if p.Tracer != nil {
		p.onStop(p.flushTraces)
	}
	var keys *apikey.Ring
	if p.APIKeysFile != "" {
		keys = &apikey.Ring{Path: p.APIKeysFile, OnLoad: p.activator.SetTenants}
		if err := p.follow(keys.Load, p.APIKeysFile); err != nil {
			return err
		}
	}
	if p.remotes != nil {
		if err := p.follow(p.remotes.Load, p.RemotesFile); err != nil {
			return err
		}
	}
	var secure *tls.Config
	if p.TLSCertFile != "" {
		store, err := p.certs(certs.Files{Cert: p.TLSCertFile, Key: p.TLSKeyFile})
		if err != nil {
			return err
		}
		secure = store.Server("h2", "http/1.1")
	}
	requestLog, err := p.startAccessLog()
	if err != nil {
		return err
	}
	listener, err := p.listen("listen", p.Listen)
	if err != nil {
		return err
	}
	if p.Program == config.Serve && keys == nil {
		p.warnIfOpen(listener, "the models are open to other machines with no key; give --api-keys-file")
	}
	loopback := isLoopback(listener)
	listener = socket.Listener{Listener: listener}
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}

	handler := p.newProxy(keys, requestLog, loopback)
	requests, cancelRequests := context.WithCancelCause(context.Background())
	server := p.httpServer(handler)
	server.BaseContext = func(net.Listener) context.Context { return requests }
	handler.Attach(server)

	drain := func(limit time.Duration) bool {
		ctx, cancel := context.WithTimeout(context.Background(), limit)
		defer cancel()
		_ = server.Shutdown(ctx) // Connections that never sent a request are no loss.
		return handler.Wait(ctx) == nil
	}
	p.serve(func() error { return server.Serve(listener) }, func() {
		// A long stream would otherwise make Ctrl-C look as if it had been ignored.
		notice := time.AfterFunc(time.Second, func() {
			p.Log.Info("waiting for open requests; a second interrupt cuts them", zap.Duration("limit", p.DrainTimeout))
		})
		drained := drain(p.DrainTimeout)
		if notice.Stop(); !drained {
			p.Log.Warn("requests are still open after --drain-timeout; ending them")
		}
		cancelRequests(proxy.ErrShutdown)
		drain(time.Second) // For the held ones to be told so.
		_ = server.Close()
		handler.Close()
	})
	return nil
}

func (p *process) newProxy(keys *apikey.Ring, requestLog *accesslog.Log, loopback bool) *proxy.Handler {
	cfg := proxy.Config{
		Catalog: p.catalog, Activator: p.activator, Dial: p.Network.Dial, Keys: keys, AllowedRoutes: p.AllowedRoutes, CORSOrigins: p.CORSOrigins,
		Budget: memory.NewBudget(int64(p.MaxBuffered)), MaxConnections: p.MaxConnections(),
		Bodies:   body.Limits{MaxBody: int64(p.MaxBody), Stall: bodyStall, LeastRate: leastBodyRate},
		Draining: p.draining.Load, Ready: p.ready, Registry: p.registry, AccessLog: requestLog, Tracer: p.Tracer, Log: p.Log,
	}
	cfg.RefusePages = p.Program == config.Serve
	cfg.Loopback = loopback
	cfg.Remotes = p.remotes
	if p.Mirror {
		return proxy.NewMirror(cfg, p.admin)
	}
	return proxy.New(cfg)
}

func (p *process) flushTraces() {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	if err := p.Tracer.Close(ctx); err != nil {
		p.Log.Warn("cannot send the last traces", zap.Error(err))
	}
}

func (p *process) startAccessLog() (*accesslog.Log, error) {
	if p.AccessLog == "" {
		return nil, nil
	}
	out := os.Stdout
	if p.AccessLog != "-" {
		var err error
		if out, err = os.OpenFile(p.AccessLog, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644); err != nil {
			return nil, fmt.Errorf("--access-log: %w", err)
		}
		p.onStop(func() { _ = out.Close() })
	}
	log := accesslog.New()
	p.background(func(ctx context.Context) { log.Run(ctx, out, p.Log) })
	return log, nil
}
