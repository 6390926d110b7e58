package system

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/fakemodel"
)

// These tests are of what agents and browsers send that an SDK's plain call does not.

var handshake = []string{
	"Connection", "Upgrade", "Upgrade", "websocket",
	"Sec-WebSocket-Version", "13", "Sec-WebSocket-Key", "AAAAAAAAAAAAAAAAAAAAAA==",
}

func (p *program) dialSocket(target string, protocols ...string) (*websocket.Conn, error) {
	options := &websocket.DialOptions{HTTPClient: p.client, Subprotocols: protocols}
	//nolint:bodyclose // The connection owns it.
	conn, _, err := websocket.Dial(p.Context(), "ws://"+p.traffic+target, options)
	if err == nil {
		p.Cleanup(func() { _ = conn.CloseNow() })
	}
	return conn, err
}

func TestResponsesSocketThatNamesNoModelIsToldToUseHTTP(t *testing.T) {
	w := onLoopback(t)
	pod := w.pod(echoSocket)
	w.models(pod.entry("a"), pod.entry("b"), pod.entry("solo", "namespace: team"),
		w.pod(http.NotFound).entry("routed", "pathPrefix: /r", "stripPrefix: true"))
	a := w.activator()
	for _, path := range []string{
		"/v1/responses", "/openai/v1/responses", "/namespaces/team/v1/responses",
		"/r/v1/responses", "/v1/responses?model=routed",
	} {
		assert.Equal(t, "426 model_required", a.get(path, handshake...).outcome(), path)
	}
	assert.Empty(t, pod.requests())
	refused := a.get("/v1/responses?model=routed", handshake...)
	assert.NotContains(t, refused.body, "?model=", "it has named its model already")

	conn, err := a.dialSocket("/v1/responses?model=a")
	require.NoError(t, err)
	a.assertEchoes(conn)
}

func TestSocketThatNamesNoModelGoesToTheOnlyOne(t *testing.T) {
	w := onLoopback(t)
	pod := w.pod(echoSocket)
	w.models(pod.entry("a"))
	a := w.activator()
	conn, err := a.dialSocket("/v1/realtime")
	require.NoError(t, err)
	a.assertEchoes(conn)

	t.Log("a load balancer's check is still Rouse's own")
	assert.Equal(t, "200", a.get("/health").outcome())
	assert.Len(t, pod.requests(), 1)

	a.reload(pod.entry("a"), pod.entry("b"))
	refusal := a.get("/v1/realtime", handshake...)
	assert.Equal(t, "400 model_required", refusal.outcome())
	assert.Contains(t, refusal.body, "add ?model=NAME to its URL")
}

func TestVideoIsFoundByItsID(t *testing.T) {
	w := onLoopback(t)
	without := w.pod(http.NotFound)
	with := w.pod(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"id":"video_1"}`) })
	w.models(without.entry("a"), with.entry("b"), `model: asleep`)
	a := w.activator()
	for _, path := range []string{"/v1/videos/video_1", "/v1/videos/video_1/content"} {
		assert.Equal(t, "200", a.get(path).outcome())
		assert.Equal(t, path, with.last().URL.Path)
	}
	assert.Equal(t, "404 response_not_found", a.get("/v1/videos/video_2").outcome())
	assert.Zero(t, a.keda("asleep").desired())
}

func TestKeyAsASubprotocol(t *testing.T) {
	const key = "openai-insecure-api-key.sk-one"
	w := onLoopback(t)
	pod := w.pod(func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"realtime"}})
		if err == nil {
			_ = conn.CloseNow()
		}
	})
	w.models(pod.entry("a"))
	a := w.activator(w.withKeys("sk-one\n"))
	for _, tc := range []struct{ offered, passedOn, picked string }{
		{"realtime " + key + " openai-beta.realtime-v1", "realtime, openai-beta.realtime-v1", "realtime"},
		{key, "", key},
		{"other " + key, "other", key},
		{key + " openai-insecure-api-key.the-servers", "openai-insecure-api-key.the-servers", key},
	} {
		conn, err := a.dialSocket("/v1/realtime?model=a", strings.Fields(tc.offered)...)
		require.NoError(t, err, tc.offered)
		assert.Equal(t, tc.picked, conn.Subprotocol())
		assert.Equal(t, tc.passedOn, pod.last().Header.Get("Sec-WebSocket-Protocol"))
		assert.NotContains(t, fmt.Sprint(pod.last().Header), "sk-one")
	}
	for _, offered := range []string{"openai-insecure-api-key.sk-two", "openai-insecure-api-key.", "sk-one"} {
		_, err := a.dialSocket("/v1/realtime?model=a", offered)
		assert.ErrorContains(t, err, "401", offered)
	}
}

func TestLatestTagIsOptionalInEveryAPI(t *testing.T) {
	w := onLoopback(t)
	pod := w.pod(nil)
	w.models(pod.entry("llama3.2"), pod.entry("tagged:latest"), pod.entry("both"), pod.entry("both:latest"),
		pod.entry("base", "aliases: lora", "servedName: inner"))
	a := w.activator()
	for _, tc := range []struct{ path, sent, received string }{
		{chatPath, "llama3.2:latest", "llama3.2"},
		{"/v1/messages", "llama3.2:latest", "llama3.2"},
		{"/api/chat", "llama3.2:latest", "llama3.2:latest"},
		{chatPath, "tagged", "tagged:latest"},
		{chatPath, "both:latest", "both:latest"},
		{chatPath, "base:latest", "inner"},
		{chatPath, "lora:latest", "lora"},
		{"/api/chat", "lora:latest", "lora:latest"},
	} {
		require.Equal(t, "200", a.post(tc.path, chat(tc.sent)).outcome(), tc)
		assert.Equal(t, chat(tc.received), pod.last().body, tc)
	}
	assert.Equal(t, `"llama3.2"`, a.get("/v1/models/llama3.2:latest").at("id"))
	assert.Equal(t, "404 model_not_found", a.ask("llama3.2:1b").outcome())
}

func TestStrippedPrefixGetsItsSlash(t *testing.T) {
	w := onLoopback(t)
	pod := w.pod(nil)
	w.models(pod.entry("tiny", "pathPrefix: /tiny", "stripPrefix: true"),
		pod.entry("kept", "pathPrefix: /kept"),
		pod.service("app", "pathPrefix: /app", "stripPrefix: true"))
	a := w.activator()
	location := func(method, target, accept string) string {
		request := fmt.Sprintf("%s %s HTTP/1.1\r\nHost: x\r\nAccept: %s\r\n\r\n", method, target, accept)
		return a.raw(request).header.Get("Location")
	}
	assert.Equal(t, "/tiny/", location("GET", "/tiny", "*/*"))
	assert.Equal(t, "/tiny/?q=a%20b", location("GET", "/tiny?q=a%20b", "text/html"))
	assert.Equal(t, "/namespaces/default/tiny/", location("GET", "/namespaces/default/tiny", "text/html"))
	assert.Equal(t, "/app/", location("GET", "/app", "text/html,*/*;q=0.8"))
	assert.Empty(t, pod.requests())

	assert.Empty(t, location("GET", "/tiny/", "text/html"))
	assert.Empty(t, location("POST", "/tiny", "text/html"))
	assert.Empty(t, location("GET", "/kept", "text/html"))
	assert.Empty(t, location("GET", "/app", "application/json"))
	assert.Len(t, pod.requests(), 4)
}

func TestPollsKeepNoModelAwake(t *testing.T) {
	simulate(t, func(w *world) {
		pod := w.pod(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/version" {
				w.WriteHeader(http.StatusNotFound)
			}
			fmt.Fprint(w, `{"version":"1.2.3"}`)
		})
		w.models(pod.entry("m", "pathPrefix: /m", "stripPrefix: true"), `name: app, hosts: app.test`)
		a := w.activator()
		w.pass(5 * time.Second)
		assert.Equal(w, `"1.2.3"`, a.get("/m/version").at("version"))
		assert.Equal(w, http.StatusNotFound, a.get("/m/load").status, "a route that the server lacks stays missing")

		pod.kill()
		w.pass(5 * time.Second)
		assert.JSONEq(w, `{"version":"unknown"}`, a.get("/m/version").body)
		assert.Zero(w, a.gauge("rouse_request_rate", "m"))

		t.Log("a plain service means what it likes by that path")
		assert.Equal(w, "503 wake_timeout", a.onHost("app.test", "GET", "/version", "").outcome())
	})
}

func TestPollOfASleepingServerIsAnsweredAsItWould(t *testing.T) {
	w := onLoopback(t)
	llama, llamaEntry := w.fake(fakemodel.Config{Engine: fakemodel.LlamaCpp, Model: "llama", ContextLength: 9})
	w.models(llamaEntry, `model: unseen`)
	a := w.activator()
	w.eventually("it has been asked", func() bool { return a.get("/v1/models/llama").at("context_length") == "9" })
	llama.Kill()
	w.eventually("it sleeps", func() bool { return a.get("/api/ps").at("models") == "[]" })
	for path, want := range map[string]string{
		"/load":       `{"server_load":0}`,
		"/get_load":   `[]`,
		"/v1/version": `{"release":"unknown","api":"unknown"}`,
	} {
		assert.JSONEq(t, want, a.get(path+"?model=unseen").body)
		assert.Equal(t, http.StatusNotFound, a.get(path+"?model=llama").status)
	}
	assert.JSONEq(t, `{"model_stats":[]}`, a.get("/v2/models/unseen/stats").body)
}

func TestDescriptionWakesOnlyAModelThatIsNamed(t *testing.T) {
	simulate(t, func(w *world) {
		pod := w.sleepingPod(nil)
		w.models(pod.entry("m"))
		a := w.activator()
		for _, path := range []string{"/openapi.json", "/docs", "/info", "/get_model_info", "/v1/metadata"} {
			assert.Equal(w, "400 model_required", a.get(path).outcome(), path)
		}
		assert.Zero(w, a.keda("m").desired())

		time.AfterFunc(time.Second, pod.up)
		assert.Equal(w, "200", a.get("/info?model=m").outcome())
		w.pass(time.Minute)
		assert.Equal(w, "200", a.get("/info").outcome())
		assert.Zero(w, a.gauge("rouse_request_rate", "m"), "once it is up, it is no demand")
	})
}
