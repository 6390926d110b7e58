package serverinfo

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/rouse-scaler/rouse/internal/activator/probe"
)

const (
	timeout   = 10 * time.Second
	maxAnswer = 1 << 20
	// maxKept bounds each document that is remembered whole.
	maxKept = 128 << 10
)

// A Client puts questions to servers in the background. It sends no key, so it
// learns only what any client of the server could.
type Client struct {
	http1, h2c *http.Transport

	mu        sync.Mutex // Held to start an inquiry, and to end the lifetime.
	lifetime  context.Context
	end       context.CancelFunc
	inquiries sync.WaitGroup
}

// NewClient returns a client, which must be closed after use.
func NewClient(dial func(ctx context.Context, network, addr string) (net.Conn, error)) *Client {
	c := &Client{http1: &http.Transport{DialContext: dial, DisableKeepAlives: true}}
	c.h2c = &http.Transport{DialContext: dial, DisableKeepAlives: true, Protocols: new(http.Protocols)}
	c.h2c.Protocols.SetUnencryptedHTTP2(true)
	c.lifetime, c.end = context.WithCancel(context.Background())
	return c
}

// Close ends all inquiries, and waits for them.
func (c *Client) Close() {
	c.mu.Lock()
	c.end()
	c.mu.Unlock()
	c.inquiries.Wait()
}

func (c *Client) spawn(inquiry func(context.Context)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lifetime.Err() == nil {
		c.inquiries.Go(func() { inquiry(c.lifetime) })
	}
}

// An inquiry is a series of calls to one server.
type inquiry struct {
	Server
	ctx       context.Context
	transport *http.Transport
	// failed is set if a call got no answer, or a server error.
	failed bool
}

// call returns the answer to a GET, or to a POST if there is a body. It is the
// zero value unless the server gave one of that form.
func call[T any](q *inquiry, path string, body []byte) T {
	var answer, none T
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(q.ctx, method, "http://"+q.Addr+path, bytes.NewReader(body))
	if err != nil {
		return none
	}
	req.Header.Set("User-Agent", probe.UserAgent)
	resp, err := q.transport.RoundTrip(req)
	if err != nil {
		q.failed = true
		return none
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswer))
	q.failed = q.failed || err != nil || resp.StatusCode >= http.StatusInternalServerError
	if resp.StatusCode != http.StatusOK || json.Unmarshal(data, &answer) != nil {
		return none
	}
	return answer
}
