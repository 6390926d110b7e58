package system

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/netutil"

	"github.com/rouse-scaler/rouse/internal/fakemodel"
)

func TestShortStreamsToLlamaCppAllArrive(t *testing.T) {
	w := onLoopback(t)
	server, entry := w.fake(fakemodel.Config{Engine: fakemodel.LlamaCpp, Model: "m", Tokens: 3}, "maxConcurrency: 2")
	w.models(entry)
	a := w.activator()
	const clients, each = 8, 25
	var wg sync.WaitGroup
	for range clients {
		wg.Go(func() {
			for range each {
				text, err := w.streamWithSDK(a.traffic, "m")
				assert.NoError(t, err)
				assert.Equal(t, fakemodel.Answer(3), text)
			}
		})
	}
	wg.Wait()
	assert.Equal(t, clients*each, server.Stats().Started)
}

// A quitter is a server that stops reading a connection some time after an
// answer, and closes it a moment later. What comes in between is lost.
type quitter struct {
	// keeps returns how long the connection is read after an answer to path.
	keeps       func(path string) time.Duration
	connections atomic.Int64
}

func (q *quitter) start(w *world) (entry string) {
	listener := must(w.network.Listen(anyPort))
	w.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go q.serve(conn)
		}
	}()
	return fmt.Sprintf("model: m, endpoints: [%q]", listener.Addr())
}

func (q *quitter) serve(conn net.Conn) {
	defer conn.Close()
	for in, first := bufio.NewReader(conn), true; ; first = false {
		req, err := http.ReadRequest(in)
		if err != nil {
			time.Sleep(100 * time.Millisecond)
			return
		}
		_, _ = io.Copy(io.Discard, req.Body)
		if first && req.Method == http.MethodPost {
			q.connections.Add(1)
		}
		status, kind := "200 OK", "application/json"
		switch req.URL.Path {
		case "/error":
			status = "500 Internal Server Error"
		case "/stream":
			kind = "text/event-stream"
		}
		fmt.Fprintf(conn, "HTTP/1.1 %s\r\nKeep-Alive: timeout=60\r\nContent-Type: %s\r\nContent-Length: 2\r\n\r\n{}", status, kind)
		_ = conn.SetReadDeadline(time.Now().Add(q.keeps(req.URL.Path)))
	}
}

func TestServerThatClosesWithoutSayingSoLosesNoRequest(t *testing.T) {
	after := func(fatal string) func(string) time.Duration {
		return func(path string) time.Duration {
			if path == fatal {
				return 0
			}
			return time.Minute
		}
	}
	for name, tc := range map[string]struct {
		keeps  func(string) time.Duration
		reused bool
	}{
		"after each answer": {func(string) time.Duration { return 0 }, false},
		"after a stream":    {after("/stream"), true},
		"after an error":    {after("/error"), true},
		"when idle for 2 s": {func(string) time.Duration { return 2 * time.Second }, true},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(w *world) {
				server := &quitter{keeps: tc.keeps}
				w.models(server.start(w) + ", " + anyRoute)
				a := w.activator()
				sent := 0
				for pause := time.Duration(0); pause < 5*time.Second; pause += 70 * time.Millisecond {
					for _, path := range []string{"/whole", "/whole", "/stream", "/whole", "/error", "/whole"} {
						require.Equal(w, "{}", a.post(path, chat("m")).body, "%s after a pause of %v", path, pause)
						sent++
						w.pass(time.Millisecond)
					}
					w.pass(pause)
				}
				assert.Equal(w, tc.reused, int(server.connections.Load()) < sent*2/3, "%d connections for %d requests", server.connections.Load(), sent)
			})
		})
	}
}

func TestServerThatTakesOneConnectionAtATimeIsNotBlocked(t *testing.T) {
	simulate(t, func(w *world) {
		listener := must(w.network.Listen(anyPort))
		server := &http.Server{Handler: working(time.Millisecond)}
		go func() { _ = server.Serve(netutil.LimitListener(listener, 1)) }()
		defer server.Close()
		w.models(entry("m", []*pod{{addr: listener.Addr().String()}}, "maxConcurrency: 1"))
		a := w.activator()
		began := time.Now()
		for range 3 {
			assert.Equal(w, "200", a.ask("m").outcome())
		}
		assert.Less(w, time.Since(began), time.Second)
	})
}
