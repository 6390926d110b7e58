package proxy

import (
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/rouse-scaler/rouse/internal/model"
)

// lacksSlash reports whether a server's page is asked for by a stripped prefix alone.
// A browser would look for that page's relative links outside the prefix.
func (x *exchange) lacksSlash() bool {
	atBareRoot := x.routed != nil && x.route.Path == "/" && x.route.Stripped() != "" &&
		!strings.HasSuffix(x.r.URL.Path, "/")
	if !atBareRoot || x.r.Method != http.MethodGet || isWebSocket(x.r.Header) {
		return false
	}
	// A plain service may have an API there, whose clients follow no redirect.
	return !x.routed.Settings.Plain || strings.Contains(x.r.Header.Get("Accept"), "text/html")
}

func (x *exchange) addSlash() {
	x.header().Set("Location", x.route.Stripped()+x.route.Target())
	x.w.WriteHeader(http.StatusTemporaryRedirect)
}

// relocate makes a redirect to the server's own routes lead through Rouse. The
// server knows neither the address that the client called nor what was stripped from the path.
func (x *exchange) relocate(h http.Header, p destination) {
	if h["Location"] == nil {
		return
	}
	to, err := url.Parse(h.Get("Location"))
	if err != nil {
		return
	}
	atPod := namesPod(to.Host, p.Addr)
	atClientsHost := strings.EqualFold(to.Host, x.r.Host)
	fromRoot := to.Host == "" && strings.HasPrefix(to.Path, "/")
	prefix := missingPrefix(to.Path, x.route.Stripped(), p.Settings.PathPrefix)
	// A plain service may mean another route of the same host, such as a page to sign in.
	lacksPrefix := prefix != "" && !p.Settings.Plain && (atClientsHost || fromRoot)
	if !atPod && !lacksPrefix {
		return
	}

	// With a second slash, the path would name a host.
	location := prefix + "/" + strings.TrimLeft(to.RequestURI(), "/")
	if to.Fragment != "" {
		location += "#" + to.EscapedFragment()
	}
	h.Set("Location", location)
}

// missingPrefix returns what a path lacks of the stripped prefix. A server may have
// been told all of that, or only its model's pathPrefix.
func missingPrefix(path, stripped, own string) string {
	switch {
	case stripped != "" && model.Under(path, stripped):
		return ""
	case own != "" && model.Under(path, own):
		return strings.TrimSuffix(stripped, own)
	}
	return stripped
}

func namesPod(host, addr string) bool {
	ip, port, _ := net.SplitHostPort(addr)
	return host == addr || ip == "127.0.0.1" && host == "localhost:"+port
}
