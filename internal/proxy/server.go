package proxy

import (
	"net/http"

	"github.com/rouse-scaler/rouse/internal/proxy/body"
)

// Attach makes h the handler of a server, and gives that the protocols and the
// limits on which the memory account relies.
func (h *Handler) Attach(server *http.Server) {
	server.Handler, server.ConnContext, server.ConnState = h, h.connections.accept, h.connections.track
	server.Protocols = new(http.Protocols)
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	// One connection may carry more calls than the memory account can hold, so that
	// held calls cannot take all its streams. Its window must stay under 2 GiB.
	maxStreams := min(h.MaxConnections/2, 30_000)
	server.HTTP2 = &http.HTTP2Config{
		MaxConcurrentStreams:      maxStreams,
		MaxReadFrameSize:          16 << 10,
		MaxReceiveBufferPerStream: body.StreamBuffer,
		// With room for every stream's window, held calls cannot block the others.
		MaxReceiveBufferPerConnection: (maxStreams + 1) * body.StreamBuffer,
	}
}
