package system

import (
	"bufio"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/app"
)

// These tests are of what Rouse's own HTTP/1 client must get right on the wire.

func (w *world) inFrontOf(handler http.HandlerFunc, tweaks ...func(*app.Config)) *program {
	addr := w.serve(func(rw http.ResponseWriter, r *http.Request) {
		if r.UserAgent() != "rouse-probe" {
			handler(rw, r)
		}
	})
	w.models(entry("m", []*pod{{addr: addr}}, anyRoute))
	a := w.activator(tweaks...)
	w.eventually("the pod is ready", func() bool { return a.gauge("rouse_ready_pods", "m") == 1 })
	return a
}

// verbatim is a handler that sends these bytes, and leaves the connection open.
func (w *world) verbatim(answer string) http.HandlerFunc {
	return func(rw http.ResponseWriter, _ *http.Request) {
		conn, _, err := http.NewResponseController(rw).Hijack()
		require.NoError(w, err)
		w.Cleanup(func() { _ = conn.Close() })
		_, _ = io.WriteString(conn, answer)
	}
}

func longChat(filler string, size int) string {
	return `{"prompt":"` + strings.Repeat(filler, size/len(filler)) + `","model":"m"}`
}

func TestPodThatAnswersWithoutReadingALargeBody(t *testing.T) {
	w := onLoopback(t)
	a := w.inFrontOf(w.verbatim("HTTP/1.1 413 Too Large\r\nContent-Length: 2\r\n\r\nno"))
	for range 2 {
		got := a.post(chatPath, longChat("x", 16<<20))
		assert.Equal(t, "413", got.outcome())
		assert.Equal(t, "no", got.body)
	}
	w.eventually("nothing is left", func() bool { return a.quiet("m") })
}

func TestBodiesThatShareBuffersStayApart(t *testing.T) {
	w := onLoopback(t)
	a := w.inFrontOf(func(rw http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(rw).EnableFullDuplex()
		_, _ = io.Copy(rw, r.Body) // It reads no faster than its echo is read.
	})
	var wg sync.WaitGroup
	for client := range 4 {
		wg.Go(func() {
			for _, size := range []int{1, 500, 1 << 10, 5000, 70_000, 300_000, 300_000, (1 + client/3*15) << 20, 500} {
				body := longChat(fmt.Sprint(client), size)
				assert.Equal(t, sha256.Sum256([]byte(body)), sha256.Sum256([]byte(a.post(chatPath, body).body)), "%d bytes", size)
			}
		})
	}
	wg.Wait()
}

func TestWhatFollowsAnAnswerIsNotGivenToTheNextClient(t *testing.T) {
	w := onLoopback(t)
	a := w.inFrontOf(w.verbatim("HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nmineHTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nextra"))
	assert.Equal(t, "mine", a.ask("m").body)
	assert.Equal(t, "mine", a.ask("m").body)
}

func TestAnswersThatAreNotHTTP(t *testing.T) {
	for name, answer := range map[string]string{
		"garbage":            "hello\r\n\r\n",
		"a status of 0":      "HTTP/1.1 000 What\r\n\r\n",
		"endless headers":    "HTTP/1.1 200 OK\r\n" + strings.Repeat("X-Filler: x\r\n", 100_000),
		"an unasked upgrade": "HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			w := onLoopback(t)
			assert.Equal(t, "502 upstream_error", w.inFrontOf(w.verbatim(answer)).ask("m").outcome())
		})
	}
}

func TestAnswerThatIsCutShortDoesNotPassForWhole(t *testing.T) {
	w := onLoopback(t)
	got := w.inFrontOf(func(rw http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(rw, "half")
		rw.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	}).ask("m")
	assert.Equal(t, "half", got.body)
	assert.ErrorIs(t, got.err, io.ErrUnexpectedEOF)
}

func TestHeadAndEarlyHints(t *testing.T) {
	w := onLoopback(t)
	a := w.inFrontOf(func(rw http.ResponseWriter, _ *http.Request) {
		rw.Header().Set("Link", "</a>")
		rw.WriteHeader(http.StatusEarlyHints)
		clear(rw.Header())
		fmt.Fprint(rw, "body")
	})
	var hints []string
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{Got1xxResponse: func(_ int, h textproto.MIMEHeader) error {
		hints = append(hints, h.Get("Link"))
		return nil
	}})
	head := a.do(ctx, http.MethodHead, "/page?model=m", nil)
	assert.Equal(t, "4", head.header.Get("Content-Length"))
	assert.NotContains(t, head.header, "Link")
	assert.Equal(t, "body", a.do(ctx, http.MethodGet, "/page?model=m", nil).body)
	assert.Equal(t, []string{"</a>", "</a>"}, hints)
}

func TestRequestTrailersReachThePod(t *testing.T) {
	w := onLoopback(t)
	a := w.inFrontOf(func(rw http.ResponseWriter, r *http.Request) {
		fmt.Fprint(rw, string(must(io.ReadAll(r.Body))), r.Trailer.Get("X-Sum"))
	})
	for _, body := range []string{"{}", "not JSON"} {
		got := a.raw(fmt.Sprintf("POST /x?model=m HTTP/1.1\r\nHost: x\r\nTrailer: X-Sum\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\nX-Sum: 7\r\n\r\n", len(body), body))
		assert.Equal(t, body+"7", got.body)
	}
}

func TestSpaceInAnHTTP2PathCannotSplitTheRequestLine(t *testing.T) {
	w := onLoopback(t)
	a := w.inFrontOf(func(rw http.ResponseWriter, r *http.Request) { fmt.Fprint(rw, r.RequestURI) })
	transport := &http.Transport{Protocols: new(http.Protocols)}
	defer transport.CloseIdleConnections()
	transport.Protocols.SetUnencryptedHTTP2(true)
	req := must(http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+a.traffic+"/?model=m", nil))
	req.URL.Opaque = "/a HTTP/1.0"
	got := readReply(transport.RoundTrip(req))
	require.NoError(t, got.err)
	assert.Equal(t, "/a%20HTTP/1.0?model=m", got.body)
}

func TestTunnelPassesOnEarlyBytesAndAHalfClose(t *testing.T) {
	w := onLoopback(t)
	a := w.inFrontOf(func(rw http.ResponseWriter, _ *http.Request) {
		conn, buffered, err := http.NewResponseController(rw).Hijack()
		require.NoError(t, err)
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\nfirst ")
		_, _ = conn.Write(must(io.ReadAll(buffered)))
	})
	conn := w.dial(a.traffic)
	fmt.Fprint(conn, "GET /ws?model=m HTTP/1.1\r\nHost: x\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\nearly ")
	answers := bufio.NewReader(conn)
	require.Equal(t, "101", readReply(http.ReadResponse(answers, nil)).outcome())
	fmt.Fprint(conn, "late")
	require.NoError(t, conn.(*net.TCPConn).CloseWrite())
	assert.Equal(t, "first early late", string(must(io.ReadAll(answers))))
}

// divert has the next dial made by instead, whenever armed is set.
func divert(armed *atomic.Bool, instead func(context.Context) (net.Conn, error)) func(*app.Config) {
	return func(c *app.Config) {
		dial := c.Network.Dial
		c.Network.Dial = func(ctx context.Context, network, addr string) (net.Conn, error) {
			if forRequest := ctx.Value(http.ServerContextKey) != nil; forRequest && armed.Swap(false) {
				return instead(ctx)
			}
			return dial(ctx, network, addr)
		}
	}
}

func TestClientThatLeavesDuringTheDial(t *testing.T) {
	w := onLoopback(t)
	var armed atomic.Bool
	dialling := make(chan struct{})
	a := w.inFrontOf(func(http.ResponseWriter, *http.Request) { t.Error("the request was sent") }, divert(&armed, func(ctx context.Context) (net.Conn, error) {
		close(dialling)
		<-ctx.Done()
		return nil, ctx.Err()
	}))
	armed.Store(true)
	_, leave := a.begin(chat("m"))
	<-dialling
	leave()
	w.eventually("nothing is left", func() bool { return a.quiet("m") })
	assert.Equal(t, 1.0, a.gauge("rouse_ready_pods", "m"))
}

func TestBodyThatWentIntoADeadConnectionIsSentAgain(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells what was acknowledged")
	}
	w := onLoopback(t)
	dying := must(w.network.Listen(anyPort))
	defer dying.Close()
	var armed atomic.Bool
	a := w.inFrontOf(func(rw http.ResponseWriter, r *http.Request) {
		rw.Header().Set("Connection", "close")
		fmt.Fprint(rw, must(io.Copy(io.Discard, r.Body)))
	}, divert(&armed, func(context.Context) (net.Conn, error) {
		conn := w.dial(dying.Addr().String())
		return conn, must(dying.Accept()).Close()
	}))
	for _, size := range []int{100, 100 << 10, 300 << 10, 1 << 20} {
		armed.Store(true)
		body := longChat("x", size)
		assert.Equal(t, fmt.Sprint(len(body)), a.post(chatPath, body).body)
	}
}

func TestHeadersDoNotWaitForTheRestOfAChunk(t *testing.T) {
	w := onLoopback(t)
	a := w.inFrontOf(w.verbatim("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\n"))
	w.client.Timeout = time.Minute
	resp, err := w.client.Post("http://"+a.traffic+chatPath, "", strings.NewReader(chat("m")))
	require.NoError(t, err)
	assert.NoError(t, resp.Body.Close())
}

func TestStreamThatArrivesAllAtOnceIsStillAStream(t *testing.T) {
	simulate(t, func(w *world) {
		addr := w.serve(func(rw http.ResponseWriter, _ *http.Request) {
			if conn, _, err := http.NewResponseController(rw).Hijack(); assert.NoError(t, err) {
				_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n9\r\ndata: 1\n\n\r\n0\r\n\r\n")
				_ = conn.Close()
			}
		})
		w.models(entry("m", []*pod{{addr: addr}}))
		got := w.activator().ask("m")
		assert.Equal(w, "data: 1\n\n", got.body)
		assert.Empty(w, got.header.Get("Content-Length"))
	})
}
