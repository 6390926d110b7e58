package system

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/rouse-scaler/rouse/internal/app"
	"github.com/rouse-scaler/rouse/internal/fakemodel"
)

// ailing is a handler that fails at once while sick is set, and otherwise takes a second.
func ailing(sick *atomic.Bool, fail http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if sick.Load() {
			fail(w, r)
		} else {
			working(time.Second)(w, r)
		}
	}
}

func serverError(w http.ResponseWriter, _ *http.Request) {
	w.WriteHeader(http.StatusInternalServerError)
}

func breaksOff(contentType, start string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		fmt.Fprint(w, start)
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	}
}

// failuresIn sends n requests a pause apart, and returns how many failed.
func (p *program) failuresIn(n int, pause time.Duration) int {
	var failed atomic.Int64
	var wg sync.WaitGroup
	for range n {
		wg.Go(func() {
			if p.ask("m").outcome() != "200" {
				failed.Add(1)
			}
		})
		p.pass(pause)
	}
	wg.Wait()
	return int(failed.Load())
}

func TestPodThatFailsQuicklyIsEjectedUntilItIsWell(t *testing.T) {
	for name, fail := range map[string]http.HandlerFunc{
		"500":        serverError,
		"no answer":  func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"breaks off": breaksOff("text/event-stream", "data: {}\n\n"),
	} {
		t.Run(name, func(t *testing.T) {
			inBothShapes(t, func(w *world, start func() (*program, *program)) {
				var sick atomic.Bool
				sick.Store(true)
				bad := w.pod(ailing(&sick, fail))
				w.models(entry("m", []*pod{w.pod(working(time.Second)), w.pod(working(time.Second)), w.pod(working(time.Second)), bad}))
				a, s := start()
				w.pass(0)
				assert.LessOrEqual(w, a.failuresIn(200, 25*time.Millisecond), 8)
				assert.Equal(w, 1.0, a.gauge("rouse_ejected_pods", "m"))
				assert.Equal(w, 1, a.logged("is ejected"))
				for _, p := range []*program{a, s} {
					assert.Equal(w, []string{bad.addr}, p.status().Models[0].EjectedPods)
					assert.Contains(w, strings.Join(p.status().Models[0].Warnings, ""), bad.addr)
				}

				sick.Store(false)
				before := len(bad.requests())
				assert.Zero(w, a.failuresIn(100, 100*time.Millisecond))
				assert.Greater(w, len(bad.requests())-before, 15, "it has its share again")
				assert.Zero(w, a.gauge("rouse_ejected_pods", "m"))
				assert.Empty(w, s.status().Models[0].EjectedPods)
			})
		})
	}
}

func TestFailingPodsDoNotEmptyTheQueue(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(entry("m", []*pod{w.pod(serverError), w.pod(serverError), w.pod(working(time.Second))}, "maxConcurrency: 2"))
		a := w.activator()
		w.pass(0)
		assert.Less(w, a.failuresIn(200, time.Millisecond), 30)
	})
}

func TestLastPodIsNeverEjected(t *testing.T) {
	simulate(t, func(w *world) {
		bad, good := w.pod(serverError), w.pod(working(time.Second))
		w.models(entry("m", []*pod{bad, good}))
		a := w.activator()
		a.failuresIn(100, 100*time.Millisecond)
		require.Equal(w, 1.0, a.gauge("rouse_ejected_pods", "m"))

		good.kill()
		w.pass(0)
		start := time.Now()
		for range 20 {
			assert.Equal(w, "500", a.ask("m").outcome())
		}
		assert.Less(w, time.Since(start), 10*time.Millisecond, "no request waited for a rest to end")
		assert.Zero(w, a.gauge("rouse_ejected_pods", "m"))
	})
}

func TestBadRequestsEjectNoPod(t *testing.T) {
	const bad, good, long = `{"model":"m","bad":1}`, `{"model":"m"}`, `{"model":"m","long":1}`
	for name, tc := range map[string]struct {
		pods, longStreams int
		pattern           []string
		pause             time.Duration
	}{
		"a flood":                           {4, 0, []string{bad}, time.Millisecond},
		"a flood, and one pod the idlest":   {4, 7, []string{bad}, time.Millisecond},
		"a trickle, and one pod the idlest": {4, 7, []string{bad}, 2 * time.Second},
		"every second one, to two pods":     {2, 0, []string{bad, good}, time.Second},
		"most of them":                      {3, 2, []string{bad, bad, bad, bad, good}, 100 * time.Millisecond},
	} {
		for _, status := range []int{http.StatusBadRequest, http.StatusInternalServerError} {
			t.Run(fmt.Sprint(name, "/", status), func(t *testing.T) {
				simulate(t, func(w *world) {
					var addrs []*pod
					for range tc.pods {
						addrs = append(addrs, &pod{addr: w.serve(func(rw http.ResponseWriter, r *http.Request) {
							switch string(must(io.ReadAll(r.Body))) {
							case bad:
								rw.WriteHeader(status)
							case long:
								working(time.Hour)(rw, r)
							}
						})})
					}
					w.models(entry("m", addrs))
					a := w.activator()
					w.pass(0)
					for range tc.longStreams {
						a.begin(long)
						w.pass(0)
					}
					for i := range 200 {
						a.post(chatPath, tc.pattern[i%len(tc.pattern)])
						w.pass(tc.pause)
					}
					assert.Zero(w, a.logged("is ejected"))
				})
			})
		}
	}
}

func TestChosenReadinessPathSaysNotYetWith400(t *testing.T) {
	w := onLoopback(t)
	server, triton := w.fake(fakemodel.Config{Engine: fakemodel.Triton, Model: "m", LoadTime: 300 * time.Millisecond}, "readinessPath: /v2/health/ready")
	w.models(triton)
	assert.Equal(t, "200", w.activator().ask("m").outcome())
	assert.Equal(t, 1, server.Stats().Completed)
}

func TestWhichAnswersPassAReadinessCheck(t *testing.T) {
	simulate(t, func(w *world) {
		chosen, byDefault := w.pod(nil), w.pod(nil)
		w.models(chosen.entry("chosen", "readinessPath: /ready"), byDefault.entry("default"))
		a := w.activator()
		for status, ready := range map[int]float64{200: 1, 302: 1, 400: 0, 401: 1, 403: 1, 404: 1, 405: 1, 415: 1, 425: 0, 429: 0} {
			chosen.health.Store(int64(status))
			byDefault.health.Store(int64(status))
			w.pass(2 * time.Second)
			assert.Equal(w, ready, a.gauge("rouse_ready_pods", "chosen"), status)
			assert.Equal(w, 1.0, a.gauge("rouse_ready_pods", "default"), status)
		}
	})
}

// withAccessLog starts an activator whose access log can be read once it has stopped.
func (w *world) withAccessLog(tweaks ...func(*app.Config)) (a *program, lines func() gjson.Result) {
	path := filepath.Join(w.TempDir(), "access.log")
	a = w.activator(append(tweaks, func(c *app.Config) { c.AccessLog = path })...)
	return a, func() gjson.Result {
		a.stop()
		return gjson.Parse("[" + strings.ReplaceAll(strings.TrimSpace(string(must(os.ReadFile(path)))), "\n", ",") + "]")
	}
}

func TestAnswerThatBreaksOffIsAFailure(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(w.pod(breaksOff("text/event-stream", "data: {}\n\n")).entry("m"), w.pod(streaming(9, time.Second)).entry("left"))
		a, log := w.withAccessLog()
		assert.ErrorIs(w, a.ask("m").err, io.ErrUnexpectedEOF)
		_, leave := a.begin(chatStream("left"))
		w.pass(2 * time.Second)
		leave()
		w.pass(time.Second)

		assert.Equal(w, 1.0, a.metric(`rouse_requests_total{code="502",model_name="m",namespace="default"}`))
		assert.Zero(w, a.metric(`rouse_requests_total{code="200",model_name="m",namespace="default"}`))
		assert.Equal(w, 1.0, a.metric(`rouse_errors_total{reason="upstream_error"}`))
		a.begin(chatStream("left"))
		w.pass(time.Second)
		assert.Equal(w, "[502,200,503]", log().Get("#.status").Raw, "the pod's fault, a client that had read enough, and a shutdown")
	})
}

func TestOllamasClientsAreToldOfABrokenStream(t *testing.T) {
	simulate(t, func(w *world) {
		const line = `{"done":false}` + "\n"
		w.models(w.pod(breaksOff("application/x-ndjson", line)).entry("m"), w.pod(breaksOff("application/x-ndjson", `{"do`)).entry("half"))
		a := w.activator()
		got := a.post("/api/chat", chat("m"))
		assert.ErrorIs(w, got.err, io.ErrUnexpectedEOF)
		assert.Regexp(w, `^\{"done":false\}\n\{"error":"The model's server failed[^\n]*\n$`, got.body)
		assert.Equal(w, `{"do`, a.post("/api/chat", chat("half")).body, "half a line is an error already")
	})
}

func TestFailedDialIsNotTimeOnAPod(t *testing.T) {
	simulate(t, func(w *world) {
		pod := w.pod(nil)
		w.models(pod.entry("m", "holdTimeout: 1"))
		var armed atomic.Bool
		a, log := w.withAccessLog(divert(&armed, func(ctx context.Context) (net.Conn, error) {
			pod.kill()
			<-ctx.Done()
			return nil, ctx.Err()
		}))
		w.pass(0)
		armed.Store(true)
		assert.Equal(w, "503 wake_timeout", a.ask("m").outcome())
		assert.Equal(w, `[503,1]`, log().Get("0.[status,held,duration]").Raw)
	})
}

func TestQuickRefusalsDoNotAttractTheTraffic(t *testing.T) {
	for _, status := range []int{http.StatusNotFound, http.StatusTooManyRequests} {
		t.Run(http.StatusText(status), func(t *testing.T) {
			simulate(t, func(w *world) {
				refusing := w.pod(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
				w.models(entry("m", []*pod{w.pod(working(time.Second)), w.pod(working(time.Second)), w.pod(working(time.Second)), refusing}))
				a := w.activator()
				w.pass(0)
				assert.LessOrEqual(w, a.failuresIn(200, 25*time.Millisecond), 8)
			})
		})
	}
}
