// Package upstream sends requests to pods. It never repeats one, and it can
// tell when one that failed cannot have been started.
package upstream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"
)

// The failures after which a request may be sent again.
var (
	// ErrUnreachable means that the pod took no connection.
	ErrUnreachable = errors.New("the pod is unreachable")
	// ErrStale means that the pod had closed a kept connection.
	ErrStale = errors.New("the pod had closed the connection")
)

const (
	dialTimeout = 4 * time.Second
	// vLLM and llama.cpp close an idle connection after 5 s. Closing first
	// keeps a request from crossing their goodbye.
	idleTimeout = 4 * time.Second
)

// A Dialer opens a connection, as net.Dialer's DialContext does.
type Dialer func(ctx context.Context, network, addr string) (net.Conn, error)

// A Transport is an http.RoundTripper for one protocol. It sets no deadline on
// a response: a model may think for as long as its client waits.
type Transport struct {
	http *http.Transport
	h2c  bool
}

// New returns a transport for HTTP/1.1, or for HTTP/2 without TLS.
func New(dial Dialer, h2c bool) *Transport {
	var protocols http.Protocols
	protocols.SetHTTP1(!h2c)
	protocols.SetUnencryptedHTTP2(h2c)
	return &Transport{h2c: h2c, http: &http.Transport{
		DialContext: func(ctx context.Context, network, addr string) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, dialTimeout)
			defer cancel()
			c, err := dial(ctx, network, addr)
			if err != nil {
				return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
			}
			return &conn{Conn: c}, nil
		},
		Protocols:              &protocols,
		DisableCompression:     true,
		MaxIdleConnsPerHost:    1024,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: 1 << 20,
	}}
}

// RoundTrip sends req once. An error is ErrUnreachable or ErrStale only if the
// pod cannot have begun the work. It may change req. Over HTTP/2, it uses
// GetBody to send again what a pod says that it has not begun.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	var (
		used   *conn
		reused bool
		offset int64 // Where in the connection this request starts.
		wrote  atomic.Bool
	)
	trace := &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		if used, _ = info.Conn.(*conn); used != nil {
			reused, offset = info.Reused, used.written.Load()
		}
	}}
	if t.h2c {
		trace.WroteHeaderField = func(string, []string) { wrote.Store(true) }
	} else {
		forbidReplay(req)
	}
	resp, err := t.http.RoundTrip(req.WithContext(httptrace.WithClientTrace(req.Context(), trace)))
	switch {
	case err == nil || req.Context().Err() != nil || errors.Is(err, ErrUnreachable):
		return resp, err
	// Over HTTP/2 a request can also fail for its own sake, with nothing written.
	case used == nil, t.h2c && (wrote.Load() || !used.broken.Load()), !t.h2c && used.deliveredAfter(offset):
		return nil, err
	case reused:
		return nil, fmt.Errorf("%w: %w", ErrStale, err)
	default:
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
}

// forbidReplay stops net/http from sending a request again after the pod may
// have read it. It does so with what it takes to be idempotent, provided that
// the body is absent or can be fetched again.
func forbidReplay(req *http.Request) {
	req.GetBody = nil
	keyed := req.Header["Idempotency-Key"] != nil || req.Header["X-Idempotency-Key"] != nil
	if req.Body == nil && (keyed || req.Method != http.MethodPost && req.Method != http.MethodPut && req.Method != http.MethodPatch) {
		req.Body, req.TransferEncoding = io.NopCloser(http.NoBody), []string{"identity"}
	}
}

// Close closes the connections that are idle.
func (t *Transport) Close() { t.http.CloseIdleConnections() }
