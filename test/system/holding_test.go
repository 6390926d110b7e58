package system

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/app"
)

func TestHoldsAreBounded(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(`model: m, maxHeld: 2`)
		a := w.activator()
		start := time.Now()
		first, _ := a.begin(chat("m"))
		a.begin(chat("m"))
		w.pass(0)
		full := a.ask("m")
		assert.Equal(w, "429 queue_full", full.outcome())
		assert.Equal(w, "5", full.header.Get("Retry-After"))

		late := <-first
		assert.Equal(w, "503 wake_timeout", late.outcome())
		assert.Equal(w, 4*time.Minute+30*time.Second, time.Since(start))
		assert.Equal(w, "270000", late.header.Get("X-Rouse-Held-Ms"))
		assert.NotEmpty(w, late.header.Get("Retry-After"))
	})
}

// impatient is a proxy that cuts a connection on which the server has been
// silent for 30 s, as some ingresses do.
func (w *world) impatient(addr string) string {
	listener := must(w.network.Listen(anyPort))
	w.Cleanup(func() { _ = listener.Close() })
	pump := func(client, server net.Conn) {
		defer client.Close()
		defer server.Close()
		go func() { _, _ = io.Copy(server, client) }()
		for buf := make([]byte, 4096); ; {
			_ = server.SetReadDeadline(time.Now().Add(30 * time.Second))
			n, err := server.Read(buf)
			if _, failed := client.Write(buf[:n]); err != nil || failed != nil {
				return
			}
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go pump(client, must(w.network.Dial(w.Context(), "tcp", addr)))
		}
	}()
	return listener.Addr().String()
}

func TestHeartbeatsCarryAStreamThroughALongLoad(t *testing.T) {
	simulate(t, func(w *world) {
		pod := w.sleepingPod(func(rw http.ResponseWriter, r *http.Request) {
			time.Sleep(time.Minute) // A long prefill, after the hold has ended.
			streaming(3, time.Second)(rw, r)
		})
		w.models(pod.entry("m"), pod.entry("mute", "heartbeatAfter: 0"))
		front := w.impatient(w.activator().traffic)
		_, err := w.streamWithSDK(front, "mute")
		require.Error(w, err, "without heartbeats the proxy cuts the call")

		time.AfterFunc(6*time.Minute, pod.up) // Longer than holdTimeout's default.
		text, err := w.streamWithSDK(front, "m")
		require.NoError(w, err)
		assert.Equal(w, "012", text)
	})
}

func TestErrorAfterHeartbeatsMakesTheSDKRaise(t *testing.T) {
	for name, tc := range map[string]struct {
		status     int
		body, want string
	}{
		"OpenAI's shape": {400, "{\n\"error\": {\"message\": \"prompt too long\"}}", "prompt too long"},
		"older vLLM's":   {400, `{"object":"error","message":"prompt too long"}`, "prompt too long"},
		"Ollama's":       {500, `{"error":"out of memory"}`, "out of memory"},
		"plain text":     {503, "no\nway", `no\nway`},
		"not a stream":   {200, `{"choices":[]}`, "upstream_error"},
		"never any pod":  {0, "", "wake_timeout"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(w *world) {
				pod := w.sleepingPod(func(rw http.ResponseWriter, _ *http.Request) {
					rw.WriteHeader(tc.status)
					fmt.Fprint(rw, tc.body)
				})
				w.models(pod.entry("m", "holdTimeout: 40"))
				a := w.activator()
				if tc.status != 0 {
					time.AfterFunc(25*time.Second, pod.up)
				}
				_, err := w.streamWithSDK(a.traffic, "m")
				assert.ErrorContains(w, err, tc.want)
			})
		})
	}
}

func TestOnlyEventStreamsAreAnsweredEarly(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(`model: m, holdTimeout: 35`, `model: routed, hosts: llm, holdTimeout: 35`)
		a := w.activator()
		const beats = ": waiting for the model\n: waiting for the model\n"
		for _, got := range []reply{
			a.post(chatPath, chatStream("m")),
			a.onHost("llm", "POST", chatPath, chatStream("any")),
			a.post("/openai/deployments/m/chat/completions", `{"stream":true}`),
		} {
			assert.Equal(w, "text/event-stream", got.header.Get("Content-Type"))
			assert.Regexp(w, "^"+beats+`data: \{"error":\{[^\n]*wake_timeout[^\n]*\n\n$`, got.body)
		}
		assert.Contains(w, a.post("/v1/messages", chatStream("m")).body, beats+"event: error\ndata: ")
		assert.Equal(w, "503 wake_timeout", a.post("/v1/audio/speech", chatStream("m")).outcome(), "that is raw audio")
		assert.Equal(w, "503 wake_timeout", a.ask("m").outcome())
		assert.Equal(w, "503 wake_timeout", a.post("/v1beta/models/m:streamGenerateContent?alt=sse", `{}`, "Accept", "text/event-stream").outcome(),
			"Gemini's SDKs fail on a comment")
		assert.Equal(w, "503 wake_timeout", a.post("/api/chat", chatStream("m")).outcome(), "Ollama streams NDJSON")
		assert.Equal(w, "503 wake_timeout", a.post(chatPath, `{"options":{"stream":true}}`).outcome())
	})
}

func TestFallbackAnswersWhileTheWakeGoesOn(t *testing.T) {
	simulate(t, func(w *world) {
		big, small := w.sleepingPod(nil), w.sleepingPod(nil)
		w.models(big.entry("big", "servedName: b", "fallbackModel: small", "fallbackAfter: 2"), small.entry("small", "servedName: s"))
		a := w.activator()
		answer, _ := a.begin(chat("big"))
		a.keda("small").stays(0, 5*time.Second)
		small.up()

		got := <-answer
		assert.Equal(w, small.addr, got.body)
		assert.Equal(w, "small", got.header.Get("X-Rouse-Served-By"))
		assert.Equal(w, chat("s"), small.last().body)
		assert.Equal(w, 1, a.keda("small").desired(), "the fallback is kept up while it is used")
		assert.Equal(w, "2000", a.ask("big").header.Get("X-Rouse-Held-Ms"))
		a.keda("big").stays(1, time.Minute)

		big.up()
		got = a.ask("big")
		assert.Equal(w, big.addr, got.body)
		assert.Empty(w, got.header.Get("X-Rouse-Served-By"))
		assert.Equal(w, chat("b"), big.last().body)
	})
}

func TestShutdownFinishesWhatIsOpen(t *testing.T) {
	simulate(t, func(w *world) {
		slow, sleeping, socket := w.pod(streaming(90, time.Second)), w.sleepingPod(nil), w.pod(echoSocket)
		w.models(slow.entry("slow"), sleeping.entry("sleeping"), socket.entry("socket"))
		a := w.activator(func(c *app.Config) { c.ShutdownDelay, c.DrainTimeout = 5*time.Second, 10*time.Minute })
		stream, _ := a.begin(chatStream("slow"))
		held, _ := a.begin(chat("sleeping"))
		conn := a.openSocket("socket")
		w.pass(time.Second)

		a.shutDown()
		w.pass(4 * time.Second)
		assert.Equal(w, 503, a.adminGet("/readyz").status)
		assert.Equal(w, "200", a.get("/v1/models").outcome(), "it goes on accepting for the delay")
		w.pass(time.Minute)
		assert.Error(w, a.get("/v1/models").err)
		assert.Equal(w, 1, a.keda("slow").desired())
		assert.Equal(w, 1, a.keda("sleeping").desired())

		sleeping.up()
		assert.Equal(w, "200", (<-held).outcome())
		assert.True(w, strings.HasSuffix((<-stream).body, "[DONE]\n\n"))
		w.pass(time.Minute)
		a.assertEchoes(conn)
		require.NoError(w, conn.CloseNow())
		start := time.Now()
		a.stop()
		assert.Less(w, time.Since(start), 5*time.Second, "it does not sit out the drain timeout")
	})
}

func TestDrainTimeoutTellsHeldRequestsToRetry(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(`model: m`)
		a := w.activator()
		held, _ := a.begin(chat("m"))
		w.pass(0)
		a.stop()
		assert.Equal(w, "503 model_unavailable", (<-held).outcome())
	})
}
