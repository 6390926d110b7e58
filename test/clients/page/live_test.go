package page

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rouse-scaler/rouse/internal/app"
)

// These tests hold the page to showing nothing as live or true that is not.

const (
	statusPath  = "/api/v1/models"
	historyPath = "/page/history"
	isLive      = `$("#link").innerText === "Live"`
	hasPlots    = `$("#total .line.ready").checkVisibility({visibilityProperty: true})`
)

// A faultyProxy passes all on to an admin port, but for one path at a time.
type faultyProxy struct {
	url   string
	fault atomic.Pointer[fault]
}

type fault struct {
	path   string
	answer http.HandlerFunc
}

func newFaultyProxy(b *browser, r *rouse) *faultyProxy {
	p := new(faultyProxy)
	p.url = intercept(b.T, r, func(next http.Handler) http.HandlerFunc {
		return func(w http.ResponseWriter, req *http.Request) {
			if f := p.fault.Load(); f != nil && f.path == req.URL.Path {
				f.answer(w, req)
				return
			}
			next.ServeHTTP(w, req)
		}
	})
	return p
}

func (p *faultyProxy) answer(path string, h http.HandlerFunc) { p.fault.Store(&fault{path, h}) }
func (p *faultyProxy) mend()                                  { p.fault.Store(nil) }

func saying(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, body) }
}

// hang answers nothing until the client leaves or the test ends.
func (b *browser) hang(_ http.ResponseWriter, req *http.Request) {
	select {
	case <-req.Context().Done():
	case <-b.Context().Done():
	}
}

func oddAnswers(b *browser) {
	proxy := newFaultyProxy(b, startRouse(b.T, []params{{"model": "llama"}}))
	b.open(proxy.url)
	for _, body := range []string{`{}`, `null`, `{"models":[null]}`, `<html>Sign in</html>`} {
		proxy.answer(statusPath, saying(body))
		b.await(`$("#lost").innerText.includes("the answer is not Rouse’s")`)
		assert.Equal(b, []any{"llama"}, b.eval(names), body)
		proxy.mend()
		b.await(isLive)
	}
}

func hangs(b *browser) {
	proxy := newFaultyProxy(b, startRouse(b.T, []params{{"model": "llama"}}))
	b.open(proxy.url)
	// Without this the request would time out, which ends "Live" too, but much later.
	b.eval(`AbortSignal.timeout = () => undefined`)
	proxy.answer(statusPath, b.hang)
	b.await(`$("#link").innerText === "No answer" && $("#lost").innerText.includes("What you see is from") && document.title === "No answer · Rouse"`)
}

func shutdown(b *browser) {
	r := startRouse(b.T, []params{{"model": "llama"}}, func(c *app.Config) { c.DrainTimeout = time.Hour })
	b.open(r.admin)
	r.ask("llama") // This keeps the process draining.
	b.await(`$("#held").innerText === "1"`)
	r.shutDown()
	b.await(`$("#link").innerText === "Not ready" && $("#lost").innerText.includes("shutting down")`)
}

// hiddenTab stands in for the browser's own signal, since a headless tab is always visible.
func hiddenTab(b *browser) {
	const setHidden = `Object.defineProperty(document, "hidden", {value: %t, configurable: true});
		document.dispatchEvent(new Event("visibilitychange")); $("#link").innerText`
	r := startRouse(b.T, []params{{"model": "llama"}})
	b.open(r.admin)
	assert.Equal(b, "Paused", b.eval(fmt.Sprintf(setHidden, true)))
	assert.Equal(b, "Paused", b.eval(fmt.Sprintf(setHidden, false)), "until an answer comes")
	b.await(isLive)
}

func lostHistory(b *browser) {
	r := startRouse(b.T, []params{{"model": "llama"}})
	proxy := newFaultyProxy(b, r)
	b.open(proxy.url)
	b.await(hasPlots)
	proxy.answer(historyPath, saying(`{}`))
	b.await(`$("#no-history").innerText.includes("could not be loaded")`)
	assert.Equal(b, []any{false, "–", "Not loaded."}, b.eval(`[`+hasPlots+`, $("#hours").innerText, $("#no-wakes").innerText]`))

	proxy.mend()
	b.await(hasPlots)
	b.eval(`AbortSignal.timeout = () => undefined`)
	proxy.answer(historyPath, b.hang)
	r.ask("llama")
	b.await(`$("#held").innerText === "1" && !` + hasPlots + ` && ` + isLive)
}

// historyOfAnother is what a Service before two scalers can give.
func historyOfAnother(b *browser) {
	proxy := newFaultyProxy(b, startRouse(b.T, []params{{"model": "llama"}}))
	other := startRouse(b.T, []params{{"model": "llama"}})
	b.open(proxy.url)
	b.await(hasPlots)
	proxy.answer(historyPath, forwardTo(b.T, other).ServeHTTP)
	b.await(`!` + hasPlots + ` && $("#no-history").hidden`)
}
