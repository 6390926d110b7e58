package system

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/app"
	"github.com/rouse-scaler/rouse/internal/fakemodel"
)

func allowing(routes ...string) func(*app.Config) {
	return func(c *app.Config) { c.AllowedRoutes = routes }
}

func TestManagementRoutesNeedTheOperatorsLeave(t *testing.T) {
	w := onLoopback(t)
	pod := w.pod(nil)
	w.models(pod.entry("m", anyRoute))
	a := w.activator(allowing("/wake_up"))
	for _, path := range []string{
		"/sleep?level=1", "/namespaces/default/sleep", "/adapters", "/start_weight_update", "/fault_tolerance/apply", "/inference/v1/abort_requests",
		"/update_weights_from_disk", "/load_lora_adapter_from_tensors", "/get_weights_by_name", "/send_weights_to_remote_instance",
		"/configure_logging", "/slow_down", "/update_weight_version", "/destroy_weights_update_group", "/hicache/storage-backend",
		"/tools", "/cors-proxy", "/props", "/models", "/api/pull", "/api/blobs/sha256:1", "/api/signout",
		"/v2/repository/models/m/unload", "/v2/systemsharedmemory/region/r/register", "/v2/cudasharedmemory", "/v2/logging",
		"/v2/trace/setting", "/v2/models/m/trace/setting",
	} {
		assert.Equal(t, "403 route_forbidden", a.post(path, chat("m")).outcome(), path)
	}
	assert.Empty(t, pod.requests())
	assert.Zero(t, a.gauge("rouse_request_rate", "m"))
	for _, path := range []string{"/wake_up", "/wake_up#", "/sleepy", "/v1/tools", "/models/m:generateContent", "/models/chat/completions", "/a%20b;c/./sleep"} {
		assert.Equal(t, "200", a.onHost("x", "POST", path, "").outcome(), path)
	}
}

func TestNoSpellingGetsRoundTheGuard(t *testing.T) {
	w := onLoopback(t)
	pod := w.pod(nil)
	w.models(pod.entry("m", "hosts: llm", "pathPrefix: /Root", anyRoute))
	a := w.activator(allowing("/wake_up"))
	w.eventually("the pod is ready", func() bool { return a.gauge("rouse_ready_pods", "m") == 1 })
	for _, path := range []string{
		"/sleep/", "//sleep", "/SLEEP", "/v1/../sleep", "/%73leep", "/%2573leep", "/sleep#", "/sleep#/../v1", "/sleep%23", "/sleep%3Fx",
		"/sleep;a=b", "/api;a/delete", "/sleep%0A", "/sleep%00.json", "/sleep%20", `/v1\..\sleep`, "/api%2Fdelete", "//host/sleep",
		"/x%23/../sleep#", "/slots/../v1", "/wake_up/../sleep", "/props#", "/x/../models/", "http://llm/sleep",
		"/Root/sleep", "/Root/./sleep#", "/%52oot/sleep", "/%" + strings.Repeat("25", 5000) + "73leep",
	} {
		assert.Equal(t, "403 route_forbidden", a.onHost("llm", "POST", path, chat("m")).outcome(), "%.50s", path)
		assert.Equal(t, "403 route_forbidden", a.onHost("other", "POST", path, chat("m")).outcome(), "%.50s", path)
	}
	for _, path := range []string{"/v2/health/../../slots?model=m", "/v2/models/m/../../../server_info#/ready?model=m", "/Root/v1/models/../../slots"} {
		assert.Equal(t, "403 route_forbidden", a.onHost("llm", "GET", path, "").outcome(), "a lookup is guarded too: %s", path)
	}
	assert.Equal(t, "204", a.onHost("llm", "OPTIONS", "/Root/sleep", "").outcome())
	assert.Empty(t, pod.requests())
}

func TestWhateverStatesAModelIsGuardedAndListed(t *testing.T) {
	w := onLoopback(t)
	ollama, byHost := w.fake(fakemodel.Config{Engine: fakemodel.Ollama, Model: "x"}, "hosts: h")
	vllm, byPrefix := w.fake(fakemodel.Config{Model: "y", SleepMode: &fakemodel.SleepMode{}}, "pathPrefix: /y", "stripPrefix: true")
	site, variant := w.pod(nil), w.pod(nil)
	w.models(byHost, byPrefix, site.service("site", "hosts: site"),
		variant.service("v", "hosts: v", "cost: 1"), variant.entry("v", "name: second", "hosts: v", "cost: 2"),
		`name: front, hosts: front, fallbackModel: x, holdTimeout: 0.3`)
	a := w.activator()

	assert.Equal(t, "403 route_forbidden", a.onHost("h", "DELETE", "/api/delete", chat("x")).outcome())
	assert.Equal(t, "403 route_forbidden", a.onHost("any", "POST", "/y/sleep#", "").outcome())
	assert.Equal(t, "403 route_forbidden", a.onHost("v", "POST", "/sleep", "").outcome(), "one variant states the model")
	assert.Equal(t, "503 wake_timeout", a.onHost("front", "DELETE", "/api/delete", chat("x")).outcome(), "a plain service's fallback is a model")
	assert.Zero(t, ollama.Stats().Managed+vllm.Stats().Managed)
	assert.Equal(t, `["v","x","y"]`, a.get("/v1/models").at("data.#.id"))
	assert.Equal(t, site.addr, a.onHost("site", "DELETE", "/api/delete", "").body)

	open := w.activator(allowing("*"))
	require.Equal(t, http.StatusOK, open.onHost("h", "DELETE", "/api/delete", chat("x")).status)
	require.Equal(t, http.StatusOK, open.onHost("any", "POST", "/y/sleep#", "").status)
	assert.Equal(t, 2, ollama.Stats().Managed+vllm.Stats().Managed, "the servers do act on those calls")
}

func TestPrefixMayStartWithAGuardedWord(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(w.pod(nil).entry("m", "pathPrefix: /tools/chat"))
		a := w.activator()
		assert.Equal(w, "200", a.post("/tools/chat"+chatPath, chat("m")).outcome())
		for _, path := range []string{"/tools", "/tools/chat", "/tools/chat/sleep", "/tools/chat/v1/load_lora_adapter", "/tools/chat/v1/../../../tools"} {
			assert.Equal(w, "403 route_forbidden", a.post(path, chat("m")).outcome(), path)
		}
	})
}
