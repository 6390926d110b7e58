// Package fakemodel simulates a model server: it takes time to load, speaks
// the chat APIs of OpenAI and Gemini, and works on a limited number of requests
// at once. It has the quirks of a real [Engine].
package fakemodel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/rouse-scaler/rouse/internal/batching"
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
	Engine Engine
	// Model is the name that is served. If it is empty, every name is.
	Model string
	// LoadTime is the time from Start until the server can answer.
	LoadTime time.Duration
	// ContextLength is what the server reports. It is not enforced.
	ContextLength int
	// MaxConcurrency is how many answers are generated at once. Further
	// requests wait their turn. Zero means no limit.
	MaxConcurrency int
	// Tokens is the length of an answer whose request names none. Zero means 16.
	Tokens int
	// TokenInterval is the time that each token takes, the first included.
	TokenInterval time.Duration
	// Shape, if set, takes the place of that and of MaxConcurrency. The server then slows under load.
	Shape *batching.Shape

	// SleepMode gives a VLLM the routes to be parked.
	SleepMode *SleepMode
	// Card, if set, must have Share of its memory free for the server to start or wake.
	Card  *Card
	Share float64
	// Listen replaces net.Listen, for a network in memory.
	Listen func(addr string) (net.Listener, error)
}

// Stats counts the chat requests that a server accepted. Started is always
// the sum of Completed, Cancelled and Open.
type Stats struct {
	Started   int
	Completed int
	Cancelled int // the client left, or the server was killed
	Open      int // running or waiting
	PeakOpen  int
	// Managed counts the calls of management routes, such as /sleep.
	Managed int
	// Sleeps and Wakes count those that were carried out.
	Sleeps, Wakes int
}

// A Server is one running replica. Its methods are safe for concurrent use.
type Server struct {
	cfg    Config
	addr   string
	http   *http.Server
	loaded chan struct{}
	slots  chan struct{} // one element per running request; nil if unlimited
	batch  *batcher      // nil without a Shape
	turn   chan struct{} // has an element while the engine falls asleep or wakes

	// lifetime ends when the server is told to stop, and engine when its engine dies.
	lifetime, engine         context.Context
	abortLoad, abortRequests context.CancelFunc

	tasks    sync.WaitGroup // the loader, the accept loop and every connection
	serveErr error          // valid once tasks are done

	mu      sync.Mutex
	stats   Stats
	running int
	sleeper
}

// Start begins to load a server on addr, whose port may be 0. The caller must
// end it with Stop or Kill.
func Start(addr string, cfg Config) (*Server, error) {
	if cfg.LoadTime < 0 || cfg.MaxConcurrency < 0 || cfg.Tokens < 0 || cfg.TokenInterval < 0 {
		return nil, fmt.Errorf("fake model: negative setting in %+v", cfg)
	}
	s := &Server{cfg: cfg, addr: addr, loaded: make(chan struct{}), turn: make(chan struct{}, 1)}
	ln, err := s.listen()
	if err != nil {
		return nil, fmt.Errorf("fake model: %w", err)
	}
	if s.addr = ln.Addr().String(); !s.take(cfg.Share) {
		s.misused("it was started while others had its memory")
		return nil, errors.Join(errors.New("fake model: its card has too little free memory"), ln.Close())
	}

	s.lifetime, s.abortLoad = context.WithCancel(context.Background())
	s.engine, s.abortRequests = context.WithCancel(context.Background())
	s.http = &http.Server{
		Handler: s.handler(), IdleTimeout: idleTimeout, ConnState: s.trackConn, ConnContext: withConnection,
		BaseContext: func(net.Listener) context.Context { return s.engine },
	}
	if cfg.MaxConcurrency > 0 {
		s.slots = make(chan struct{}, cfg.MaxConcurrency)
	}
	if cfg.Shape != nil {
		s.batch = newBatcher(*cfg.Shape)
		s.tasks.Go(func() { s.batch.run(s.engine) })
	}

	switch {
	case cfg.LoadTime == 0:
		close(s.loaded)
		s.tasks.Go(func() { s.serve(ln) })
	case cfg.Engine != VLLM:
		s.tasks.Go(func() { s.serve(ln) })
		s.tasks.Go(func() {
			if sleep(s.lifetime, cfg.LoadTime) == nil {
				close(s.loaded)
			}
		})
	default:
		// The listener has proved the address free and chosen the port.
		_ = ln.Close()
		release := func() {}
		if cfg.Listen == nil {
			release = holdPort(ln.Addr().(*net.TCPAddr))
		}
		s.tasks.Go(func() {
			defer release()
			s.loadThenServe(s.lifetime)
		})
	}
	return s, nil
}

func (s *Server) listen() (net.Listener, error) {
	if s.cfg.Listen != nil {
		return s.cfg.Listen(s.addr)
	}
	return net.Listen("tcp", s.addr)
}

func (s *Server) loadThenServe(ctx context.Context) {
	if sleep(ctx, s.cfg.LoadTime) != nil {
		return
	}
	ln, err := s.listen()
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
		s.tasks.Add(1)
	case http.StateClosed:
		s.tasks.Done()
	default:
	}
}

// Addr returns the server's host and port. It is known before the load ends.
func (s *Server) Addr() string { return s.addr }

// Loaded is closed once the server can answer. It stays open for good if the
// server ends before then.
func (s *Server) Loaded() <-chan struct{} { return s.loaded }

// Stop refuses new connections and lets open requests finish. If ctx ends
// first, it cuts them off and returns the context's error. Some engines cut
// them off at once.
func (s *Server) Stop(ctx context.Context) error {
	if s.cfg.Engine.cutsStreamsAtStop() {
		s.Kill()
	}
	s.abortLoad()
	err := s.http.Shutdown(ctx)
	s.Kill()
	return errors.Join(err, s.serveErr)
}

// Kill closes every connection, as a crash would. Stats is final once it returns.
func (s *Server) Kill() {
	s.abortLoad()
	_ = s.http.Close()
	s.abortRequests()
	s.tasks.Wait()
	s.take(0)
}

// Stats returns the counts so far.
func (s *Server) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stats
}

func (s *Server) metrics(w http.ResponseWriter, _ *http.Request) {
	s.mu.Lock()
	running, waiting := s.running, s.stats.Open-s.running
	s.mu.Unlock()
	if s.batch != nil {
		queued := min(s.batch.waiting(), running)
		running -= queued
		waiting += queued
	}

	const gauge = "# TYPE %[1]s gauge\n%[1]s{model_name=%[2]q} %[3]d\n"
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	_, _ = fmt.Fprintf(w, gauge, "vllm:num_requests_running", s.cfg.Model, running)
	_, _ = fmt.Fprintf(w, gauge, "vllm:num_requests_waiting", s.cfg.Model, waiting)
}

// work calls accepted at once, and answer when a slot is free. If that fails it aborts
// the connection, since returning would make a partial response look complete.
func (s *Server) work(r *http.Request, accepted func(), answer func() error) {
	if s.schedule(r.Context(), accepted, answer) != nil {
		panic(http.ErrAbortHandler)
	}
}

func (s *Server) defaultTokens() int { return cmp.Or(s.cfg.Tokens, defaultTokens) }

// A size is a request's tokens.
type size struct{ prompt, answer int }

// generate calls made when each token is due.
func (s *Server) generate(ctx context.Context, tokens size, made func(i int) error) error {
	if s.batch != nil {
		return s.batch.generate(ctx, tokens.prompt, tokens.answer, made)
	}
	// Each token is due at a fixed offset, so late timers do not add up.
	due := time.Now()
	for i := range tokens.answer {
		due = due.Add(s.cfg.TokenInterval)
		if err := sleep(ctx, time.Until(due)); err != nil {
			return err
		}
		if err := made(i); err != nil {
			return err
		}
	}
	return nil
}

// stream writes each token when it is due, and flushes it.
func (s *Server) stream(ctx context.Context, w http.ResponseWriter, tokens size, write func(token string) error) error {
	return s.generate(ctx, tokens, func(i int) error {
		return cmp.Or(write(token(i)), http.NewResponseController(w).Flush())
	})
}

// compute returns when the last token is due.
func (s *Server) compute(ctx context.Context, tokens size) error {
	return s.generate(ctx, tokens, func(int) error { return nil })
}

// schedule calls generate once a slot is free, and keeps the counts.
func (s *Server) schedule(ctx context.Context, accepted func(), generate func() error) (err error) {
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

	accepted()
	if err := s.awaitWake(ctx); err != nil {
		return err
	}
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
