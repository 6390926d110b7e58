package proxy

import (
	"net/http"
	"time"

	"github.com/rouse-scaler/rouse/internal/proxy/memory"
)

// freeHeaderBytes is the size up to which a request's head is not counted. The
// memory that is allowed for each connection covers that much.
const freeHeaderBytes = 8 << 10

// chargeHead counts an unusually large request line or set of headers.
func (x *exchange) chargeHead() error {
	const perValue = 96 // For its place in the map.
	size := 2 * len(x.r.RequestURI)
	for name, values := range x.r.Header {
		for _, value := range values {
			size += perValue + len(name) + len(value)
		}
	}
	if size <= freeHeaderBytes {
		return nil
	}
	return x.account.Take(int64(size))
}

// Evict ends the request, wherever it is waiting, so that another can have its memory.
func (x *exchange) Evict() { x.interrupt(memory.ErrNoRoom, time.Now()) }

// interrupt may be called from any goroutine. A write to the client has until the deadline.
func (x *exchange) interrupt(cause error, deadline time.Time) {
	x.cancel(cause)
	x.body.Interrupt(cause)
	if x.answering.Load() {
		_ = x.control().SetWriteDeadline(deadline)
	}
}

// isStream reports whether a request counts towards the limit on connections
// by itself, as it shares its connection or takes it over.
func isStream(r *http.Request) bool { return r.ProtoMajor > 1 || r.Header["Upgrade"] != nil }
