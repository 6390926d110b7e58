package system

import (
	"fmt"
	"net/http"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/rouse-scaler/rouse/internal/app"
	"github.com/rouse-scaler/rouse/internal/fakemodel"
)

func TestListsSleepingModels(t *testing.T) {
	w := onLoopback(t)
	w.models(`model: b, aliases: [org/a], contextLength: 8192`, `model: c`)
	a := w.activator()
	const known = `"context_length":8192,"max_model_len":8192,"max_input_tokens":8192,"meta":{"n_ctx":8192},`
	card := func(name, length string) string {
		return fmt.Sprintf(`{%s"id":%q,"object":"model","created":0,"owned_by":"default","state":"asleep",
			"type":"model","display_name":%[2]q,"created_at":"1970-01-01T00:00:00Z"}`, length, name)
	}
	assert.JSONEq(t, `{"object":"list","has_more":false,"data":[`+card("b", known)+","+card("c", "")+","+card("org/a", known)+"]}", a.get("/v1/models").body)

	assert.Equal(t, `[["models/b","models/c","models/org/a"],[8192,8192]]`, a.get("/v1beta/models").at("[models.#.name,models.#.inputTokenLimit]"))
	assert.Equal(t, a.get("/v1beta/models").body, a.get("/v1/models", "X-Goog-Api-Client", "sdk").body)
	assert.Equal(t, `"models/org/a"`, a.get("/v1beta/models/org/a").at("name"))
	assert.Equal(t, "404 model_not_found", a.get("/v1beta/models/d").outcome())

	assert.Equal(t, `["b","c","org/a"]`, a.get("/api/tags").at("models.#.name"))
	assert.Regexp(t, `^"[0-9a-f]{64}"$`, a.get("/api/tags").at("models.0.digest"))
	assert.Equal(t, `[]`, a.get("/api/ps").at("models"))
	assert.Equal(t, "8192", a.post("/api/show", `{"model":"","name":"b:latest"}`).at(`model_info.unknown\.context_length`))
	assert.Equal(t, "404 model_not_found", a.post("/api/show", chat("d")).outcome())
	assert.Equal(t, "8192", a.get("/props?model=b").at("default_generation_settings.n_ctx"))
}

func TestLookingWakesNothing(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(`model: m, hosts: llm`, `model: under, pathPrefix: /under`, `model: stripped, pathPrefix: /stripped, stripPrefix: true`)
		a := w.activator()
		for name, at := range map[string]struct{ host, prefix string }{"m": {"llm", ""}, "under": {"x", "/under"}, "stripped": {"x", "/stripped"}} {
			pushes := a.keda(name).listen()
			for _, call := range [][2]string{
				{"HEAD", "/"}, {"GET", "/api/tags"}, {"GET", "/api/ps"}, {"GET", "/api/version"}, {"POST", "/api/show"}, {"GET", "/props"},
				{"GET", "/v1/models"}, {"GET", "/models"}, {"GET", "/v1/models/" + name}, {"GET", "/v1beta/models"}, {"GET", "/v1beta/models/" + name},
				{"GET", "/ping"}, {"POST", "/ping"}, {"GET", "/health"}, {"GET", "/v1/health"}, {"GET", "/v1/health/ready"}, {"GET", "/health_generate"},
				{"GET", "/version"}, {"GET", "/v1/version"}, {"GET", "/load"}, {"GET", "/get_load"},
				{"GET", "/v2/models/" + name + "/stats"},
			} {
				assert.Equal(w, http.StatusOK, a.onHost(at.host, call[0], at.prefix+call[1], chat(name)).status, "%s %v", name, call)
				assert.Equal(w, http.StatusOK, a.onHost("shared", call[0], call[1]+"?model="+name, chat(name)).status, "%s %v", name, call)
			}
			assert.Zero(w, a.keda(name).desired(), name)
			assert.Zero(w, pushes.n(), name)
		}
		assert.Equal(w, "200", a.get("/").outcome())
		assert.Equal(w, `["under"]`, a.get("/under/v1/models").at("data.#.id"))
	})
}

func TestGRPCHealthWakesNothing(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(`model: m`)
		a := w.activator()
		conn := w.grpcClient(a.traffic)
		const service = "/inference.GRPCInferenceService/"
		for _, method := range []string{"ServerLive", "ServerReady", "ModelReady"} {
			var well wrapperspb.BoolValue
			require.NoError(w, conn.Invoke(w.Context(), service+method, wrapperspb.String("m"), &well))
			assert.True(w, well.GetValue(), method)
		}
		err := conn.Invoke(w.Context(), service+"ModelReady", wrapperspb.String("other"), new(wrapperspb.BoolValue))
		assert.Equal(w, codes.NotFound, status.Code(err))
		assert.Equal(w, healthpb.HealthCheckResponse_SERVING, must(healthpb.NewHealthClient(conn).Check(w.Context(), nil)).GetStatus())
		assert.Zero(w, a.keda("m").desired())
	})
}

func TestPlainServiceKeepsItsOwnPaths(t *testing.T) {
	simulate(t, func(w *world) {
		site := w.pod(http.NotFound)
		w.models(`model: m`, site.service("site", `hosts: "*.site"`))
		a := w.activator()
		paths := []string{"/", "/ping", "/api/tags", "/api/ps", "/api/version", "/props", "/models"}
		for _, path := range paths {
			assert.Equal(w, http.StatusNotFound, a.onHost("my.site", "GET", path, "").status, path)
		}
		assert.Len(w, site.requests(), len(paths), "Rouse asks it nothing of its own")
		assert.EqualValues(w, len(paths), a.metric(`rouse_requests_total{code="404",model_name="site",namespace="default"}`))
	})
}

func TestRemembersWhatServersSaid(t *testing.T) {
	w := onLoopback(t)
	vllm, vllmEntry := w.fake(fakemodel.Config{Model: "vllm", ContextLength: 1000}, "aliases: lora")
	llama, llamaEntry := w.fake(fakemodel.Config{Engine: fakemodel.LlamaCpp, Model: "llama", ContextLength: 2000})
	ollama, _ := w.fake(fakemodel.Config{Engine: fakemodel.Ollama, Model: "inner", ContextLength: 3000})
	stated, statedEntry := w.fake(fakemodel.Config{Model: "stated", ContextLength: 9}, "contextLength: 4000")
	w.models(vllmEntry, llamaEntry, statedEntry, entry("ollama", []*pod{{addr: ollama.Addr()}}, "servedName: inner"))
	a := w.activator()
	require.Equal(t, "200", a.post("/api/chat", chat("ollama")).outcome())
	lengths := func() string { return a.get("/v1/models").at("data.#.context_length") }
	w.eventually("all have been asked", func() bool { return lengths() == "[2000,1000,3000,4000,1000]" })

	t.Log("a pod that is up answers for itself, unless it lacks the route")
	show, props := a.post("/api/show", chat("ollama")), a.get("/props?model=llama")
	assert.Equal(t, ollama.Addr(), show.header.Get("X-Fake-Addr"))
	assert.Equal(t, llama.Addr(), props.header.Get("X-Fake-Addr"))
	assert.Equal(t, "1000", a.post("/api/show", chat("vllm")).at(`model_info.unknown\.context_length`))
	assert.Equal(t, "200", a.get("/health?model=ollama").outcome())
	assert.Equal(t, `[1073741824,3000]`, a.get("/api/ps").at(`models.#(name="ollama").[size_vram,context_length]`))
	assert.Zero(t, a.gauge("rouse_request_rate", "llama")+a.gauge("rouse_request_rate", "vllm"))

	for _, server := range []*fakemodel.Server{vllm, llama, ollama, stated} {
		server.Kill()
	}
	w.eventually("all sleep", func() bool { return a.get("/api/ps").at("models") == "[]" })
	assert.Equal(t, "[2000,1000,3000,4000,1000]", lengths())
	assert.JSONEq(t, props.body, a.get("/props?model=llama").body)
	assert.Equal(t, show.at("[model_info,capabilities]"), a.post("/api/show", chat("ollama")).at("[model_info,capabilities]"))
	assert.Equal(t, `"`+fakemodel.OllamaVersion+`"`, a.get("/api/version").at("version"))
	assert.Equal(t, "1073741824", a.get("/api/tags").at(`models.#(name="ollama").size`))
}

func TestLookupsTakeNoRoomOnAPod(t *testing.T) {
	simulate(t, func(w *world) {
		pod := w.pod(func(rw http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost {
				working(time.Minute)(rw, r)
			}
			fmt.Fprint(rw, "the pod's")
		})
		w.models(pod.entry("m", "maxConcurrency: 1"))
		a := w.activator()
		a.begin(chat("m"))
		w.pass(time.Second)
		assert.Equal(w, "the pod's", a.get("/props").body)
	})
}

func TestLimitedKeySeesOnlyItsNamespaces(t *testing.T) {
	w := onLoopback(t)
	_, secret := w.fake(fakemodel.Config{Engine: fakemodel.Ollama, Model: "secret"})
	w.models(secret, `model: ours, namespace: team`, `model: also, namespace: team`)
	file := filepath.Join(w.TempDir(), "keys")
	w.write(file, "sk-all\nsk-team team\n")
	a := w.activator(func(c *app.Config) { c.APIKeysFile = file })
	w.eventually("the server has been asked", func() bool {
		return a.get("/api/version", "X-Api-Key", "sk-all").at("version") == `"`+fakemodel.OllamaVersion+`"`
	})
	for _, path := range []string{"/v1/models", "/v1beta/models", "/api/tags", "/api/ps", "/api/version"} {
		got := a.get(path, "X-Api-Key", "sk-team")
		assert.Equal(t, "200", got.outcome())
		assert.NotContains(t, got.body, "secret", path)
		assert.NotContains(t, got.body, fakemodel.OllamaVersion, path)
		assert.Equal(t, "401 invalid_api_key", a.get(path).outcome(), path)
	}
	assert.Equal(t, "404 model_not_found", a.post("/api/show", chat("secret"), "X-Api-Key", "sk-team").outcome())
	assert.Equal(t, "404 model_not_found", a.get("/props?model=secret", "X-Api-Key", "sk-team").outcome())
	assert.Equal(t, "401 invalid_api_key", a.post("/api/show", chat("secret")).outcome())
}

func TestListUnderAPrefixKeepsToTheSettings(t *testing.T) {
	simulate(t, func(w *world) {
		server := w.pod(nil)
		w.models(server.entry("m", "pathPrefix: /m", "stripPrefix: true", "servedName: inner", "contextLength: 4000"))
		a := w.activator()
		w.pass(0)
		assert.Contains(w, a.get("/m/v1/models").body, `"context_length":4000`)
		assert.Equal(w, "200", a.get("/m/v1/models/m").outcome())
		assert.Equal(w, "404 model_not_found", a.get("/m/v1/models/nonsense").outcome())
		assert.Empty(w, server.requests())
	})
}

func TestCatchAllOfAnotherNamespaceTakesNoDiscovery(t *testing.T) {
	simulate(t, func(w *world) {
		stranger := w.pod(nil)
		w.models("model: m", stranger.service("site", "namespace: zz", `hosts: "*"`))
		a := w.activator()
		for _, path := range []string{"/api/tags", "/api/ps", "/api/version", "/models", "/v1beta/models", "/props?model=m"} {
			assert.Equal(w, "200", a.get(path).outcome(), path)
		}
		assert.Equal(w, "200", a.onHost("llm", http.MethodHead, "/", "").outcome())
		assert.Empty(w, stranger.requests())
		assert.Equal(w, stranger.addr, a.get("/").body)
	})
}
