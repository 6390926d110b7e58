package clients

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/rouse-scaler/rouse/test/rig"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// fromPage is what a page sees of a streamed chat. Its headers call for a preflight.
const fromPage = `
fetch(%q + "/v1/chat/completions", {
  method: "POST",
  headers: {"Content-Type": "application/json", "Authorization": "Bearer none"},
  body: JSON.stringify({model: %q, stream: true, max_tokens: 2, messages: [{role: "user", content: "Hello"}]}),
}).then(async (r) => [r.status, r.headers.has("X-Rouse-Held-Ms") ? "held" : "warm", /\[DONE\]|model_not_found/.exec(await r.text())].join(" "), String)`

func TestPageOfAnotherOriginCallsAModel(t *testing.T) {
	t.Parallel()
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<!doctype html>") }))
	defer site.Close()
	// Ollama itself admits pages from localhost, and would refuse this one.
	origin := strings.Replace(site.URL, "127.0.0.1", "chat.test", 1)
	tab := newTab(t)
	require.NoError(t, chromedp.Do(tab, chromedp.Navigate(origin)))
	fetch := func(a *activator, model string) string {
		got, err := chromedp.Run(tab, chromedp.Evaluate[string](fmt.Sprintf(fromPage, a.url, model), chromedp.EvalAwaitPromise))
		assert.NoError(t, err)
		return got
	}

	for _, s := range []*server{llamaServer(t, "tiny"), ollamaServer(t, "tiny")} {
		assert.Equal(t, "TypeError: Failed to fetch", fetch(activate(t, nil, s), "tiny"), "without the flag, nobody speaks for a sleeping model")
		a := activate(t, []string{"--cors-origins=" + origin}, s.with(heartbeats))
		a.whileCold(s, pastHeartbeat, func() { assert.Equal(t, "200 held [DONE]", fetch(a, "tiny")) })
		assert.Equal(t, "200 warm [DONE]", fetch(a, "tiny"))
		assert.Equal(t, "404 warm model_not_found", fetch(a, "other"))
		assert.Equal(t, "TypeError: Failed to fetch", fetch(activate(t, []string{"--cors-origins=http://other.test"}, s), "tiny"))
	}
}

// newTab starts Chromium, to which every name under .test is this machine.
func newTab(t *testing.T) context.Context {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.Flag("host-resolver-rules", "MAP *.test 127.0.0.1"), chromedp.WSURLReadTimeout(rig.Patience))
	browser, closeBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(closeBrowser)
	tab, closeTab := chromedp.NewContext(browser)
	t.Cleanup(closeTab)
	return tab
}
