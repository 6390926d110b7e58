package system

import (
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/app"
	"github.com/rouse-scaler/rouse/internal/config"
)

// inBothShapes runs a test against an activator alone, and against one that
// reports to a scaler. front takes the traffic and back answers KEDA.
func inBothShapes(t *testing.T, test func(w *world, start func() (front, back *program))) {
	for name, apart := range shapes {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(w *world) {
				test(w, func() (*program, *program) { return w.startWith(apart) })
			})
		})
	}
}

// shapes say whether the scaler is a process of its own.
var shapes = map[string]bool{"alone": false, "with a scaler": true}

// startWith returns an activator, and the process that scales for it.
func (w *world) startWith(scalerApart bool, tweaks ...func(*app.Config)) (front, back *program) {
	if !scalerApart {
		a := w.activator(tweaks...)
		return a, a
	}
	s := w.start(config.Scaler)
	a := w.activator(append(tweaks, reportingTo(s.grpc))...)
	w.pass(3 * time.Second)
	return a, s
}

func reportingTo(targets ...string) func(*app.Config) {
	return func(c *app.Config) { c.ReportTo, c.GRPCListen = targets, "" }
}

func TestWakeScaleAndSleep(t *testing.T) {
	inBothShapes(t, func(w *world, start func() (*program, *program)) {
		pod := w.sleepingPod(nil)
		w.models(pod.entry("m", "window: 10", "capacityRPS: 2", "maxReplicas: 4"))
		a, s := start()
		keda := s.keda("m")
		pushes := keda.listen()
		assert.Zero(w, keda.desired())
		assert.Zero(w, pushes.n())

		answer, _ := a.begin(chat("m"))
		w.pass(0)
		assert.NotZero(w, pushes.n(), "a wake waits for no timer")
		keda.stays(1, 3*time.Second)
		pod.up()
		got := <-answer
		assert.Equal(w, pod.addr, got.body)
		assert.Regexp(w, `^3[01]\d\d$`, got.header.Get("X-Rouse-Held-Ms"))
		assert.Empty(w, a.ask("m").header.Get("X-Rouse-Held-Ms"))

		stop := a.steadily("m", time.Second/6)
		w.pass(12 * time.Second)
		keda.stays(3, 5*time.Second)
		stop()
		stop = a.steadily("m", time.Second/20)
		w.pass(6 * time.Second)
		assert.Equal(w, 4, keda.desired())
		stop()
		w.pass(11 * time.Second)
		assert.Zero(w, keda.desired())
	})
}

func TestLongStreamKeepsAModelActive(t *testing.T) {
	inBothShapes(t, func(w *world, start func() (*program, *program)) {
		w.models(w.pod(streaming(40, time.Second)).entry("m", "window: 5", "idleTimeout: 8"))
		a, s := start()
		keda := s.keda("m")
		answer, _ := a.begin(chatStream("m"))
		keda.stays(1, 48*time.Second)
		assert.Contains(w, (<-answer).body, "[DONE]")
		w.pass(time.Second)
		assert.Zero(w, keda.desired())
	})
}

func echoSocket(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer func() { _ = conn.CloseNow() }()
	for {
		kind, data, err := conn.Read(r.Context())
		if err != nil || conn.Write(r.Context(), kind, data) != nil {
			return
		}
	}
}

func (p *program) openSocket(name string) *websocket.Conn {
	//nolint:bodyclose // The connection owns it.
	conn, _, err := websocket.Dial(p.Context(), "ws://"+p.traffic+"/v1/realtime?model="+name, &websocket.DialOptions{HTTPClient: p.client})
	require.NoError(p, err)
	p.Cleanup(func() { _ = conn.CloseNow() })
	return conn
}

func (p *program) assertEchoes(conn *websocket.Conn) {
	require.NoError(p, conn.Write(p.Context(), websocket.MessageText, []byte("hello")))
	_, data, err := conn.Read(p.Context())
	require.NoError(p, err)
	assert.Equal(p, "hello", string(data))
}

func TestWebSocketWakesAModelAndKeepsItActive(t *testing.T) {
	inBothShapes(t, func(w *world, start func() (*program, *program)) {
		pod := w.sleepingPod(echoSocket)
		w.models(pod.entry("m", "window: 5"))
		a, s := start()
		keda := s.keda("m")
		time.AfterFunc(30*time.Second, pod.up)
		conn := a.openSocket("m")
		keda.stays(1, 40*time.Second)
		a.assertEchoes(conn)
		require.NoError(w, conn.Close(websocket.StatusNormalClosure, ""))
		keda.stays(1, 5*time.Second)
		w.pass(time.Second)
		assert.Zero(w, keda.desired())
	})
}

func TestSparseRequestsNeverLetAModelSleep(t *testing.T) {
	inBothShapes(t, func(w *world, start func() (*program, *program)) {
		w.models(w.pod(working(5*time.Millisecond)).entry("m", "window: 2"))
		a, s := start()
		keda := s.keda("m")
		a.steadily("m", 1600*time.Millisecond)
		for range 200 {
			w.pass(70 * time.Millisecond)
			require.Equal(w, 1, keda.desired())
		}
	})
}

func TestWakesAfterEveryTimerHasRunOut(t *testing.T) {
	inBothShapes(t, func(w *world, start func() (*program, *program)) {
		pod := w.pod(nil)
		w.models(pod.entry("m", "wakeTimeout: 2m"))
		a, s := start()
		require.Equal(w, "200", a.ask("m").outcome())
		pod.kill()
		w.pass(12 * time.Minute)

		pushes := s.keda("m").listen()
		answer, _ := a.begin(chat("m"))
		w.pass(0)
		require.NotZero(w, pushes.n())
		pod.up()
		assert.Equal(w, "200", (<-answer).outcome())
	})
}

func TestWakeSurvivesItsClient(t *testing.T) {
	inBothShapes(t, func(w *world, start func() (*program, *program)) {
		pod := w.sleepingPod(nil)
		w.models(pod.entry("m", "window: 5"), `model: never, window: 5, wakeTimeout: 20`)
		a, s := start()
		_, leave := a.begin(chat("m"))
		_, leaveToo := a.begin(chat("never"))
		w.pass(time.Second)
		leave()
		leaveToo()

		keda := s.keda("m")
		keda.stays(1, time.Minute)
		assert.Zero(w, s.keda("never").desired(), "a wake ends at wakeTimeout")
		pod.up()
		keda.stays(1, 5*time.Second)
		assert.Equal(w, "200", a.ask("m").outcome())
	})
}

func TestPollingWakesNothing(t *testing.T) {
	simulate(t, func(w *world) {
		up := w.pod(nil)
		w.models(`model: asleep`, up.entry("up", "window: 2"))
		a := w.activator()
		w.pass(2 * time.Second)
		for _, name := range []string{"asleep", "up"} {
			keda := a.keda(name)
			pushes := keda.listen()
			for _, path := range []string{"/health", "/healthz", "/readyz", "/v1/models", "/v1/models/" + name, "/v2/health/ready", "/v2/models/" + name + "/ready"} {
				assert.Equal(w, "200", a.get(path, "model", name).outcome(), path)
				assert.Equal(w, "200", a.do(w.Context(), http.MethodHead, path, nil).outcome(), path)
			}
			a.get("/metrics?model=" + name)
			assert.Less(w, a.do(w.Context(), http.MethodOptions, chatPath+"?model="+name, nil).status, 300)
			assert.Zero(w, keda.desired())
			assert.Zero(w, pushes.n())
			assert.Zero(w, a.gauge("rouse_request_rate", name))
		}
		assert.Equal(w, http.MethodOptions, up.last().Method, "a model that is up answers for itself")
	})
}

func TestBacklogIsNotARate(t *testing.T) {
	inBothShapes(t, func(w *world, start func() (*program, *program)) {
		pod := w.sleepingPod(nil)
		w.models(pod.entry("m", "capacityRPS: 5"))
		a, s := start()
		keda := s.keda("m")
		a.steadily("m", time.Second)
		w.pass(0)
		keda.stays(1, 90*time.Second)
		assert.InDelta(w, 90, a.gauge("rouse_requests_held", "m"), 1)
		pod.up()
		keda.stays(1, 10*time.Second)
		assert.Greater(w, len(pod.requests()), 90)
	})
}

func TestDesiredIsSteadyWhilePodsAreShort(t *testing.T) {
	simulate(t, func(w *world) {
		pods := []*pod{w.pod(working(time.Second)), w.pod(working(time.Second))}
		w.models(entry("m", pods, "capacityRPS: 0.5", "maxReplicas: 20", "maxConcurrency: 1"))
		a := w.activator()
		a.steadily("m", time.Second/5)
		w.pass(31 * time.Second)
		a.keda("m").stays(10, 2*time.Minute)
		for _, p := range pods {
			assert.InDelta(w, 151, len(p.requests()), 2, "each pod has been busy throughout")
		}
	})
}

func TestModelFoundRunningKeepsItsSize(t *testing.T) {
	inBothShapes(t, func(w *world, start func() (*program, *program)) {
		w.models(entry("m", []*pod{w.pod(nil), w.pod(nil), w.pod(nil), w.sleepingPod(nil)}, "idleTimeout: 1m"))
		began := time.Now()
		_, s := start()
		keda := s.keda("m")
		keda.stays(3, 29*time.Second-time.Since(began))
		w.pass(time.Second)
		keda.stays(1, 29*time.Second)
		w.pass(time.Second)
		assert.Zero(w, keda.desired())
	})
}

func TestEveryKindOfDisconnectIsCleanedUp(t *testing.T) {
	w := onLoopback(t)
	silent, stream := w.pod(working(time.Hour)), w.pod(streaming(1, time.Hour))
	resets := w.pod(func(rw http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(rw, "half an ans")
		rw.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	})
	w.models(`model: asleep`, silent.entry("silent", "window: 0.1"), stream.entry("stream", "window: 0.1"), resets.entry("resets", "window: 0.1"))
	a := w.activator()

	for _, target := range []string{chatPath, "/v2/models/asleep/infer", "/v2/models/silent/infer"} {
		conn := w.dial(a.traffic)
		_, err := io.WriteString(conn, "POST "+target+" HTTP/1.1\r\nHost: x\r\nContent-Length: 100000\r\n\r\n{")
		require.NoError(t, err)
		w.eventually("the upload is being read", func() bool { return !a.quiet("asleep") || !a.quiet("silent") })
		require.NoError(t, conn.Close())
		w.eventually("the upload is forgotten", func() bool { return a.quiet("asleep") && a.quiet("silent") })
	}
	for _, name := range []string{"asleep", "silent", "stream"} {
		_, leave := a.begin(chatStream(name))
		w.eventually("the request has got as far as it can", func() bool {
			return a.gauge("rouse_requests_held", "asleep") == 1 || len(stream.requests()) == 1 ||
				name == "silent" && len(silent.requests()) > 0 && silent.last().body == chatStream(name)
		})
		leave()
		w.eventually(name+" is forgotten", func() bool { return a.quiet(name) })
	}
	assert.ErrorIs(t, a.ask("resets").err, io.ErrUnexpectedEOF, "a broken answer must not look whole")

	for name, p := range map[string]*pod{"silent": silent, "stream": stream, "resets": resets} {
		w.eventually(name+" is idle", func() bool {
			open, _ := p.load()
			return open == 0 && a.gauge("rouse_desired_replicas", name) == 0
		})
	}
	assert.Positive(t, a.metric(`rouse_requests_total{code="499",model_name="asleep",namespace="default"}`))
}

func TestCountsSurviveFlappingAndRecreation(t *testing.T) {
	simulate(t, func(w *world) {
		pod := w.pod(streaming(60, time.Second))
		w.models(pod.entry("m", "maxConcurrency: 3"))
		a := w.activator(func(c *app.Config) { c.CleanupInterval = time.Second })
		var answers []<-chan reply
		for open := 1.0; open <= 3; open++ {
			answer, _ := a.begin(chatStream("m"))
			answers = append(answers, answer)
			w.pass(time.Second)
			pod.health.Store(http.StatusServiceUnavailable)
			w.pass(2 * time.Second)
			pod.health.Store(0)
			a.reload()
			w.pass(3 * time.Second)
			a.reload(pod.entry("m", "maxConcurrency: 3"))
			assert.Equal(w, open, a.gauge("rouse_requests_in_flight", "m"))
		}
		fourth, _ := a.begin(chatStream("m"))
		for _, answer := range append(answers, fourth) {
			assert.Contains(w, (<-answer).body, "[DONE]")
		}
		w.pass(0)
		assert.True(w, a.quiet("m"))
		_, peak := pod.load()
		assert.Equal(w, 3, peak)
	})
}
