package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rouse-scaler/rouse/test/proc"
)

// A load sends one work to one address, over connections that it keeps.
type load struct {
	*work
	addr            string
	request, answer []byte

	mu   sync.Mutex
	idle []*client
}

type client struct {
	conn net.Conn
	in   *bufio.Reader
	body bytes.Buffer
}

func newLoad(w *work, addr string) *load {
	return &load{work: w, addr: addr, request: w.request(), answer: w.answer()}
}

// saturate keeps every client busy for d, and returns how many requests they made.
func (l *load) saturate(ctx context.Context, d time.Duration) (int, error) {
	var requests atomic.Int64
	end := time.Now().Add(d)
	clients, failed := errgroup.WithContext(ctx)
	for i := range l.clients {
		clients.Go(func() error {
			// Streams that ran in step would let a proxy serve them all at one wakeup.
			time.Sleep(chunkGap * time.Duration(i) / time.Duration(l.clients))
			for more := true; more; more = failed.Err() == nil && time.Now().Before(end) {
				if _, err := l.call(ctx); err != nil {
					return err
				}
				requests.Add(1)
			}
			return nil
		})
	}
	err := clients.Wait()
	return int(requests.Load()), err
}

// pace sends at the work's rate for d, whether or not earlier requests have
// been answered, and returns the latency of each.
func (l *load) pace(ctx context.Context, d time.Duration) ([]time.Duration, error) {
	gap := time.Second / time.Duration(l.rate)
	latencies := make([]time.Duration, max(1, d/gap))
	calls, failed := errgroup.WithContext(ctx)
	start := time.Now()
	for i := range latencies {
		if proc.Sleep(failed, time.Until(start.Add(time.Duration(i)*gap))) != nil {
			break
		}
		calls.Go(func() (err error) {
			latencies[i], err = l.call(ctx)
			return err
		})
	}
	if err := calls.Wait(); err != nil {
		return nil, err
	}
	return latencies, ctx.Err()
}

// call checks one answer, and returns the time until its body began. That runs
// from the write, since a timer's error is larger than what a proxy adds.
func (l *load) call(ctx context.Context) (time.Duration, error) {
	c, err := l.take(ctx)
	if err != nil {
		return 0, err
	}
	sent := time.Now()
	if _, err := c.conn.Write(l.request); err != nil {
		return 0, err
	}
	resp, err := http.ReadResponse(c.in, nil)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusOK {
		_, _ = c.in.Peek(1) // The read below fails too.
	}
	latency := time.Since(sent)

	c.body.Reset()
	if _, err := c.body.ReadFrom(resp.Body); err != nil {
		return 0, fmt.Errorf("after %d bytes of the answer: %w", c.body.Len(), err)
	}
	if resp.StatusCode != http.StatusOK || !bytes.Equal(c.body.Bytes(), l.answer) {
		return 0, fmt.Errorf("wrong answer: %s: %.300q", resp.Status, c.body.Bytes())
	}
	if resp.Close {
		return latency, c.conn.Close()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.idle = append(l.idle, c)
	return latency, nil
}

// take returns an idle client, or a new one that lasts until ctx ends.
func (l *load) take(ctx context.Context) (*client, error) {
	l.mu.Lock()
	if last := len(l.idle) - 1; last >= 0 {
		defer l.mu.Unlock()
		c := l.idle[last]
		l.idle = l.idle[:last]
		return c, nil
	}
	l.mu.Unlock()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", l.addr)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	return &client{conn: conn, in: bufio.NewReader(conn)}, nil
}
