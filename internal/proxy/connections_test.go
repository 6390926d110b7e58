package proxy

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/proxy/memory"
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

func TestServerRefusesARequestBeyondItsLimit(t *testing.T) {
	h := New(Config{MaxConnections: 1, Budget: memory.NewBudget(1 << 20), Draining: func() bool { return false }, Registry: prometheus.NewRegistry()})
	defer h.Close()
	server := httptest.NewUnstartedServer(nil)
	h.Attach(server.Config)
	server.Start()
	defer server.Close()

	require.NoError(t, h.connections.enter(httptest.NewRequest(http.MethodGet, "/", nil), true))
	resp, err := server.Client().Get(server.URL + "/v1/models")
	require.NoError(t, err)
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	assert.Equal(t, http.StatusServiceUnavailable, resp.StatusCode)
	assert.Contains(t, string(answer), "too_many_connections")
	assert.True(t, resp.Close)
}
