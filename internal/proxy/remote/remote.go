// Package remote has the APIs outside the cluster that may answer while a model wakes. Only the
// operator's file gives a URL, and only the headers that are listed here cross in either direction.
package remote

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	connectTime = 3 * time.Second
	// idleTime is below that of most servers. A request that met a closing connection could not be sent again.
	idleTime = 4 * time.Second
	// quietTime is when a silent connection is tested, and mostAnswerTime when the official SDKs give up.
	quietTime, mostAnswerTime = 30 * time.Second, 10 * time.Minute
)

// A Set is the remotes of a file. A nil one has none.
type Set struct {
	path      string
	transport *http.Transport
	byName    atomic.Pointer[map[string]*Remote]
}

// NewSet returns a set that is empty until Load, and must be closed after use.
func NewSet(path string, dial func(ctx context.Context, network, addr string) (net.Conn, error)) *Set {
	const mostIdle = 64
	s := &Set{path: path}
	s.byName.Store(new(map[string]*Remote))
	s.transport = &http.Transport{
		Proxy: http.ProxyFromEnvironment,
		DialContext: func(ctx context.Context, network, addr string) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, connectTime)
			defer cancel()
			return dial(ctx, network, addr)
		},
		TLSHandshakeTimeout:   connectTime,
		IdleConnTimeout:       idleTime,
		MaxIdleConnsPerHost:   mostIdle,
		ResponseHeaderTimeout: mostAnswerTime,
		HTTP2:                 &http.HTTP2Config{SendPingTimeout: quietTime},
		ForceAttemptHTTP2:     true,
		DisableCompression:    true,
	}
	return s
}

// Load reads the file. On an error the remotes stay as they were.
func (s *Set) Load() error {
	data, err := os.ReadFile(s.path)
	if err != nil {
		return fmt.Errorf("remotes: %w", err)
	}
	specs, err := Parse(data)
	if err != nil {
		return fmt.Errorf("%s: %w", s.path, err)
	}
	byName := map[string]*Remote{}
	for _, spec := range specs {
		r := &Remote{Spec: spec, transport: s.transport, use: new(use)}
		if old := (*s.byName.Load())[spec.Name]; old != nil {
			r.use = old.use
		}
		byName[spec.Name] = r
	}
	s.byName.Store(&byName)
	return nil
}

// Find returns nil unless there is such a remote, and the namespace may use it.
func (s *Set) Find(name, namespace string) *Remote {
	if s == nil {
		return nil
	}
	r := (*s.byName.Load())[name]
	if r == nil || r.namespaces != nil && !slices.Contains(r.namespaces, namespace) {
		return nil
	}
	return r
}

// Close closes the connections that are idle.
func (s *Set) Close() {
	if s != nil {
		s.transport.CloseIdleConnections()
	}
}

// A Remote is one API.
type Remote struct {
	Spec
	transport *http.Transport
	use       *use
}

// A use is what outlasts a reload of the file.
type use struct {
	mu          sync.Mutex
	open        int
	pausedUntil time.Time
}

// HasRoom reports whether Enter would succeed.
func (r *Remote) HasRoom() bool {
	r.use.mu.Lock()
	defer r.use.mu.Unlock()
	return r.hasRoom()
}

func (r *Remote) hasRoom() bool {
	full := r.maxConcurrency > 0 && r.use.open >= r.maxConcurrency
	return !full && !time.Now().Before(r.use.pausedUntil)
}

// Enter takes room for a request, if there is any. Leave must then follow.
func (r *Remote) Enter() bool {
	r.use.mu.Lock()
	defer r.use.mu.Unlock()
	if !r.hasRoom() {
		return false
	}
	r.use.open++
	return true
}

// Leave gives the room back.
func (r *Remote) Leave() {
	r.use.mu.Lock()
	defer r.use.mu.Unlock()
	r.use.open--
}

func (r *Remote) pause(d time.Duration) {
	r.use.mu.Lock()
	defer r.use.mu.Unlock()
	if until := time.Now().Add(d); until.After(r.use.pausedUntil) {
		r.use.pausedUntil = until
	}
}
