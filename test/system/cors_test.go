package system

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/app"
	"github.com/rouse-scaler/rouse/internal/config"
	"github.com/rouse-scaler/rouse/internal/fakemodel"
)

// Chromium makes these same calls in test/clients.

const ourPage, otherPage = "https://chat.example", "https://other.example"

func forPages(origins ...string) func(*app.Config) {
	return func(c *app.Config) { c.CORSOrigins = origins }
}

func (r reply) grant() []string { return r.header["Access-Control-Allow-Origin"] }

func TestRouseAnswersEveryPreflight(t *testing.T) {
	simulate(t, func(w *world) {
		pod := w.pod(nil)
		w.models(pod.entry("m"))
		a := w.activator(forPages(ourPage))
		w.pass(0)
		preflight := func(origin string) reply {
			return a.do(w.Context(), http.MethodOptions, chatPath, nil,
				"Origin", origin, "Access-Control-Request-Method", "POST", "Access-Control-Request-Headers", "authorization,x-stainless-os")
		}
		got := preflight(ourPage)
		assert.Equal(w, []string{ourPage}, got.grant())
		assert.Equal(w, "authorization,x-stainless-os", got.header.Get("Access-Control-Allow-Headers"))
		assert.Empty(w, preflight(otherPage).grant())
		assert.Empty(w, pod.requests())
	})
}

func TestEveryAnswerCarriesTheGrant(t *testing.T) {
	simulate(t, func(w *world) {
		hinting := w.pod(func(rw http.ResponseWriter, _ *http.Request) {
			rw.WriteHeader(http.StatusEarlyHints)
			rw.Header().Set("Vary", "Accept")
		})
		slow := w.sleepingPod(streaming(1, time.Second))
		w.models(hinting.entry("hints"), slow.entry("slow"), `model: never, holdTimeout: 1`)
		a := w.activator(forPages("*"))
		time.AfterFunc(time.Minute, slow.up)
		for _, body := range []string{chatStream("slow"), chat("hints"), chat("never"), chat("unknown"), "{"} {
			got := a.post(chatPath, body, "Origin", ourPage)
			assert.Equal(w, []string{"*"}, got.grant(), body)
			assert.Equal(w, "*", got.header.Get("Access-Control-Expose-Headers"), body)
		}
		assert.Equal(w, []string{"*"}, a.get("/v1/models", "Origin", ourPage).grant())
		assert.Equal(w, []string{"Accept", "Origin"}, a.post(chatPath, chat("hints"), "Origin", ourPage).header["Vary"])
	})
}

func TestRousesOriginsReplaceTheServers(t *testing.T) {
	w := onLoopback(t)
	_, generous := w.fake(fakemodel.Config{Engine: fakemodel.LlamaCpp, Model: "generous"})
	_, strict := w.fake(fakemodel.Config{Engine: fakemodel.Ollama, Model: "strict"})
	w.models(generous, strict)
	a := w.activator(forPages(ourPage))
	for _, name := range []string{"generous", "strict"} {
		got := a.post(chatPath, chat(name), "Origin", ourPage)
		assert.Equal(t, "200", got.outcome())
		assert.Equal(t, []string{ourPage}, got.grant())
		assert.Empty(t, a.post(chatPath, chat(name), "Origin", otherPage).grant())
	}
	assert.Equal(t, "403", a.post(chatPath, chat("strict"), "Origin", otherPage).outcome())
	assert.Equal(t, []string{otherPage}, w.activator().post(chatPath, chat("generous"), "Origin", otherPage).grant(), "without the flag, the server decides")
}

func TestOriginsAreReadAsBrowsersSpellThem(t *testing.T) {
	parse := func(text string) (config.Flags, error) {
		return config.Parse(config.Activator, []string{"--cors-origins=" + text}, func(string) string { return "" })
	}
	cfg, err := parse("HTTPS://Chat.Example:443/, http://localhost:3000,http://[::1]:80,tauri://localhost")
	require.NoError(t, err)
	assert.Equal(t, []string{ourPage, "http://localhost:3000", "http://[::1]", "tauri://localhost"}, cfg.CORSOrigins)
	for _, text := range []string{"chat.example", "localhost:3000", "https://chat.example/app", "https://*.example", "null", "https://me@chat.example"} {
		_, err := parse(text)
		assert.ErrorContains(t, err, "want origins such as", text)
	}
}
