// Package page tests the admin page in Chromium. Only cluster_test.go needs a cluster.
package page

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/admin/attention"
	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/app"
	"github.com/rouse-scaler/rouse/internal/config"
	"github.com/rouse-scaler/rouse/internal/model/wait"
)

const (
	names    = `texts("#models [data-part=model]")`
	fitsWide = `document.documentElement.scrollWidth <= document.documentElement.clientWidth`
)

// The tests share a browser, which is slow to start.
func TestInABrowser(t *testing.T) {
	chromium := startChromium(t)
	for _, test := range []struct {
		name string
		run  func(*browser)
	}{
		{"a wake is shown and remembered", wake},
		{"tokens and savings", tokensAndSavings},
		{"parked models", parkedModels},
		{"a measured capacity", measuredCapacity},
		{"names stay text", hostileNames},
		{"a failed command's output stays text", failedCommand},
		{"a command that exits at once is failing", failingAfterBackOff},
		{"a replay's report can be read", replayReport},
		{"a thousand models", thousandModels},
		{"behind a proxy that fails", behindAProxy},
		{"an activator that reports", partial},
		{"trouble in a cluster", trouble},
		{"the slow model among a thousand", slowAmongAThousand},
		{"any name finds a model", anyName},
		{"odd answers", oddAnswers},
		{"a hang", hangs},
		{"a shutdown", shutdown},
		{"a hidden tab", hiddenTab},
		{"history that does not load", lostHistory},
		{"the history of another process", historyOfAnother},
		{"a crowded page can be read", crowded},
		{"a swap and a restart on the cluster", swapAndRestart},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(newBrowser(t, chromium)) })
	}
}

func wake(b *browser) {
	llama, qwen := params{"model": "llama", "pool": "main", "window": "1h"}, params{"model": "qwen"}
	r := startRouse(b.T, []params{llama, qwen})
	b.open(r.admin)
	assert.Equal(b, []any{"Asleep", "Asleep"}, b.eval(`texts("#models .state")`))

	r.ask("llama")
	b.await(`$("#held").innerText === "1" && texts("#models .state")[0] === "Waking" && /llama\s+Waking for/.test($("#wakes").innerText)`)
	assert.Regexp(b, `main\s+1 of 2 GPUs granted\s+1\s+1\s+llama`, b.eval(`$("#pools").innerText`))
	llama["endpoints"] = startPod(b.T)
	r.setModels([]params{llama, qwen})
	b.await(`texts("#models td.replicas")[0] === "1 / 1" && $("#total .key.ready b").innerText === "1"`)

	b.open(r.admin + "/?later")
	b.await(`/^llama\s+Ready in/.test($("#wakes").innerText)`)
	b.eval(`$("#models button").click()`)
	b.await(`/V100\.0.*V0\.0H1000$/.test($(".detail .line.ready").getAttribute("d"))`) // From none to one.
	b.await(`fetch("page/history").then((r) => r.json()).then((h) => window.used = h.total.replicaHours); window.used > 0`)

	r.setModels([]params{qwen})
	b.await(names + `.join() === "qwen" && !$("#no-wakes").hidden`)
}

func hostileNames(b *browser) {
	hostile := []string{`<img src=x onerror="window.ran=1">`, `</bdi><script>window.ran=1</script>`, `a&object=b#%zz?"'`, "__proto__", strings.Repeat("W", 200)}
	var models []params
	for _, name := range hostile {
		models = append(models, params{"model": name, "pool": "main"})
	}
	r := startRouse(b.T, models)
	b.open(r.admin)
	for _, name := range hostile {
		r.ask(name)
	}
	b.await(fmt.Sprintf(`texts("#wakes li").length === %d && !$(".trend .flat") && texts(".holders bdi").length === 2`, len(hostile)))
	b.eval(`document.querySelectorAll("#models button").forEach((button) => button.click())`)
	assert.ElementsMatch(b, hostile, b.eval(names))
	assert.ElementsMatch(b, hostile, b.eval(`texts("#wakes bdi")`))
	assert.Equal(b, true, b.eval(`!window.ran && !$("main img, main script")`))
	assert.Equal(b, true, b.eval(fitsWide))
	b.resize(360, 700)
	assert.Equal(b, true, b.eval(fitsWide))
}

func failedCommand(b *browser) {
	const line = `<img src=x onerror="window.ran=1">`
	broken := params{"model": "broken", "command": []string{"sh", "-c", `echo first; echo "$1"; exit 3`, "${PORT}", line}}
	r := startRouse(b.T, []params{broken}, asServe)
	b.open(r.admin)
	r.ask("broken")
	b.await(`document.body.innerText.includes("exit status 3")`)
	b.eval(`$("#models button").click()`)
	b.await(`$(".printed pre").innerText.includes("<img")`)
	assert.Equal(b, "[broken-1] first\n[broken-1] "+line, b.eval(`$(".printed pre").innerText`))
	b.screenshot("failed")
	assert.Equal(b, true, b.eval(`!window.ran && !$("main img")`))
}

func failingAfterBackOff(b *browser) {
	broken := params{"model": "broken", "command": []string{"sh", "-c", "exit 3", "${PORT}"}}
	r := startRouse(b.T, []params{broken}, asServe)
	b.open(r.admin)
	r.ask("broken")
	b.await(`$("#models [data-part=state]").innerText === "Failing"`)
	b.await(`/^broken\s+Failed after/.test($("#wakes").innerText)`)
	assert.EqualValues(b, 1, b.eval(`$("#wakes").children.length`))
	b.screenshot("failing")
}

func asServe(c *app.Config) {
	c.Program = config.Serve
	c.Models = c.Models.ForServe()
}

func thousandModels(b *browser) {
	models := make([]params, 1000)
	for i := range models {
		models[i] = params{"model": fmt.Sprint("model-", i)}
	}
	r := startRouse(b.T, models)
	b.open(r.admin)
	assert.Equal(b, "1 to 25 of 1,000 models", b.eval(`$("#count").innerText`))

	// The last row is read, while a wake pushes it off the page.
	b.eval(`window.row = $("#models tbody:last-child"); row.querySelector("button").focus()`)
	b.press(kb.Enter)
	b.eval(`getSelection().selectAllChildren(row.querySelector("bdi")); row.scrollIntoView({block: "center"})`)
	r.ask("model-900")
	b.await(names + `[0] === "model-900"`)
	assert.Equal(b, []any{true, "model-24", false, true}, b.eval(`[row.contains(document.activeElement), getSelection().toString().trim(),
		row.querySelector(".detail").hidden, scrollY > 0 && row.getBoundingClientRect().top < innerHeight]`))

	b.press(kb.Tab + kb.Tab + kb.Enter)
	assert.Equal(b, "26 to 50 of 1,000 models", b.eval(`$("#count").innerText`))
	b.press("/777")
	assert.Equal(b, []any{"model-777"}, b.eval(names))
	b.press("x")
	assert.Equal(b, "No model matches.", b.eval(`$("#count").innerText`))
}

// behindAProxy puts the page under a long path, as kubectl proxy does.
func behindAProxy(b *browser) {
	const prefix = "/api/v1/namespaces/rouse/services/rouse-scaler:admin/proxy"
	var down atomic.Bool
	r := startRouse(b.T, []params{{"model": "llama"}})
	b.open(intercept(b.T, r, func(next http.Handler) http.HandlerFunc {
		return func(w http.ResponseWriter, req *http.Request) {
			if down.Load() {
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			http.StripPrefix(prefix, next).ServeHTTP(w, req)
		}
	}) + prefix + "/")

	const ground = `getComputedStyle(document.body).backgroundColor`
	b.prefer("dark")
	dark := b.eval(ground)
	b.prefer("light")
	assert.NotEqual(b, dark, b.eval(ground))

	down.Store(true)
	b.await(`!$("#lost").hidden && $("#lost").innerText.includes("cannot be reached (it answered 503)")`)
	assert.Equal(b, []any{"llama"}, b.eval(names), "what was known stays")
	down.Store(false)
	b.await(`$("#lost").hidden`)
}

func partial(b *browser) {
	silentScaler := listen(b.T)
	r := startRouse(b.T, []params{{"model": "llama"}}, func(c *app.Config) {
		c.GRPCListen, c.ReportTo = "", []string{silentScaler.Addr().String()}
	})
	b.open(r.admin)
	text := b.eval(`document.body.innerText`)
	assert.Contains(b, text, "are on a scaler’s page")
	assert.Contains(b, text, "No scaler takes reports")
	assert.NotRegexp(b, `desired|undefined|NaN`, text)
	_ = silentScaler.Close()
}

// trouble replaces the status, since a model file has no health and no pods to fail.
func trouble(b *browser) {
	ok := status.Condition{OK: true}
	models := []status.Model{
		{Name: "fine", State: status.Ready, Health: &status.Health{Workload: ok, Service: ok, Autoscaler: ok}},
		{Name: "loading", State: status.Waking, Wait: &status.Wait{Cause: wait.Loading, Message: "it is loading", Seconds: 75}},
		{Name: "rival", State: status.Ready, Health: &status.Health{Workload: ok, Service: ok, Autoscaler: status.Condition{Detail: "a second HPA"}}},
		{Name: "stuck", State: status.Waking, Warnings: []string{"<b>a warning</b>"},
			Wait: &status.Wait{Cause: wait.NoGPU, Message: "no GPU is free for it", Detail: "0/3 nodes are available"}},
	}
	for i := range models {
		models[i].Namespace, models[i].Model = "default", models[i].Name
	}
	attention.Mark(models)
	b.open(intercept(b.T, startRouse(b.T, []params{{"model": "llama"}}), func(next http.Handler) http.HandlerFunc {
		return func(w http.ResponseWriter, req *http.Request) {
			if req.URL.Path != "/api/v1/models" {
				next.ServeHTTP(w, req)
				return
			}
			_ = json.NewEncoder(w).Encode(status.Status{Models: models})
		}
	}))
	assert.Equal(b, []any{"stuck", "rival", "loading", "fine"}, b.eval(names))
	assert.Equal(b, []any{"No GPU is free for it", "A second HPA", "It is loading (1 min 15 s so far)", ""}, b.eval(`texts("[data-part=why]")`))
	b.eval(`$("#models button").click()`)
	assert.Regexp(b, `(?s)no_gpu.*0/3 nodes are available.*<b>a warning</b>`, b.eval(`$(".facts").innerText`))
	b.eval(`$("#state").focus()`)
	b.press("n")
	b.await(`$("#count").innerText === "2 models"`)
}

// intercept returns the URL of a proxy in front of the admin port.
func intercept(t *testing.T, r *rouse, wrap func(next http.Handler) http.HandlerFunc) string {
	server := httptest.NewServer(wrap(forwardTo(t, r)))
	t.Cleanup(server.Close)
	return server.URL
}

func forwardTo(t *testing.T, r *rouse) http.Handler {
	target, err := url.Parse(r.admin)
	require.NoError(t, err)
	return &httputil.ReverseProxy{Transport: client.Transport, Rewrite: func(req *httputil.ProxyRequest) { req.SetURL(target) }}
}
