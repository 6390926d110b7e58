package remote

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
)

// turnAway reads a whole request, and then says that it has begun on none.
func turnAway(t *testing.T, conn *tls.Conn) {
	_, err := io.ReadFull(conn, make([]byte, len(http2.ClientPreface)))
	assert.NoError(t, err)
	frames := http2.NewFramer(conn, conn)
	assert.NoError(t, frames.WriteSettings())
	for {
		frame, err := frames.ReadFrame()
		if err != nil {
			return
		}
		if data, ok := frame.(*http2.DataFrame); ok && data.StreamEnded() {
			assert.NoError(t, frames.WriteGoAway(0, http2.ErrCodeNo, nil))
		}
	}
}

func TestRequestThatMeetsAGoAwayRunsOnce(t *testing.T) {
	var connections, runs atomic.Int64
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		runs.Add(1)
		_, _ = io.Copy(w, r.Body)
	})
	server := httptest.NewUnstartedServer(echo)
	server.EnableHTTP2 = true
	server.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){
		"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
			if connections.Add(1) == 1 {
				turnAway(t, conn)
				return
			}
			//nolint:staticcheck // Nothing else serves one connection that is already open.
			new(http2.Server).ServeConn(conn, &http2.ServeConnOpts{Handler: echo})
		},
	}
	server.StartTLS()
	defer server.Close()

	set := NewSet("", new(net.Dialer).DialContext)
	defer set.Close()
	set.transport.TLSClientConfig = server.Client().Transport.(*http.Transport).TLSClientConfig
	r := &Remote{Spec: Spec{url: server.URL}, transport: set.transport, use: new(use)}
	const body = `{"model":"big"}`
	resp, err := r.Call(t.Context(), Request{Path: "/v1/completions", Open: func() (io.ReadCloser, int64) {
		return io.NopCloser(strings.NewReader(body)), int64(len(body))
	}})
	require.NoError(t, err)
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	assert.JSONEq(t, body, string(answer))
	assert.EqualValues(t, 2, connections.Load())
	assert.EqualValues(t, 1, runs.Load())
}
