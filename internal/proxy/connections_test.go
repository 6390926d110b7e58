package proxy

import (
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

type fakeConn struct {
	net.Conn
	closed atomic.Bool
}

func (c *fakeConn) Close() error {
	c.closed.Store(true)
	return nil
}

// connect returns a new connection that has sent a request, and that request's verdict.
func connect(t *testing.T, c *connections) (*fakeConn, error) {
	conn := new(fakeConn)
	ctx := c.accept(t.Context(), conn)
	c.track(conn, http.StateNew)
	c.track(conn, http.StateActive)
	return conn, c.enter(httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil), false)
}

func TestConnectionBeyondTheLimitIsToldSoOrElseClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newConnections(1)
		first, err := connect(t, c)
		assert.NoError(t, err)
		refused, _ := connect(t, c)
		for i := range maxRefusing {
			conn, err := connect(t, c)
			assert.ErrorIs(t, err, errTooManyConnections)
			assert.Equal(t, i == maxRefusing-1, conn.closed.Load())
		}
		c.track(first, http.StateClosed)
		_, err = connect(t, c)
		assert.NoError(t, err)

		time.Sleep(refusalTime + 1)
		assert.True(t, refused.closed.Load(), "a refused client must connect again")
	})
}

func TestIdleConnectionGivesWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newConnections(2)
		busy, _ := connect(t, c)
		idle, _ := connect(t, c)
		c.track(idle, http.StateIdle)
		_, err := connect(t, c)
		assert.Error(t, err, "its next request may be on the way")

		time.Sleep(leastIdle)
		_, err = connect(t, c)
		assert.NoError(t, err)
		assert.Equal(t, []bool{false, true}, []bool{busy.closed.Load(), idle.closed.Load()})
	})
}

func TestStreamsCountAsConnections(t *testing.T) {
	c, r := newConnections(2), httptest.NewRequest(http.MethodGet, "/", nil)
	_, _ = connect(t, c)
	assert.NoError(t, c.enter(r, true))
	assert.ErrorIs(t, c.enter(r, true), errTooManyConnections)
	c.leaveStream()
	assert.NoError(t, c.enter(r, true))
}
