package cluster

import (
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
)

// A Service stands in for a ClusterIP Service. Like kube-proxy, it picks a
// backend for each connection and leaves established connections alone when
// the backends change. Its methods are safe for concurrent use.
type Service struct {
	listener *net.TCPListener
	ready    func(backend string) bool
	cancel   context.CancelFunc
	work     sync.WaitGroup

	mu       sync.Mutex
	backends []string // replaced, never modified
	next     int
	chosen   map[string]string // by the client's address, and so bounded by the number of ports
}

// NewService listens on a loopback port, with no backends yet. If ready is not
// nil, it is asked before a backend is given a connection, from any goroutine.
// The caller must Close the service.
func NewService(ready func(backend string) bool) (*Service, error) {
	// The kernel may give a port out again. KEDA keeps its connections by address, so
	// it would then meet a new Service with the back-off that an old one had earned.
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(FreeAddr()))
	if err != nil {
		return nil, fmt.Errorf("start service: %w", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := &Service{listener: listener, ready: ready, cancel: cancel, chosen: make(map[string]string)}
	s.work.Go(func() {
		for {
			client, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			s.work.Go(func() { s.forward(ctx, client) })
		}
	})
	return s, nil
}

// Addr returns the host and port that clients dial.
func (s *Service) Addr() string { return s.listener.Addr().String() }

// SetBackends replaces the addresses that new connections go to in turn. Those
// that refuse or are not ready are skipped. With none left, the client is reset.
func (s *Service) SetBackends(addrs ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.backends = slices.Clone(addrs)
}

// BackendOf returns the backend that was given the last connection from a
// client's address, or "" if none took it.
func (s *Service) BackendOf(client string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.chosen[client]
}

// Close stops listening and breaks every connection.
func (s *Service) Close() {
	_ = s.listener.Close()
	s.cancel()
	s.work.Wait()
}

func (s *Service) forward(ctx context.Context, client *net.TCPConn) {
	backend, addr := s.dial(ctx)
	s.mu.Lock()
	s.chosen[client.RemoteAddr().String()] = addr
	s.mu.Unlock()
	if backend == nil {
		reset(client)
		return
	}
	abort := func() {
		reset(client)
		reset(backend)
	}
	defer context.AfterFunc(ctx, abort)()

	// An orderly close ends one direction; anything else ends both.
	relay := func(to, from *net.TCPConn) {
		if _, err := io.Copy(to, from); err != nil || to.CloseWrite() != nil {
			abort()
		}
	}
	var upstream sync.WaitGroup
	upstream.Go(func() { relay(backend, client) })
	relay(client, backend)
	upstream.Wait()
	_, _ = client.Close(), backend.Close()
}

// dial returns nil if no backend takes the connection.
func (s *Service) dial(ctx context.Context) (backend *net.TCPConn, addr string) {
	s.mu.Lock()
	backends, first := s.backends, s.next
	s.next++
	s.mu.Unlock()

	var dialer net.Dialer
	for i := range backends {
		addr := backends[(first+i)%len(backends)]
		if s.ready != nil && !s.ready(addr) {
			continue
		}
		if conn, err := dialer.DialContext(ctx, "tcp", addr); err == nil {
			return conn.(*net.TCPConn), addr
		}
	}
	return nil, ""
}

func reset(conn *net.TCPConn) {
	_ = conn.SetLinger(0)
	_ = conn.Close()
}
