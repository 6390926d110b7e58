// Package fakemodel simulates a model server: it takes time to load, speaks
// OpenAI's chat API, and works on a limited number of requests at once.
package fakemodel

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	defaultTokens = 16

	// idleTimeout is uvicorn's, and so vLLM's. It is far shorter than that of
	// most clients, which must cope with a pooled connection being closed.
	idleTimeout = 5 * time.Second
)

// Config describes a server. The zero value loads at once and answers for any
// model without delay.
type Config struct {
	// Model is the name that is served. If it is empty, every name is.
	Model string
	// LoadTime is the time from Start until the server can answer.
	LoadTime time.Duration
	// ListenEarly answers 503 during the load, as llama.cpp does. Otherwise
	// connections are refused, as vLLM refuses them.
	ListenEarly bool
	// MaxConcurrency is how many answers are generated at once. Further
	// requests wait their turn. Zero means no limit.
	MaxConcurrency int
	// Tokens is the length of an answer whose request names none. Zero means 16.
	Tokens int
	// TokenInterval is the time that each token takes, the first included.
	TokenInterval time.Duration
}

// Stats counts the chat requests that a server accepted. Started is always
// the sum of Completed, Cancelled and Open.
type Stats struct {
	Started   int
	Completed int
	Cancelled int // the client left, or the server was killed
	Open      int // running or waiting
	PeakOpen  int
}

// A Server is one running replica. Its methods are safe for concurrent use.
type Server struct {
	cfg    Config
	addr   string
	http   *http.Server
	loaded chan struct{}
	slots  chan struct{} // one element per running request; nil if unlimited

	abortLoad context.CancelFunc
	work      sync.WaitGroup // the loader, the accept loop and every connection
	serveErr  error          // valid once work is done

	mu      sync.Mutex
	stats   Stats
	running int
}

// Start begins to load a server on addr, whose port may be 0. The caller must
// end it with Stop or Kill.
func Start(addr string, cfg Config) (*Server, error) {
	if cfg.LoadTime < 0 || cfg.MaxConcurrency < 0 || cfg.Tokens < 0 || cfg.TokenInterval < 0 {
		return nil, fmt.Errorf("fake model: negative setting in %+v", cfg)
	}
	ln, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("fake model: %w", err)
	}

	loading, abortLoad := context.WithCancel(context.Background())
	s := &Server{cfg: cfg, addr: ln.Addr().String(), loaded: make(chan struct{}), abortLoad: abortLoad}
	s.http = &http.Server{Handler: s.handler(), IdleTimeout: idleTimeout, ConnState: s.trackConn}
	if cfg.MaxConcurrency > 0 {
		s.slots = make(chan struct{}, cfg.MaxConcurrency)
	}

	switch {
	case cfg.LoadTime == 0:
		close(s.loaded)
		s.work.Go(func() { s.serve(ln) })
	case cfg.ListenEarly:
		s.work.Go(func() { s.serve(ln) })
		s.work.Go(func() {
			if sleep(loading, cfg.LoadTime) == nil {
				close(s.loaded)
			}
		})
	default:
		// The listener has proved the address free and chosen the port.
		_ = ln.Close()
		release := holdPort(ln.Addr().(*net.TCPAddr))
		s.work.Go(func() {
			defer release()
			s.loadThenServe(loading)
		})
	}
	return s, nil
}

func (s *Server) loadThenServe(ctx context.Context) {
	if sleep(ctx, s.cfg.LoadTime) != nil {
		return
	}
	ln, err := net.Listen("tcp", s.addr)
	if err != nil {
		s.serveErr = fmt.Errorf("fake model: %w", err)
		return
	}
	close(s.loaded)
	s.serve(ln)
}

func (s *Server) serve(ln net.Listener) {
	if err := s.http.Serve(ln); !errors.Is(err, http.ErrServerClosed) {
		s.serveErr = fmt.Errorf("fake model: %w", err)
	}
}

// trackConn lets Kill wait for handlers, which http.Server.Close does not.
func (s *Server) trackConn(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		s.work.Add(1)
	case http.StateClosed:
		s.work.Done()
	default:
	}
}

// Addr returns the server's host and port. It is known before the load ends.
func (s *Server) Addr() string { return s.addr }

// Loaded is closed once the server can answer. It stays open for good if the
// server ends before then.
func (s *Server) Loaded() <-chan struct{} { return s.loaded }

// Stop refuses new connections and lets open requests finish. If ctx ends
// first, it cuts them off and returns the context's error.
func (s *Server) Stop(ctx context.Context) error {
	s.abortLoad()
	err := s.http.Shutdown(ctx)
	s.Kill()
	return errors.Join(err, s.serveErr)
}

// Kill closes every connection, as a crash would. Stats is final once it returns.
func (s *Server) Kill() {
	s.abortLoad()
	_ = s.http.Close()
	s.work.Wait()
}

// Stats returns the counts so far.
func (s *Server) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stats
}

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /health", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /metrics", s.metrics)
	mux.HandleFunc("POST /v1/chat/completions", s.chat)
	// This stands for any page of a plain HTTP service.
	mux.HandleFunc("/echo/", func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.RequestURI) })

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Fake-Addr", s.addr)
		select {
		case <-s.loaded:
			mux.ServeHTTP(w, r)
		default:
			writeError(w, http.StatusServiceUnavailable, "model_loading", "The model is still loading.")
		}
	})
}

func (s *Server) metrics(w http.ResponseWriter, _ *http.Request) {
	s.mu.Lock()
	running, waiting := s.running, s.stats.Open-s.running
	s.mu.Unlock()

	const gauge = "# TYPE %[1]s gauge\n%[1]s{model_name=%[2]q} %[3]d\n"
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	_, _ = fmt.Fprintf(w, gauge, "vllm:num_requests_running", s.cfg.Model, running)
	_, _ = fmt.Fprintf(w, gauge, "vllm:num_requests_waiting", s.cfg.Model, waiting)
}

// schedule calls generate once a slot is free, and keeps the counts.
func (s *Server) schedule(ctx context.Context, generate func() error) (err error) {
	s.count(func() {
		s.stats.Started++
		s.stats.Open++
		s.stats.PeakOpen = max(s.stats.PeakOpen, s.stats.Open)
	})
	defer s.count(func() {
		s.stats.Open--
		if err == nil {
			s.stats.Completed++
		} else {
			s.stats.Cancelled++
		}
	})

	if s.slots != nil {
		select {
		case s.slots <- struct{}{}:
			defer func() { <-s.slots }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	s.count(func() { s.running++ })
	defer s.count(func() { s.running-- })
	return generate()
}

func (s *Server) count(update func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	update()
}

func sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return ctx.Err()
	}
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
