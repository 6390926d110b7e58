package proxy

import (
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/rouse-scaler/rouse/internal/proxy/upstream"
)

// prepareHeader turns the client's headers into the pod's, in place.
func (x *exchange) prepareHeader() {
	h := x.r.Header
	if x.beat.started() {
		delete(h, "Accept-Encoding") // The answer has begun uncompressed.
	}
	if x.prepared {
		return
	}
	x.prepared = true

	// Java's client offers an upgrade to h2c. Such a tunnel would carry further
	// requests past routing, so only WebSockets get one.
	socket, trailers := isWebSocket(h), httpguts.HeaderValuesContainsToken(h["Te"], "trailers")
	dropHopByHop(h)
	delete(h, "Expect") // Rouse has answered it.
	delete(h, "Content-Length")
	delete(h, "Host") // HTTP/2 can carry one beside its :authority.
	if x.granted() && !x.spec.Settings.Plain {
		delete(h, "Origin") // Ollama would refuse it.
	}
	if socket {
		setWebSocket(h)
	}
	if trailers {
		h["Te"] = []string{"trailers"} // gRPC servers insist.
	}
	setForwarded(x.r)
}

// setForwarded adds this hop to the chains, and keeps what an ingress in front
// said of the original host and scheme.
func setForwarded(r *http.Request) {
	client, _, err := net.SplitHostPort(r.RemoteAddr)
	if err != nil {
		client = "unknown"
	}
	h, values := r.Header, []string{client, r.Host, "http"}
	if chain := h["X-Forwarded-For"]; chain != nil {
		values[0] = strings.Join(chain, ", ") + ", " + client
	}
	if r.TLS != nil {
		values[2] = "https"
	}
	for i, key := range [...]string{"X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if i == 0 || h[key] == nil {
			h[key] = values[i : i+1 : i+1]
		}
	}
	if chain := h["Forwarded"]; chain != nil {
		if strings.Contains(client, ":") {
			client = `"[` + client + `]"`
		}
		h.Set("Forwarded", strings.Join(chain, ", ")+", for="+client)
	}
}

// answerHeader passes on the pod's headers, and adds Rouse's.
func (x *exchange) answerHeader(resp upstream.Response, p destination) {
	dropHopByHop(resp.Header)
	x.relocate(resp.Header, p)
	x.copyHeader(resp.Header)
	h := x.header()
	if other := x.servedInPlace(p); other != "" {
		h.Set("X-Rouse-Served-By", other)
	}
	if len(resp.Trailer) > 0 {
		h["Trailer"] = slices.Sorted(maps.Keys(resp.Trailer))
	}
	if h["Content-Type"] == nil {
		h["Content-Type"] = nil // Or the server would guess one.
	} else if resp.Streamed() {
		h["X-Accel-Buffering"] = []string{"no"} // For an nginx in front.
	}
}

// header returns the headers of the answer, with those that Rouse adds to any.
func (x *exchange) header() http.Header {
	h := x.w.Header()
	// The rest of an HTTP/1 upload would be taken for the next request.
	if x.Draining() || x.r.ProtoMajor == 1 && (!x.body.Arrived() || x.body.Err() != nil) {
		h.Set("Connection", "close")
	}
	if x.held > 0 {
		setHeld(h, x.held)
	}
	return h
}

func setHeld(h http.Header, held time.Duration) {
	h.Set("X-Rouse-Held-Ms", strconv.FormatInt(held.Milliseconds(), 10))
}

// Inform passes on an answer such as 103 Early Hints.
func (x *exchange) Inform(status int, from http.Header) {
	if x.beat.started() || !x.r.ProtoAtLeast(1, 1) {
		return
	}
	dropHopByHop(from)
	h := x.w.Header()
	own := h.Clone()
	x.copyHeader(from)
	x.w.WriteHeader(status)
	clear(h)
	maps.Copy(h, own)
}

// dropHopByHop takes out the headers that are about one connection.
func dropHopByHop(h http.Header) {
	for _, list := range h["Connection"] {
		for name := range strings.SplitSeq(list, ",") {
			h.Del(strings.TrimSpace(name))
		}
	}
	for name := range h {
		switch name {
		case "Connection", "Proxy-Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization", "Te", "Trailer", "Transfer-Encoding", "Upgrade":
			delete(h, name)
		}
	}
}

func isWebSocket(h http.Header) bool {
	return httpguts.HeaderValuesContainsToken(h["Connection"], "upgrade") && strings.EqualFold(h.Get("Upgrade"), "websocket")
}

func setWebSocket(h http.Header) {
	h["Connection"], h["Upgrade"] = []string{"Upgrade"}, []string{"websocket"}
}
