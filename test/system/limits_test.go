package system

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/app"
)

// These are the limits that the docs state.
const (
	headerTimeout  = 10 * time.Second
	bodyStall      = 30 * time.Second
	maxHeaderBytes = 64 << 10
	leastBodyRate  = 500
)

func chatOfSize(name string, size int) string {
	return fmt.Sprintf(`{"prompt":"%s","model":%q}`, strings.Repeat("x", size-len(`{"prompt":"","model":""}`)-len(name)), name)
}

func TestMaxBody(t *testing.T) {
	w := onLoopback(t)
	w.models(w.pod(nil).entry("m"), `model: asleep`)
	const limit = 1 << 20
	a := w.activator(func(c *app.Config) { c.MaxBody = limit })
	for size, want := range map[int]string{limit: "200", limit + 1: "413 body_too_large", 8 * limit: "413 body_too_large"} {
		body := chatOfSize("m", size)
		assert.Equal(t, want, a.post(chatPath, body).outcome(), size)
		assert.Equal(t, want, a.do(t.Context(), http.MethodPost, chatPath, io.MultiReader(strings.NewReader(body))).outcome(), size)
		assert.Equal(t, want, a.post(chatPath, gzipped(body), "Content-Encoding", "gzip").outcome(), size)
	}
	assert.Equal(t, "413 body_too_large", a.post("/v2/models/asleep/infer", chatOfSize("m", 2*limit)).outcome(), "too large to hold")
	w.eventually("the memory is given back", func() bool { return a.quiet("m") })
}

func TestFloodOfLargeBodiesForAModelThatNeverStarts(t *testing.T) {
	w := onLoopback(t)
	w.models(w.pod(nil).entry("other"), `model: never`)
	const size, budget, total = 128 << 10, 4 << 20, 1000
	a := w.activator(func(c *app.Config) { c.MaxBuffered, c.DrainTimeout = budget, 0 })
	body := chatOfSize("never", size)

	answers, slots := make(chan reply, total), make(chan struct{}, 200)
	go func() {
		for range total {
			slots <- struct{}{}
			go func() {
				answers <- a.post(chatPath, body)
				<-slots
			}()
		}
	}()
	const held = budget / 2 / size
	for i := range total - held {
		require.Equal(t, "429 queue_full", (<-answers).outcome())
		if i%100 == 0 {
			assert.Equal(t, "200", a.ask("other").outcome())
			assert.LessOrEqual(t, a.metric("rouse_buffered_bytes"), float64(budget))
		}
	}
	w.eventually("only the held bodies are left", func() bool { return a.metric("rouse_buffered_bytes") == budget/2 })
	assert.Equal(t, "200", a.post(chatPath, chatOfSize("other", 1<<20)).outcome())
}

func TestUnknownNamesLeaveNoState(t *testing.T) {
	w := onLoopback(t)
	w.models(`model: a`, `model: b`)
	a := w.activator()
	round := func(first int) (series int, heap uint64) {
		var wg sync.WaitGroup
		for worker := range 4 {
			wg.Go(func() {
				for i := first + worker; i < first+2000; i += 4 {
					got := a.post(fmt.Sprintf("/namespaces/n%d/path%d", i, i), chat(fmt.Sprintf("%500d", i)))
					assert.Equal(t, http.StatusNotFound, got.status)
				}
			})
		}
		wg.Wait()
		series = strings.Count(a.adminGet("/metrics").body, "\n")
		runtime.GC()
		runtime.GC() // The second empties the pools.
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return series, stats.HeapAlloc
	}
	seriesBefore, heapBefore := round(0)
	logs := a.logs.Len()
	seriesAfter, heapAfter := round(2000)
	assert.Equal(t, seriesBefore, seriesAfter)
	assert.Less(t, heapAfter, heapBefore+500<<10, "keeping the names would take a megabyte")
	assert.Equal(t, logs, a.logs.Len())
}

func TestClientsThatStall(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(w.pod(working(time.Hour)).entry("m"))
		a := w.activator()
		w.pass(0)
		timed := func(request string) (reply, time.Duration) {
			start := time.Now()
			return a.raw(request), time.Since(start)
		}
		got, took := timed("POST / HTTP/1.1\r\nHost: x\r\n")
		assert.Error(w, got.err)
		assert.Equal(w, headerTimeout, took)

		for _, target := range []string{chatPath, "/v2/models/m/infer"} {
			got, took = timed("POST " + target + " HTTP/1.1\r\nHost: x\r\nContent-Length: 100000\r\n\r\n{")
			assert.Equal(w, "408 request_timeout", got.outcome(), target)
			assert.Equal(w, bodyStall, took)
		}
		got, _ = timed("GET / HTTP/1.1\r\nHost: x\r\nCookie: " + strings.Repeat("x", 2*maxHeaderBytes) + "\r\n\r\n")
		assert.Equal(w, http.StatusRequestHeaderFieldsTooLarge, got.status)
		w.pass(0)
		assert.True(w, a.quiet("m"))
	})
}

func TestUploadMustKeepUpTheLeastRate(t *testing.T) {
	for rate, want := range map[int]string{leastBodyRate: "200", leastBodyRate / 2: "408 request_timeout"} {
		t.Run(want, func(t *testing.T) {
			simulate(t, func(w *world) {
				w.models(w.pod(working(time.Minute)).entry("m"))
				const pause = bodyStall / 2
				upload, feed := io.Pipe()
				go func() {
					defer feed.Close()
					for piece := range slices.Chunk([]byte(chatOfSize("m", 100_000)), rate*int(pause.Seconds())) {
						if _, err := feed.Write(piece); err != nil {
							return
						}
						time.Sleep(pause)
					}
				}()
				assert.Equal(w, want, w.activator().do(w.Context(), http.MethodPost, chatPath, upload).outcome())
			})
		})
	}
}

func TestAPIKeys(t *testing.T) {
	simulate(t, func(w *world) {
		ours, theirs := w.pod(nil), w.pod(nil)
		w.models(`model: asleep`, ours.entry("m"), theirs.entry("m", "namespace: team"))
		file := filepath.Join(w.TempDir(), "keys")
		w.write(file, "# who may call\nsk-all\nsk-team team # the team\n")
		a := w.activator(func(c *app.Config) { c.APIKeysFile = file })

		for _, headers := range [][]string{nil, {"Authorization", "Bearer sk-al"}, {"Authorization", "Basic sk-all"}, {"X-Api-Key", "team"}} {
			assert.Equal(w, "401 invalid_api_key", a.post(chatPath, chat("asleep"), headers...).outcome())
			assert.Equal(w, "401 invalid_api_key", a.get("/v1/models", headers...).outcome())
		}
		assert.Equal(w, "404 model_not_found", a.post(chatPath, chat("asleep"), "X-Api-Key", "sk-team").outcome())
		assert.Equal(w, "403 namespace_forbidden", a.post("/namespaces/default"+chatPath, chat("asleep"), "X-Api-Key", "sk-team").outcome())
		assert.NotContains(w, a.post(chatPath, chat("aslep"), "X-Api-Key", "sk-team").body, "asleep")
		assert.NotContains(w, a.get("/v1/models", "X-Api-Key", "sk-team").body, "asleep")
		assert.Zero(w, a.keda("asleep").desired())
		assert.Equal(w, "200", a.get("/health?model=m").outcome())
		assert.Empty(w, ours.requests(), "a stranger's health check reaches no pod")

		assert.Equal(w, ours.addr, a.post(chatPath, chat("m"), "Authorization", "bearer sk-all").body)
		assert.Empty(w, ours.last().Header.Get("Authorization"))
		assert.Equal(w, theirs.addr, a.post(chatPath, chat("m"), "X-Api-Key", "sk-team", "Authorization", "Bearer for-the-pod").body)
		assert.Equal(w, "Bearer for-the-pod", theirs.last().Header.Get("Authorization"))

		w.write(file, "sk-new Not_A_Namespace\n")
		w.pass(time.Second)
		assert.Equal(w, "200", a.get("/v1/models", "X-Api-Key", "sk-all").outcome(), "a bad file changes nothing")
		w.write(file, "sk-new\n")
		w.pass(time.Second)
		assert.Equal(w, "401 invalid_api_key", a.get("/v1/models", "X-Api-Key", "sk-all").outcome())
		assert.Equal(w, "200", a.get("/v1/models", "X-Api-Key", "sk-new").outcome())
		assert.NotContains(w, fmt.Sprint(a.logs.All()), "sk-")
	})
}

func TestClientThatStopsReadingIsCutOff(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(w.pod(func(rw http.ResponseWriter, _ *http.Request) { _, _ = rw.Write(make([]byte, 1<<20)) }).entry("m"))
		a := w.activator()
		fmt.Fprint(w.dial(a.traffic), "GET /?model=m HTTP/1.1\r\nHost: x\r\n\r\n")
		w.pass(59 * time.Second)
		assert.False(w, a.quiet("m"))
		w.pass(2 * time.Second)
		assert.True(w, a.quiet("m"))
	})
}
