package proxy

import (
	"net/http"
	"strings"
	"time"
)

// serveMirror counts a copy of a request that went elsewhere. The gateway
// throws the answer away, so whatever is wrong with the request, it is 204.
func (x *exchange) serveMirror(s scope) {
	x.header()
	if x.resolve(s) == nil {
		x.model.Meter.Arrive(time.Now())
		x.status = http.StatusNoContent
		x.depart()
	}
	x.body.Discard()
	x.w.WriteHeader(http.StatusNoContent)
}

// unshadow undoes the suffix that Envoy gives the host of a mirrored request.
func unshadow(host string) string { return strings.TrimSuffix(host, "-shadow") }
