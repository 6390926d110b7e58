package serverinfo

import (
	"context"
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"github.com/rouse-scaler/rouse/internal/podclient"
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
	pods *podclient.Client

	mu        sync.Mutex // Held to start an inquiry, and to end the lifetime.
	lifetime  context.Context
	end       context.CancelFunc
	inquiries sync.WaitGroup
}

// NewClient returns a client, which must be closed after use.
func NewClient(pods *podclient.Client) *Client {
	c := &Client{pods: pods}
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
	ctx  context.Context
	pods *podclient.Client
	// failed is set if a call got no answer, or a server error.
	failed bool
}

// call returns the answer to a GET, or to a POST if there is a body. It is the
// zero value unless the server gave one of that form.
func call[T any](q *inquiry, path string, body []byte) T {
	var answer, none T
	call := podclient.Call{Addr: q.Addr, Path: path, H2C: q.H2C, JSON: body}
	if body != nil {
		call.Method = http.MethodPost
	}
	status, data, err := q.pods.Fetch(q.ctx, call, maxAnswer)
	q.failed = q.failed || err != nil || status >= http.StatusInternalServerError
	if status != http.StatusOK || json.Unmarshal(data, &answer) != nil {
		return none
	}
	return answer
}
