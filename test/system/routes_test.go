package system

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

const (
	forbidden = "403 route_forbidden"
	anyRoute  = `routes: "*"`
)

// call sends "METHOD PATH" with a body that names the model m.
func (p *program) call(host, route string) reply {
	method, path, _ := strings.Cut(route, " ")
	return p.onHost(host, method, path, chat("m"))
}

func TestUnknownRoutesAreRefusedAndWakeNothing(t *testing.T) {
	simulate(t, func(w *world) {
		pod := w.pod(nil)
		w.models(pod.entry("m", "hosts: llm"), w.pod(nil).entry("other"))
		a := w.activator()
		for _, route := range []string{
			"POST /weights_checker", "POST /weight_checker", "POST /release_kv_cache_memory", "POST /v1/omni/sleep",
			"POST /v1/set_lora", "POST /api/me", "POST /api/codex/api/delete", "POST /vllm.Control/Shutdown",
			"POST /next_years_route", "GET /next_years_route", "POST /v1/next_years_route", "POST /bundle.js",
			"PUT /v1/chat/completions", "DELETE /v1/models/m", "POST /v1/responses/flush",
			// Each of these starts or ends like a route that passes.
			"POST /v1/files/../../next", "POST /v1/files/%2e%2e/%2e%2e/next", "POST /next#/models/m:predict",
			"POST /next%3F/models/m:predict", "GET /next;.js", "GET /next#.js", "GET /v1/files/..%5C..%5Cnext",
		} {
			for _, host := range []string{"llm", "any"} {
				got := a.call(host, route)
				assert.Equal(w, forbidden, got.outcome(), "%s on %s", route, host)
				assert.Contains(w, got.body, "the setting routes", route)
			}
		}
		assert.Equal(w, forbidden, a.post("/next_years_route", "{}").outcome(), "naming a model would not help")
		assert.Equal(w, "204", a.call("llm", "OPTIONS /next_years_route").outcome())
		assert.Empty(w, pod.requests())
		assert.Zero(w, a.gauge("rouse_request_rate", "m"))
	})
}

func TestKnownRoutesPass(t *testing.T) {
	simulate(t, func(w *world) {
		pod := w.pod(nil)
		w.models(pod.entry("m"))
		a := w.activator()
		for _, route := range []string{
			"POST /v1/chat/completions/", "POST /v1/chat/completions/batch", "GET /v1/files", "DELETE /v1/files/f-1",
			"POST /v1/vector_stores/vs_1/search", "POST /v1/messages/count_tokens", "POST /api/embed", "POST /infill",
			"POST /", "POST /generate_stream", "POST /embed_sparse", "GET /info", "PUT /encode", "POST /v1/ranking",
			"POST /v1beta/models/m:generateContent", "POST /v1beta/models/m%3AcountTokens", "POST /v1/models/m:predict",
			"POST /v2/models/m/versions/1/infer", "GET /v2/models/m", "POST /openai/v1/responses",
			"POST /openai/deployments/m/chat/completions", "POST /v1beta/openai/embeddings",
			"POST /v1/projects/p/locations/l/publishers/anthropic/models/m:rawPredict",
		} {
			assert.Equal(w, pod.addr, a.call("any", route).body, route)
		}
	})
}

func TestSettingOpensFurtherRoutesOfItsModelOnly(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(
			w.pod(nil).entry("some", "routes: [/Custom/, /v1/extra]"),
			w.pod(nil).entry("all", anyRoute),
			w.pod(nil).entry("none"),
			w.sleepingPod(nil).entry("asleep", "routes: /custom", "fallbackModel: none", "holdTimeout: 1"))
		a := w.activator()
		for _, tc := range []struct{ model, path, want string }{
			{"some", "/custom", "200"},
			{"some", "/v1/extra/below", "200"},
			{"some", "/customer", forbidden},
			{"some", "/custom/../other", forbidden},
			{"all", "/anything", "200"},
			{"all", "/sleep", forbidden},
			{"all", "/weights_checker", forbidden},
			{"none", "/custom", forbidden},
			{"asleep", "/custom", "503 wake_timeout"},
		} {
			assert.Equal(w, tc.want, a.onHost("any", http.MethodPost, tc.path, chat(tc.model)).outcome(), tc)
		}
	})
}

func TestKnownRoutesPassWhateverThePrefixAndTheName(t *testing.T) {
	simulate(t, func(w *world) {
		pod := w.pod(nil)
		w.models(
			pod.entry("embed", "pathPrefix: /embed", "stripPrefix: true"),
			pod.entry("a", "pathPrefix: /a", "stripPrefix: true"),
			pod.entry("v1", "hosts: llm", "pathPrefix: /v1"),
			pod.entry("spaced", "aliases: [my model, Qwen/Qwen3]"))
		a := w.activator()
		for _, path := range []string{
			"/embed/embeddings", "/embed/embed_sparse", "/embeddings?model=embed", "/a/api/chat",
			"/openai/deployments/Qwen%2FQwen3/chat/completions", "/v2/models/my%20model/infer",
		} {
			assert.Equal(w, "200", a.post(path, "{}").outcome(), path)
		}
		assert.Equal(w, "200", a.onHost("llm", http.MethodPost, "/v1/messages", "{}").outcome())
		for _, path := range []string{"/embed/next", "/a/v1/files/%2e%2e/%2e%2e/next", "/a/next%20/models/m:predict"} {
			assert.Equal(w, forbidden, a.post(path, "{}").outcome(), path)
		}
	})
}

func TestServersOwnPageLoadsUnderItsRoute(t *testing.T) {
	simulate(t, func(w *world) {
		pod := w.pod(nil)
		w.models(
			pod.entry("m", "hosts: llm"),
			pod.entry("stripped", "pathPrefix: /stripped", "stripPrefix: true"),
			pod.entry("kept", "pathPrefix: /kept"))
		a := w.activator()
		for _, file := range []string{"/", "/bundle.js", "/_app/immutable/assets/0.css", "/favicon.ico", "/docs"} {
			assert.Equal(w, pod.addr, a.onHost("llm", http.MethodGet, file, "").body, file)
			assert.Equal(w, pod.addr, a.get("/stripped"+file).body, file)
			assert.Equal(w, pod.addr, a.get("/kept"+file).body, file)
		}
		assert.Equal(w, forbidden, a.get("/bundle.js?model=m").outcome())
		assert.Equal(w, forbidden, a.get("/kept/next").outcome())
		assert.Equal(w, forbidden, a.get("/kept/slots/0.json").outcome())
	})
}
