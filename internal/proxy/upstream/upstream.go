// Package upstream sends requests to pods. It never repeats a request itself. Its
// errors tell whether the pod may have started the work, so that the caller retries
// only when that is safe.
package upstream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/rouse-scaler/rouse/internal/proxy/socket"
)

// The failures after which a request may be sent again.
var (
	// ErrUnreachable means that the pod took no connection.
	ErrUnreachable = errors.New("the pod is unreachable")
	// ErrStale means that the pod had closed a kept connection.
	ErrStale = errors.New("the pod had closed the connection")
)

// errDial marks a dial that the caller cancelled, which says nothing about the pod's health.
var errDial = errors.New("the dial was cancelled")

// Reached reports whether a request for which Do returned err may have got to the pod.
func Reached(err error) bool {
	return !errors.Is(err, ErrUnreachable) && !errors.Is(err, ErrStale) && !errors.Is(err, errDial)
}

const (
	dialTimeout = 4 * time.Second
	// idleTimeout is the longest that an idle connection is kept. vLLM and
	// llama.cpp close one after 5 s. A terminating pod's preStop hook waits for
	// its connections, so this also bounds how long an idle pod takes to stop.
	idleTimeout    = 4 * time.Second
	maxIdlePerPod  = 1024
	maxHeaderBytes = 1 << 20
)

// A Request is sent as it is: only the framing headers are added. Its strings must
// come from net/http's server, which rejects line breaks in them.
type Request struct {
	Addr string
	H2C  bool
	// Serial means that the pod takes one request at a time. Such a server may
	// accept no connection while another is open, so none is kept.
	Serial bool

	Method, Host string
	// Target is the path and the query, escaped.
	Target string
	// Header must have no Content-Length or Transfer-Encoding.
	Header  http.Header
	Body    Body
	Trailer http.Header
	// Informed is given each 1xx answer but 101, and not once Do has returned.
	Informed Informer
}

// An Informer takes the answers that precede the final one.
type Informer interface {
	Inform(status int, h http.Header)
}

// A Body can be sent more than once.
type Body interface {
	// Whole returns the body if all of it is in memory, for use until Drop.
	Whole() (data []byte, ok bool)
	Drop()
	// Open returns a reader that another goroutine may use, and its length; -1
	// if that is unknown. Reopen fails if the body can no longer be had.
	Open() (io.ReadCloser, int64)
	Reopen() (io.ReadCloser, error)
}

// A Response has a Body that must be closed. After a 101 that is an io.ReadWriteCloser.
type Response struct {
	*http.Response
	// Begun is set if a whole chunk of the body came with the headers.
	Begun bool
}

// Streamed reports whether the body is a stream of events, or of lines of JSON.
func (r Response) Streamed() bool {
	kind := r.Header.Get("Content-Type")
	return IsEventStream(kind) || strings.Contains(kind, "ndjson")
}

// IsEventStream reports whether a Content-Type is that of server-sent events.
func IsEventStream(contentType string) bool {
	kind, _, _ := strings.Cut(contentType, ";")
	return strings.EqualFold(strings.TrimSpace(kind), "text/event-stream")
}

// A Client sets no deadline on a response: a model may think for as long as
// its own client waits.
type Client struct {
	dialer socket.Dialer
	idle   pool
	h2c    *http.Transport
}

// New returns a client, which must be closed after use.
func New(dial socket.Dialer) *Client {
	c := &Client{dialer: dial}
	c.h2c = c.newH2C()
	return c
}

// Do sends req once. An error is ErrUnreachable or ErrStale only if the pod
// cannot have begun the work. When ctx ends, so does the response's body.
func (c *Client) Do(ctx context.Context, req *Request) (Response, error) {
	switch {
	case ctx.Err() != nil:
		return Response{}, errors.Join(errDial, ctx.Err())
	case req.H2C:
		return c.doH2C(ctx, req)
	}
	return c.doHTTP1(ctx, req)
}

func (c *Client) dial(ctx context.Context, addr string) (net.Conn, error) {
	limited, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn, err := c.dialer(limited, "tcp", addr)
	switch {
	case err == nil:
		return conn, nil
	case ctx.Err() != nil:
		return nil, errors.Join(errDial, err)
	}
	return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
}

// unsent wraps the error of a request that the pod never read, so that it can be retried.
func unsent(err error, reused bool) error {
	if reused {
		return fmt.Errorf("%w: %w", ErrStale, err)
	}
	return fmt.Errorf("%w: %w", ErrUnreachable, err)
}

// Close closes the connections that are idle.
func (c *Client) Close() {
	c.idle.close()
	c.h2c.CloseIdleConnections()
}
