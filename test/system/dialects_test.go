package system

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"
)

// The official SDKs read these same answers in test/clients.

func TestErrorsTakeTheFormOfTheirAPI(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(`model: m, holdTimeout: 1`)
		a := w.activator()
		const message = `"The model \"m\" was not ready within 1s: it is loading. Try again, or raise its holdTimeout."`
		const (
			openAI    = `{"error":{"message":%s,"type":"server_error","param":null,"code":"wake_timeout","cause":"loading"}}`
			anthropic = `{"type":"error","error":{"message":%s,"type":"overloaded_error","param":null,"code":"wake_timeout","cause":"loading"}}`
			plain     = `{"error":%s,"code":"wake_timeout","cause":"loading"}`
			gemini    = `{"error":{"code":503,"message":%s,"status":"UNAVAILABLE","details":[
				{"@type":"type.googleapis.com/google.rpc.ErrorInfo","reason":"wake_timeout","domain":"rouse","metadata":{"cause":"loading"}}]}}`
		)
		for path, want := range map[string]string{
			chatPath: openAI, "/v1/responses": openAI, "/v1beta/openai/chat/completions": openAI, "/api/v1/chat/completions": openAI, "/v2/rerank": openAI,
			"/v1/messages": anthropic, "/v1/messages/count_tokens": anthropic, "/v1/projects/p/publishers/anthropic/models/m:rawPredict": anthropic,
			"/v1beta/models/m:generateContent": gemini, "/v1/models/m:embedContent": gemini, "/v1beta/models/m:predict": gemini,
			"/api/chat": plain, "/namespaces/default/api/embed": plain, "/v1/models/m:predict": plain, "/v2/models/m/infer": plain,
		} {
			got := a.post(path, chat("m"))
			assert.Equal(w, http.StatusServiceUnavailable, got.status, path)
			assert.JSONEq(w, fmt.Sprintf(want, message), got.body, path)
		}
		assert.Equal(w, `["error","not_found_error"]`, a.get("/v1/models/other", "Anthropic-Version", "2023-06-01").at("[type,error.type]"))
	})
}

func TestLateErrorsTakeTheFormOfTheirAPI(t *testing.T) {
	for path, want := range map[string]string{
		chatPath:                       `["too long"]`,
		"/v1/messages":                 `error ["error","too long"]`,
		"/v1/responses":                `error ["error","too long","too long"]`,
		"/v2/models/m/generate_stream": `["too long"]`,
	} {
		t.Run(path, func(t *testing.T) {
			simulate(t, func(w *world) {
				pod := w.sleepingPod(func(rw http.ResponseWriter, _ *http.Request) {
					http.Error(rw, `{"error": {"message": "too long"}}`, http.StatusBadRequest)
				})
				w.models(pod.entry("m"))
				time.AfterFunc(25*time.Second, pod.up)
				got := w.activator().post(path, chatStream("m"), "Accept", "text/event-stream")
				event, data, _ := strings.Cut(strings.TrimPrefix(got.body, ": waiting for the model\n"), "data: ")
				if path == "/v1/responses" {
					_, failed, _ := strings.Cut(data, "event: response.failed\ndata: ")
					assert.Equal(w, "too long", gjson.Get(failed, "response.error.message").Str)
				}
				fields := "[type,message,error.message]"
				if strings.HasPrefix(path, "/v2/") {
					fields = "[error]"
				}
				assert.Equal(w, want, strings.TrimSpace(strings.TrimSpace(strings.TrimPrefix(event, "event: "))+" "+gjson.Get(data, fields).Raw))
			})
		})
	}
}
