package system

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/app"
)

func TestPodThatIsListedBeforeItCanServe(t *testing.T) {
	simulate(t, func(w *world) {
		deaf, loading := w.sleepingPod(nil), w.pod(nil)
		loading.health.Store(http.StatusServiceUnavailable)
		w.models(deaf.entry("deaf"), loading.entry("loading"))
		a := w.activator()
		first, _ := a.begin(chat("deaf"))
		second, _ := a.begin(chat("loading"))
		w.pass(2 * time.Second)
		assert.Empty(w, loading.requests())
		deaf.up()
		loading.health.Store(http.StatusNotFound) // Not every server has /health.
		w.pass(100 * time.Millisecond)
		require.Len(w, first, 1)
		require.Len(w, second, 1)
		assert.Equal(w, "200", (<-first).outcome())
		assert.Equal(w, "200", (<-second).outcome())
	})
}

func TestShrinkingUnderLoadLosesAndRepeatsNothing(t *testing.T) {
	simulate(t, func(w *world) {
		var pods []*pod
		for range 5 {
			pods = append(pods, w.pod(working(330*time.Millisecond)))
		}
		w.models(entry("m", pods))
		a := w.activator()
		const clients, each = 8, 40
		var wg sync.WaitGroup
		for c := range clients {
			wg.Go(func() {
				for i := range each {
					assert.Equal(w, "200", a.post(chatPath, fmt.Sprintf(`{"id":"%d.%d","model":"m"}`, c, i)).outcome())
				}
			})
		}
		// Some pods stop before Rouse is told, and some after.
		for n := 4; n > 0; n-- {
			w.pass(2*time.Second + time.Millisecond)
			if n%2 == 0 {
				a.reload(entry("m", pods[:n]))
				w.pass(time.Millisecond)
			}
			require.NoError(w, pods[n].server.Shutdown(w.Context()))
		}
		wg.Wait()

		runs := map[string]int{}
		for _, p := range pods {
			assert.NotEmpty(w, p.requests())
			for _, r := range p.requests() {
				runs[r.body]++
				assert.Equal(w, 1, runs[r.body])
			}
		}
		assert.Len(w, runs, clients*each)
	})
}

func TestIdleConnectionsAreClosedBeforeThePodWould(t *testing.T) {
	simulate(t, func(w *world) {
		pod := w.sleepingPod(nil)
		type key struct{}
		pod.tweak = func(s *http.Server) {
			s.IdleTimeout = 5 * time.Second
			s.ConnContext = func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, key{}, c) }
		}
		pod.up()
		w.models(pod.entry("m"))
		a := w.activator()
		connAfter := func(pause time.Duration) any {
			time.Sleep(pause)
			require.Equal(w, "200", a.ask("m").outcome())
			return pod.last().Context().Value(key{})
		}
		connAfter(0) // This one is left unused, to see how long the pod keeps it.
		first := connAfter(time.Second)
		assert.Same(w, first, connAfter(3*time.Second))
		assert.NotSame(w, first, connAfter(4500*time.Millisecond))
		connAfter(5 * time.Second)
	})
}

func TestPodThatClosesEveryHundredthConnection(t *testing.T) {
	w := onLoopback(t)
	var served atomic.Int64
	pod := w.pod(func(rw http.ResponseWriter, _ *http.Request) {
		if served.Add(1)%100 == 0 {
			rw.Header().Set("Connection", "close")
		}
	})
	w.models(pod.entry("m"))
	a := w.activator()
	for range 350 {
		require.Equal(t, "200", a.ask("m").outcome())
	}
	assert.Equal(t, int64(350), served.Load())
}

func TestRequestThatMayHaveStartedIsNotRepeated(t *testing.T) {
	w := onLoopback(t)
	handler := func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/crash" {
			panic(http.ErrAbortHandler)
		}
	}
	pod := w.pod(handler)
	w.models(pod.entry("m", "routes: /crash"))
	a := w.activator()
	for _, crash := range []func() reply{
		func() reply { return a.post("/crash", chat("m"), "Idempotency-Key", "1") },
		func() reply { return a.post("/crash?model=m", "", "Idempotency-Key", "1") },
		func() reply { return a.get("/crash?model=m") },
	} {
		w.eventually("a connection is being used again", func() bool {
			require.Equal(t, "200", a.ask("m").outcome())
			all := pod.requests()
			return len(all) > 1 && all[len(all)-1].RemoteAddr == all[len(all)-2].RemoteAddr
		})
		before := len(pod.requests())
		got := crash()
		assert.Equal(t, "502 upstream_error", got.outcome())
		assert.NotContains(t, got.body, "127.0.0.1")
		assert.Len(t, pod.requests(), before+1)
	}
}

func TestWarmCallHasNoDeadline(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(w.pod(working(12*time.Minute)).entry("m", "holdTimeout: 5", "heartbeatAfter: 1"))
		assert.Equal(w, "done", w.activator().post(chatPath, chatStream("m")).body)
	})
}

func TestBacklogIsSharedOutInOrder(t *testing.T) {
	simulate(t, func(w *world) {
		var pods []*pod
		for range 3 {
			pods = append(pods, w.sleepingPod(working(time.Minute)))
		}
		w.models(entry("m", pods, "maxConcurrency: 40"))
		a := w.activator()
		body := func(i int) string { return fmt.Sprintf(`{"n":%d,"model":"m"}`, i) }
		var answers []<-chan reply
		for i := range 150 {
			answer, _ := a.begin(body(i))
			answers = append(answers, answer)
			w.pass(time.Millisecond)
		}
		for n, p := range pods {
			p.up()
			w.pass(time.Second)
			var got, want []string
			for i, r := range p.requests() {
				got, want = append(got, r.body), append(want, body(40*n+i))
			}
			assert.Len(w, got, 40)
			assert.ElementsMatch(w, want, got)
		}
		for _, answer := range answers {
			assert.Equal(w, "200", (<-answer).outcome())
		}
		for _, p := range pods {
			_, peak := p.load()
			assert.Equal(w, 40, peak)
		}
	})
}

// lockstep is a handler that sends each line only when told to, so a proxy
// that buffers deadlocks its test.
func lockstep(contentType string, next <-chan string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", contentType)
		for {
			select {
			case line := <-next:
				fmt.Fprint(w, line)
				w.(http.Flusher).Flush()
			case <-r.Context().Done():
				return
			}
		}
	}
}

func (w *world) assertLockstep(addr, name string, next chan<- string) {
	ctx, cancel := context.WithTimeout(w.Context(), 30*time.Second)
	defer cancel()
	next <- "data: 0\n"
	resp, err := w.client.Do(must(http.NewRequestWithContext(ctx, http.MethodPost, "http://"+addr+chatPath, strings.NewReader(chatStream(name)))))
	require.NoError(w, err)
	defer resp.Body.Close()
	lines := bufio.NewReader(resp.Body)
	for i := range 5 {
		line, err := lines.ReadString('\n')
		require.NoError(w, err)
		require.Equal(w, fmt.Sprintf("data: %d\n", i), line)
		next <- fmt.Sprintf("data: %d\n", i+1)
	}
}

func TestEachChunkArrivesWhenSent(t *testing.T) {
	for _, contentType := range []string{"text/event-stream; charset=utf-8", "application/x-ndjson"} {
		for _, front := range []string{"direct", "nginx"} {
			t.Run(contentType+"/"+front, func(t *testing.T) {
				w := onLoopback(t)
				next := make(chan string, 1)
				w.models(w.pod(lockstep(contentType, next)).entry("m"))
				addr := w.activator().traffic
				if front == "nginx" {
					w.throughNginx(addr)
				}
				w.assertLockstep(addr, "m", next)
			})
		}
	}
}

func TestUploadStreamsThroughInBothDirections(t *testing.T) {
	w := onLoopback(t)
	addr := w.serve(func(rw http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(rw).EnableFullDuplex()
		for lines := bufio.NewScanner(r.Body); lines.Scan(); rw.(http.Flusher).Flush() {
			fmt.Fprintln(rw, len(lines.Text()))
		}
	})
	w.models(fmt.Sprintf("model: m, routes: /listen, endpoints: [%q]", addr))
	a := w.activator(func(c *app.Config) { c.MaxBody = 1 << 10 })
	w.eventually("the pod is ready", func() bool { return a.gauge("rouse_ready_pods", "m") == 1 })

	for _, target := range []string{"/v2/models/m/infer", "/listen?model=m"} {
		upload, feed := io.Pipe()
		line := strings.Repeat("x", 50_000) + "\n"
		go func() { _, _ = io.WriteString(feed, line) }()
		resp, err := w.client.Post("http://"+a.traffic+target, "audio/wav", upload)
		require.NoError(t, err)
		for answers, i := bufio.NewReader(resp.Body), 0; i < 5; i++ {
			assert.Equal(t, "50000\n", must(answers.ReadString('\n')))
			must(io.WriteString(feed, line))
		}
		require.NoError(t, feed.Close())
		require.NoError(t, resp.Body.Close())
	}
}

func TestHeaders(t *testing.T) {
	w := onLoopback(t)
	pod := w.pod(func(rw http.ResponseWriter, _ *http.Request) {
		rw.Header()["Content-Type"] = nil
		rw.Header().Set("Connection", "X-Pod-Hop")
		rw.Header().Set("X-Pod-Hop", "1")
		rw.Header().Set("Trailer", "X-Usage")
		fmt.Fprint(rw, "<html>")
		rw.Header().Set("X-Usage", "7")
	})
	w.models(pod.entry("m", anyRoute))
	a := w.activator()

	got := a.raw("POST /generate HTTP/1.1\r\nHost: llm\r\nContent-Length: 2\r\n" +
		"Connection: Upgrade, HTTP2-Settings, X-Hop\r\nUpgrade: h2c\r\nHTTP2-Settings: x\r\nX-Hop: 1\r\nKeep-Alive: 1\r\nProxy-Authorization: x\r\n" +
		"X-Forwarded-For: 203.0.113.1\r\nX-Forwarded-Proto: https\r\nForwarded: for=203.0.113.1\r\n" +
		"Traceparent: 00-1-2-01\r\nAuthorization: Bearer pod\r\n\r\n{}")
	assert.Equal(t, http.Header{
		"Content-Length": {"2"}, "Traceparent": {"00-1-2-01"}, "Authorization": {"Bearer pod"},
		"X-Forwarded-For": {"203.0.113.1, 127.0.0.1"}, "X-Forwarded-Proto": {"https"}, "X-Forwarded-Host": {"llm"},
		"Forwarded": {"for=203.0.113.1, for=127.0.0.1"}, "X-Request-Id": got.header["X-Request-Id"],
	}, pod.last().Header)
	assert.NotContains(t, got.header, "X-Pod-Hop")
	assert.NotContains(t, got.header, "Content-Type")

	resp, err := w.client.Post("http://"+a.traffic+"/x", "", nil)
	assert.Equal(t, "<html>", readReply(resp, err).body)
	assert.Equal(t, "7", resp.Trailer.Get("X-Usage"))
	_ = resp.Body.Close()
}

func TestExpectContinue(t *testing.T) {
	w := onLoopback(t)
	pod := w.pod(nil)
	w.models(pod.entry("m"))
	a := w.activator()
	const head = "POST /generate HTTP/1.1\r\nHost: x\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n"

	conn := w.dial(a.traffic)
	answers := bufio.NewReader(conn)
	fmt.Fprintf(conn, head, len(chat("m")))
	assert.Equal(t, "100", readReply(http.ReadResponse(answers, nil)).outcome())
	fmt.Fprint(conn, chat("m"))
	assert.Equal(t, "200", readReply(http.ReadResponse(answers, nil)).outcome())

	assert.Equal(t, "413 body_too_large", a.raw(strings.Replace(fmt.Sprintf(head, 1<<30), "Host", "Content-Type: application/json\r\nHost", 1)).outcome(),
		"a body that is too large is never asked for")
}

func TestRestOfAnUploadIsNeverTakenForARequest(t *testing.T) {
	w := onLoopback(t)
	addr := w.serve(func(rw http.ResponseWriter, _ *http.Request) {
		rw.Header().Set("Connection", "close")
		rw.WriteHeader(http.StatusAccepted)
	})
	w.models(fmt.Sprintf("model: m, endpoints: [%q]", addr))
	a := w.activator()
	w.eventually("the pod is ready", func() bool { return a.gauge("rouse_ready_pods", "m") == 1 })

	const tail = "GET /v1/models HTTP/1.1\r\nHost: x\r\n\r\n"
	start := strings.Repeat("x", 100_000)
	conn := w.dial(a.traffic)
	const head = "POST /infill?model=m HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n"
	fmt.Fprintf(conn, head+"%s", len(start)+len(tail), start)
	answers := bufio.NewReader(conn)
	require.Equal(t, "202", readReply(http.ReadResponse(answers, nil)).outcome())
	fmt.Fprint(conn, tail)
	_, err := answers.ReadByte()
	assert.Error(t, err, "the connection must be closed")
}
