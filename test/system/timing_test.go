package system

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	"github.com/rouse-scaler/rouse/internal/app"
)

func TestStreamIsTimedByItsTokens(t *testing.T) {
	// As vLLM may: the head and a role at once, and later three events with 9 tokens in all.
	server := func(rw http.ResponseWriter, _ *http.Request) {
		rw.Header().Set("Content-Type", "text/event-stream")
		send := func(after time.Duration, data string) {
			time.Sleep(after)
			fmt.Fprintf(rw, "data: %s\n\n", data)
			rw.(http.Flusher).Flush()
		}
		send(0, `{"choices":[{"delta":{"role":"assistant","content":""}}]}`)
		for _, after := range []time.Duration{6 * time.Second, 200 * time.Millisecond, 200 * time.Millisecond} {
			send(after, `{"choices":[{"delta":{"content":"abc"}}]}`)
		}
		send(time.Second, `{"choices":[],"usage":{"prompt_tokens":1,"completion_tokens":9}}`)
		send(0, "[DONE]")
	}
	simulate(t, func(w *world) {
		pod := w.sleepingPod(server)
		w.models(pod.entry("m"))
		log := filepath.Join(w.TempDir(), "access.log")
		a := w.activator(func(c *app.Config) { c.AccessLog = log })
		time.AfterFunc(950*time.Millisecond, pod.up)
		id := a.post(chatPath, chatStream("m")).header.Get("X-Request-Id")
		w.pass(0)

		assert.InDelta(w, 1, a.gauge("rouse_time_to_first_byte_seconds_sum", "m"), 0.1)
		assert.InDelta(w, 7, a.gauge("rouse_time_to_first_token_seconds_sum", "m"), 0.1)
		assert.InDelta(w, 0.05, a.gauge("rouse_time_per_output_token_seconds_sum", "m"), 1e-6)
		latency := a.status().Models[0].Latency
		assert.InEpsilon(w, 7, latency.FirstToken, 0.1)
		assert.InEpsilon(w, 6, latency.InServer, 0.1)
		assert.InEpsilon(w, 0.05, latency.PerToken, 0.1)
		w.pass(2 * time.Minute)
		assert.Zero(w, a.status().Models[0].Latency)

		a.stop()
		line := gjson.ParseBytes(must(os.ReadFile(log)))
		assert.Equal(w, id, line.Get("request_id").Str)
		assert.Equal(w, pod.addr, line.Get("pod").Str)
		assert.InDelta(w, 7, line.Get("first_token").Num, 0.1)
	})
}

func TestEveryAnswerHasARequestID(t *testing.T) {
	simulate(t, func(w *world) {
		pod := w.pod(func(rw http.ResponseWriter, _ *http.Request) { rw.Header().Set("X-Request-Id", "its-own") })
		w.models(pod.entry("m"))
		a := w.activator()
		const made = "^[0-9a-f]{32}$"
		for sent, want := range map[string]string{
			"req_1:a/B+=": `^req_1:a/B\+=$`, "": made, `a "b"`: made, "é": made, strings.Repeat("x", 129): made,
		} {
			got := a.post(chatPath, chat("m"), "X-Request-Id", sent).header["X-Request-Id"]
			if assert.Len(w, got, 1) {
				assert.Regexp(w, want, got[0])
			}
			assert.Equal(w, got, pod.last().Header["X-Request-Id"])
		}
		refused, listed := a.ask("unknown").header.Get("X-Request-Id"), a.get("/v1/models").header.Get("X-Request-Id")
		assert.Regexp(w, made, refused)
		assert.Regexp(w, made, listed)
		assert.NotEqual(w, refused, listed)
	})
}
