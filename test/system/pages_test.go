package system

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rouse-scaler/rouse/internal/config"
)

// fromPage sends a request for the model m, with a Host and one more line of headers.
func (p *program) fromPage(method, host, header string) reply {
	const request = "%s /v1/responses?model=m HTTP/1.1\r\nHost: %s\r\n%s\r\nContent-Length: 0\r\n\r\n"
	return p.raw(fmt.Sprintf(request, method, host, header))
}

func TestServeRefusesOtherSitesPages(t *testing.T) {
	w := onLoopback(t)
	pod := w.pod(nil)
	site := w.pod(nil)
	w.models(pod.entry("m"), site.service("wiki", "hosts: wiki.example"), site.service("all", `hosts: "*"`))
	a := w.start(config.Serve)

	for _, tc := range []struct{ method, host, header, want string }{
		{"POST", "localhost:8080", "Origin: https://evil.example", "403 origin_forbidden"},
		{"POST", "localhost:8080", "Origin: http://localhost:3000", "403 origin_forbidden"},
		{"POST", "localhost:8080", "Origin: null", "403 origin_forbidden"},
		{"GET", "localhost:8080", "Origin: https://evil.example", "403 origin_forbidden"},
		{"GET", "localhost:8080", "Sec-Fetch-Site: cross-site", "403 origin_forbidden"},
		{"POST", "evil.example:8080", "Origin: http://evil.example:8080", "403 host_forbidden"},
		{"POST", "localhost.evil.example", "Accept: */*", "403 host_forbidden"},
	} {
		assert.Equal(t, tc.want, a.fromPage(tc.method, tc.host, tc.header).outcome(), tc)
	}
	assert.Empty(t, pod.requests())
	assert.Zero(t, a.gauge("rouse_request_rate", "m"))

	for host, header := range map[string]string{
		"localhost:8080":            "Origin: http://localhost:8080",
		"127.0.0.1:8080":            "Origin: vscode-webview://editor",
		"[::1]:8080":                "Sec-Fetch-Site: none",
		"host.docker.internal:8080": "Accept: */*",
		"wiki.example":              "Accept: */*",
	} {
		assert.Equal(t, "200", a.fromPage("POST", host, header).outcome(), host)
	}
}

func TestServeTakesThePagesAndNamesThatAreAllowed(t *testing.T) {
	w := onLoopback(t)
	w.models(w.pod(nil).entry("m"))
	a := w.start(config.Serve, forPages("https://chat.example"))
	assert.Equal(t, "200", a.fromPage("POST", "localhost", "Origin: https://chat.example").outcome())
	assert.Equal(t, "200", a.fromPage("POST", "chat.example", "Accept: */*").outcome())
	assert.Equal(t, "403 origin_forbidden", a.fromPage("POST", "localhost", "Origin: https://evil.example").outcome())

	keyed := w.start(config.Serve, w.keyed("sk"))
	assert.Equal(t, "200", keyed.fromPage("POST", "proxied.example", "X-Api-Key: sk").outcome())
}

func TestRedirectsLeadThroughRouse(t *testing.T) {
	simulate(t, func(w *world) {
		pod := w.pod(func(rw http.ResponseWriter, r *http.Request) {
			rw.Header().Set("Location", r.URL.Query().Get("to"))
			rw.WriteHeader(http.StatusTemporaryRedirect)
		})
		w.models(pod.entry("m"), pod.entry("p", "pathPrefix: /p", "stripPrefix: true"),
			"name: wiki, pathPrefix: /wiki, stripPrefix: true, endpoints: '"+pod.addr+"'")
		a := w.activator()
		for _, tc := range []struct{ path, to, want string }{
			{"/info", "http://" + pod.addr + "/a%252Fb?q=1", "/a%2Fb?q=1"},
			{"/info", "http://" + pod.addr + "//evil.example", "/evil.example"},
			{"/info", "http://llm/a", "http://llm/a"},
			{"/namespaces/default/info", "/a", "/namespaces/default/a"},
			{"/p/info", "http://" + pod.addr + "/a", "/p/a"},
			{"/p/info", "http://llm/a", "/p/a"},
			{"/p/info", "/p/a", "/p/a"},
			{"/p/info", "a", "a"},
			{"/namespaces/default/p/info", "/p/a", "/namespaces/default/p/a"},
			{"/wiki/x", "https://llm/oauth2/start", "https://llm/oauth2/start"},
			{"/wiki/x", "http://" + pod.addr + "/a", "/wiki/a"},
			{"/p/info", "https://elsewhere.example/a", "https://elsewhere.example/a"},
		} {
			got := a.onHost("llm", http.MethodGet, tc.path+"?model=m&to="+tc.to, "")
			assert.Equal(w, tc.want, got.header.Get("Location"), tc)
		}
	})
}
