//go:build long

package soak

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"time"
)

// answerLimit is far longer than any model is left without a pod.
const answerLimit = time.Minute

var (
	errLeft        = errors.New("the client left")
	errWrongAnswer = errors.New("wrong answer")
)

// A client sends one request at a time. It has a connection of its own, so
// that when it leaves, no other request is cut off by anyone but the activator.
type client struct {
	addr   string
	h2c    bool
	ledger *ledger
	conn   *http.ClientConn // Nil until it is needed.
}

// connect returns a connection that, unlike a Transport, never sends a request
// again, which would hide a failure.
func (c *client) connect(ctx context.Context) (_ *http.ClientConn, err error) {
	if c.conn == nil {
		var protocols http.Protocols
		protocols.SetHTTP1(!c.h2c)
		protocols.SetUnencryptedHTTP2(c.h2c)
		transport := &http.Transport{Protocols: &protocols, DisableCompression: true}
		c.conn, err = transport.NewClientConn(ctx, "http", c.addr)
	}
	return c.conn, err
}

func (c *client) hangUp() {
	if c.conn != nil {
		_ = c.conn.Close()
		c.conn = nil
	}
}

// do sends a request, and enters in the ledger how it went.
func (c *client) do(ctx context.Context, r *request) {
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	ctx, cancelCause := context.WithCancelCause(ctx)
	leave := func() { cancelCause(errLeft) }
	defer leave()

	sent := newDigest(r.model, r.uri, r.header)
	_, _ = sent.Write(r.body)
	rec := &record{plan: r.plan, digest: sent.sum()}
	if r.departure == inHeaderWait {
		rec.arrived = leave
	}
	c.ledger.records[r.id].Store(rec)

	err := c.exchange(ctx, r, rec, leave)
	left := errors.Is(context.Cause(ctx), errLeft)
	if errors.Is(err, errWrongAnswer) || err != nil && !left {
		c.ledger.fault(lost, rec, err)
	}
	// Over HTTP/2, a client that leaves resets its stream and keeps the connection.
	if left && !c.h2c || !left && err != nil {
		c.hangUp()
	}
}

func (c *client) exchange(ctx context.Context, r *request, rec *record, leave func()) error {
	var body io.Reader = bytes.NewReader(r.body)
	switch r.departure {
	case inUpload:
		body = io.MultiReader(bytes.NewReader(r.body[:r.cutAt]), cutter(leave))
	case inHold:
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
			WroteRequest: func(httptrace.WroteRequestInfo) { time.AfterFunc(r.patience, leave) },
		})
	default:
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+c.addr+r.uri, body)
	if err != nil {
		return err
	}
	req.Header, req.ContentLength = r.header, int64(len(r.body))
	if r.chunked {
		req.ContentLength = -1
	}
	conn, err := c.connect(ctx)
	if err != nil {
		return err
	}
	resp, err := conn.RoundTrip(req)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()

	answer := bufio.NewReader(resp.Body)
	rec.held, rec.beaten = resp.Header.Get("X-Rouse-Held-Ms") != "", skipHeartbeats(answer)
	want := bytes.Join(rec.answer(), nil)
	var got []byte
	if r.departure == inStream {
		want = rec.answer()[0]
		got, err = io.ReadAll(io.LimitReader(answer, int64(len(want))))
		if err == nil {
			leave()
		}
	} else {
		got, err = io.ReadAll(answer)
	}
	if err == nil && (resp.StatusCode != http.StatusOK || !bytes.Equal(got, want)) {
		return fmt.Errorf("%w: %s: %.300q", errWrongAnswer, resp.Status, got)
	}
	return err
}

// skipHeartbeats reads the comments that precede an answer, if there are any.
// An error is left for the next read to find.
func skipHeartbeats(r *bufio.Reader) (skipped bool) {
	for {
		if next, _ := r.Peek(1); string(next) != ":" {
			return skipped
		}
		_, _ = r.ReadSlice('\n')
		skipped = true
	}
}

// A cutter ends an upload by leaving.
type cutter func()

func (leave cutter) Read([]byte) (int, error) {
	// Let what was sent arrive, or the activator would hardly see the request.
	time.Sleep(time.Millisecond)
	leave()
	return 0, errLeft
}
