// Package podclient makes the calls that Rouse sends to pods for itself: checks,
// questions, scrapes and parking. Clients' requests go through proxy/upstream.
package podclient

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
)

// UserAgent marks these calls.
const UserAgent = "rouse-probe"

const maxHeader = 64 << 10

// A Client adds no key, follows no redirect, and keeps no connection open, since
// a pod's preStop hook waits for those.
type Client struct{ http1, h2c *http.Transport }

// New returns a client that connects with dial.
func New(dial func(ctx context.Context, network, addr string) (net.Conn, error)) *Client {
	http1 := &http.Transport{
		DialContext:            dial,
		DisableKeepAlives:      true,
		DisableCompression:     true,
		MaxResponseHeaderBytes: maxHeader,
	}
	h2c := http1.Clone()
	h2c.Protocols = new(http.Protocols)
	h2c.Protocols.SetUnencryptedHTTP2(true)
	return &Client{http1, h2c}
}

// A Call is one request to a pod.
type Call struct {
	Method     string // The default is GET.
	Addr, Path string
	Host       string // The default is Addr.
	H2C        bool
	Header     http.Header
	JSON       []byte // The body, if any.
}

// Do returns the head of the answer, whose body the caller must close.
func (c *Client) Do(ctx context.Context, call Call) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, call.Method, "http://"+call.Addr+call.Path, bytes.NewReader(call.JSON))
	if err != nil {
		return nil, err
	}
	req.Host = cmp.Or(call.Host, call.Addr)
	req.Header.Set("User-Agent", UserAgent)
	if call.JSON != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	maps.Copy(req.Header, call.Header)
	if call.H2C {
		return c.h2c.RoundTrip(req)
	}
	return c.http1.RoundTrip(req)
}

// Fetch returns the answer's status, and up to limit bytes of its body.
func (c *Client) Fetch(ctx context.Context, call Call, limit int64) (status int, body []byte, err error) {
	resp, err := c.Do(ctx, call)
	if err != nil {
		return 0, nil, err
	}
	defer resp.Body.Close()
	body, err = io.ReadAll(io.LimitReader(resp.Body, limit))
	return resp.StatusCode, body, err
}

// Unreachable reports whether a call failed because the pod took no connection.
func Unreachable(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "dial"
}
