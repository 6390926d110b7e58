package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"
)

var errTooManyConnections = errors.New("too many connections")

const (
	// Up to maxRefusing connections beyond the limit are kept for refusalTime, so
	// that they can be told. Any further one is just closed.
	maxRefusing = 256
	refusalTime = 5 * time.Second
	// leastIdle keeps a connection that is between two requests from being closed for another.
	leastIdle = time.Second
)

// connections limits the connections, HTTP/2 requests and WebSockets together,
// since each has buffers that the memory budget does not count.
type connections struct {
	limit int

	mu       sync.Mutex
	open     map[net.Conn]time.Time // Since when it has been idle; zero while it has a request.
	streams  int
	refusing map[net.Conn]*time.Timer
}

type refusedKey struct{}

func newConnections(limit int) *connections {
	return &connections{limit: limit, open: map[net.Conn]time.Time{}, refusing: map[net.Conn]*time.Timer{}}
}

// accept is the server's ConnContext.
func (c *connections) accept(ctx context.Context, conn net.Conn) context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.makeRoom():
		c.open[conn] = time.Now()
		return ctx
	case len(c.refusing) < maxRefusing:
		c.refusing[conn] = time.AfterFunc(refusalTime, func() { closeAtOnce(conn) })
	default:
		closeAtOnce(conn)
	}
	return context.WithValue(ctx, refusedKey{}, true)
}

// track is the server's ConnState.
func (c *connections) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch _, admitted := c.open[conn]; {
	case state == http.StateClosed || state == http.StateHijacked:
		delete(c.open, conn)
		if timer := c.refusing[conn]; timer != nil {
			timer.Stop()
			delete(c.refusing, conn)
		}
	case admitted && state == http.StateActive:
		c.open[conn] = time.Time{}
	case admitted:
		c.open[conn] = time.Now()
	}
}

// makeRoom closes an idle connection if the limit is reached, so that no client
// can shut others out by merely staying connected.
func (c *connections) makeRoom() bool {
	if len(c.open)+c.streams < c.limit {
		return true
	}
	// A map's order is random, so this is a sample. It keeps a refusal cheap.
	tries, now := 256, time.Now()
	for conn, idleSince := range c.open {
		if !idleSince.IsZero() && now.Sub(idleSince) >= leastIdle {
			delete(c.open, conn)
			closeAtOnce(conn)
			return true
		} else if tries--; tries == 0 {
			break
		}
	}
	return false
}

// closeAtOnce sends no TLS alert, whose write could block.
func closeAtOnce(conn net.Conn) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	_ = conn.Close()
}

// enter admits a request. One that is a stream must then call leaveStream.
func (c *connections) enter(r *http.Request, stream bool) error {
	if r.Context().Value(refusedKey{}) != nil {
		return errTooManyConnections
	} else if !stream {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.makeRoom() {
		return errTooManyConnections
	}
	c.streams++
	return nil
}

func (c *connections) leaveStream() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.streams--
}
