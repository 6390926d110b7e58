package upstream

import (
	"context"
	"errors"
	"io"
	"math"
	"net/http"
)

// A call is one request on an HTTP/1 connection, and then the body of its
// answer. It runs on the goroutine of the request, where http.Transport would
// pass it back and forth between three.
type call struct {
	client *Client
	conn   *conn
	detach func() bool // From the request's context.
	// uploaded is set if the request is being finished in the background.
	uploaded chan error
	body     io.Reader
	reusable bool // Once the body has been read.
	ended    bool
}

func (c *Client) doHTTP1(ctx context.Context, req *Request) (Response, error) {
	if err := req.validate(); err != nil {
		return Response{}, err
	}
	conn := c.idle.take(req.Addr)
	reused := conn != nil
	if !reused {
		dialled, err := c.dial(ctx, req.Addr)
		if err != nil {
			return Response{}, err
		}
		conn = newConn(req.Addr, dialled)
	}
	call := &call{client: c, conn: conn, detach: context.AfterFunc(ctx, conn.close)}
	offset := conn.written.Load()

	// A pod that refuses a request may answer and close before it has all of it,
	// so a write that failed is still followed by a read.
	sent := call.send(req)
	var resp *http.Response
	err := sent
	if sent == nil || conn.written.Load() > offset {
		resp, err = call.receive(req) //nolint:bodyclose // The caller does.
	}
	if err != nil {
		_ = call.Close()
		if ctx.Err() == nil && call.undelivered(offset) {
			err = unsent(err, reused)
		}
		return Response{}, err
	}

	if resp.StatusCode == http.StatusSwitchingProtocols {
		resp.Body = tunnel{call}
		return Response{Response: resp}, nil
	}
	answer := Response{Response: resp, Begun: resp.ContentLength < 0 && conn.hasChunk()}
	call.body, call.reusable, call.ended = resp.Body, sent == nil && !req.Serial && answer.keepsAlive(), resp.Body == http.NoBody
	resp.Body = call
	return answer, nil
}

// keepsAlive reports whether the pod can be trusted to read another request.
// Without saying so, llama-server closes the connection after a stream, uvicorn
// after an exception, and many servers after a request that they refuse.
func (r Response) keepsAlive() bool {
	return !r.Close && r.StatusCode < http.StatusBadRequest && !r.Streamed()
}

// undelivered reports whether the pod read none of a failed request.
func (c *call) undelivered(offset int64) bool {
	if c.conn.deliveredAfter(offset) {
		return false
	}
	if c.uploaded != nil { // Wait, so that a retry is the body's only reader.
		<-c.uploaded
	}
	return !c.conn.deliveredAfter(offset)
}

// headRequests tells http.ReadResponse that a response to HEAD has no body. Other
// methods map to nil.
var headRequests = map[string]*http.Request{http.MethodHead: {Method: http.MethodHead}}

func (c *call) receive(req *Request) (*http.Response, error) {
	c.conn.readLimit = maxHeaderBytes
	defer func() { c.conn.readLimit = math.MaxInt64 }()
	for {
		// Waiting here, and not deep in the parser, keeps the stack small.
		if _, err := c.conn.reader.Peek(1); err != nil {
			return nil, err
		}
		resp, err := http.ReadResponse(c.conn.reader, headRequests[req.Method])
		switch {
		case err != nil:
			return nil, err
		case resp.StatusCode < http.StatusContinue:
			return nil, errors.New("the pod's status is below 100")
		case resp.StatusCode >= http.StatusOK || resp.StatusCode == http.StatusSwitchingProtocols:
			return resp, nil
		}
		req.Informed.Inform(resp.StatusCode, resp.Header)
	}
}

func (c *call) Read(p []byte) (int, error) {
	n, err := c.body.Read(p)
	c.ended = errors.Is(err, io.EOF)
	return n, err
}

// Close keeps the connection only if the request was fully sent and the response fully read.
func (c *call) Close() error {
	switch over := c.detach() && c.ended && c.sentAll(); {
	case over && c.reusable:
		c.client.idle.put(c.conn)
	case over:
		c.conn.discard()
	default:
		c.conn.close()
	}
	return nil
}

func (c *call) sentAll() bool {
	select {
	case err := <-c.uploaded:
		return err == nil
	default:
		return c.uploaded == nil
	}
}

// A tunnel is a connection after a 101 Switching Protocols.
type tunnel struct{ *call }

func (t tunnel) Read(p []byte) (int, error)  { return t.conn.reader.Read(p) }
func (t tunnel) Write(p []byte) (int, error) { return t.conn.Write(p) }
func (t tunnel) CloseWrite() error           { return t.conn.CloseWrite() }
