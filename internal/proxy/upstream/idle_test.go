package upstream

import (
	"context"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A pipeListener accepts the connections that its dial makes.
type pipeListener chan net.Conn

func (l pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	l <- server
	return client, nil
}

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, ok := <-l; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l pipeListener) Close() error { close(l); return nil }
func (pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

// A terminating pod's preStop hook waits until it has no connection, and some
// servers never close an idle one.
func TestPodThatGetsNoMoreRequestsSoonHasNoConnection(t *testing.T) {
	for name, tc := range map[string]struct {
		h2c         bool
		contentType string
		within      time.Duration
	}{
		"HTTP/1":        {false, "application/json", 5 * time.Second},
		"HTTP/1 stream": {false, "text/event-stream", 0},
		"HTTP/2":        {true, "application/json", 5 * time.Second},
		"HTTP/2 stream": {true, "text/event-stream", 5 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var open, lastClosed atomic.Int64
				pod := &http.Server{
					Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
						_, _ = io.Copy(io.Discard, r.Body)
						time.Sleep(700 * time.Millisecond)
						w.Header().Set("Content-Type", tc.contentType)
					}),
					ConnState: func(_ net.Conn, state http.ConnState) {
						switch state {
						case http.StateNew:
							open.Add(1)
						case http.StateClosed:
							open.Add(-1)
							lastClosed.Store(time.Now().UnixNano())
						default:
						}
					},
					Protocols: new(http.Protocols),
				}
				pod.Protocols.SetHTTP1(true)
				pod.Protocols.SetUnencryptedHTTP2(true)
				listener := make(pipeListener)
				go func() { _ = pod.Serve(listener) }()
				defer func() { _ = pod.Close() }()
				client := New(listener.dial)
				defer client.Close()

				for range 10 { // Long enough for the pool to trust the pod with its connections.
					var requests sync.WaitGroup
					for range 3 {
						requests.Go(func() {
							resp, err := client.Do(t.Context(), &Request{Addr: "pod:80", H2C: tc.h2c, Method: http.MethodPost, Target: "/", Header: http.Header{}, Body: noBody{}})
							if assert.NoError(t, err) {
								_, _ = io.Copy(io.Discard, resp.Body)
								_ = resp.Body.Close()
							}
						})
					}
					requests.Wait()
				}
				answered := time.Now()
				time.Sleep(tc.within)
				synctest.Wait()
				require.Zero(t, open.Load())
				t.Log("the last one closed after", time.Unix(0, lastClosed.Load()).Sub(answered))
			})
		})
	}
}

type noBody struct{}

func (noBody) Whole() ([]byte, bool)          { return nil, true }
func (noBody) Drop()                          {}
func (noBody) Open() (io.ReadCloser, int64)   { return http.NoBody, 0 }
func (noBody) Reopen() (io.ReadCloser, error) { return http.NoBody, nil }
