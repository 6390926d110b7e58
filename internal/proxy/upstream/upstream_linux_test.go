package upstream

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/rouse-scaler/rouse/internal/proxy/socket"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// text is a Body that is whole.
type text string

func (t text) Whole() ([]byte, bool) { return []byte(t), true }
func (text) Drop()                   {}
func (t text) Open() (io.ReadCloser, int64) {
	return io.NopCloser(strings.NewReader(string(t))), int64(len(t))
}
func (t text) Reopen() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(string(t))), nil }

func newClient(t *testing.T, dial socket.Dialer) *Client {
	client := New(dial)
	t.Cleanup(client.Close)
	return client
}

func post(t *testing.T, client *Client, addr string, h2c bool) error {
	resp, err := client.Do(t.Context(), &Request{Addr: addr, H2C: h2c, Method: http.MethodPost, Target: "/", Header: http.Header{}, Body: text("{}")})
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

func TestRefusedDialIsUnreachable(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	for _, h2c := range []bool{false, true} {
		assert.ErrorIs(t, post(t, newClient(t, new(net.Dialer).DialContext), listener.Addr().String(), h2c), ErrUnreachable)
	}
}

// These cases drive a conn by hand, since a client notices a goodbye on
// loopback too soon for a request to cross it.
func TestOnlyAnUnacknowledgedRequestCountsAsUndelivered(t *testing.T) {
	const first, second = "first request", "second request"
	for name, tc := range map[string]struct {
		before, after func(pod net.Conn) // Around the second write.
		delivered     bool
	}{
		"closed first": {before: func(pod net.Conn) { _ = pod.Close() }},
		"read, then closed": {delivered: true, after: func(pod net.Conn) {
			_, _ = io.ReadFull(pod, make([]byte, len(second)))
			_ = pod.Close()
		}},
		"read, then reset": {delivered: true, after: func(pod net.Conn) {
			_, _ = io.ReadFull(pod, make([]byte, len(second)))
			_ = pod.(*net.TCPConn).SetLinger(0)
			_ = pod.Close()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			require.NoError(t, err)
			defer listener.Close()
			dialled, err := net.Dial("tcp", listener.Addr().String())
			require.NoError(t, err)
			defer dialled.Close()
			pod, err := listener.Accept()
			require.NoError(t, err)

			c := newConn("", dialled)
			_, _ = io.WriteString(c, first)
			_, _ = io.ReadFull(pod, make([]byte, len(first)))
			if _, ok := c.Acknowledged(); !ok {
				t.Skip("this kernel does not count acknowledged bytes")
			}
			if tc.before != nil {
				tc.before(pod)
			}
			_, _ = io.WriteString(c, second)
			if tc.after != nil {
				tc.after(pod)
			}
			_, err = c.Read(make([]byte, 1))
			require.Error(t, err)
			assert.Equal(t, tc.delivered, c.deliveredAfter(int64(len(first))))
		})
	}
}

type brokenConn struct {
	net.Conn
	broken *atomic.Bool
}

func (c brokenConn) Write(p []byte) (int, error) {
	if c.broken.Load() {
		return 0, io.ErrClosedPipe
	}
	return c.Conn.Write(p)
}

func TestKeptConnectionThatTakesNoByteIsStale(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var broken atomic.Bool
		upstream := newClient(t, func(context.Context, string, string) (net.Conn, error) {
			client, pod := net.Pipe()
			go func() {
				if req, err := http.ReadRequest(bufio.NewReader(pod)); err == nil {
					_, _ = io.Copy(io.Discard, req.Body)
					_, _ = io.WriteString(pod, "HTTP/1.1 204 No Content\r\n\r\n")
				}
			}()
			return brokenConn{client, &broken}, nil
		})
		require.NoError(t, post(t, upstream, "pod:1", false))
		time.Sleep(time.Second) // For the pod to show that it keeps connections.
		require.NoError(t, post(t, upstream, "pod:1", false))
		broken.Store(true)
		assert.ErrorIs(t, post(t, upstream, "pod:1", false), ErrStale)
	})
}
