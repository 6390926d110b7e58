package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/rouse-scaler/rouse/internal/proxy/upstream"
)

// A duplex is one side of a tunnel.
type duplex interface {
	io.ReadWriteCloser
	CloseWrite() error
}

// tunnel joins the client to a pod that has agreed to a WebSocket, until both
// have closed or either fails.
func (x *exchange) tunnel(resp upstream.Response, p destination) error {
	pod, ok := resp.Body.(duplex)
	if !ok || !isWebSocket(x.r.Header) || !isWebSocket(resp.Header) {
		return errors.New("it switched to a protocol that was not asked for")
	}
	conn, client, err := x.control().Hijack()
	if err != nil {
		return fmt.Errorf("it switched protocols, which the client's connection cannot: %w", err)
	}
	ctx, cut := context.WithCancel(x.r.Context())
	defer cut()
	context.AfterFunc(ctx, func() { _, _ = conn.Close(), pod.Close() })

	x.answerHeader(resp, p)
	setWebSocket(x.w.Header())
	_, _ = client.WriteString("HTTP/1.1 101 Switching Protocols\r\n") // A buffer repeats its error at Flush.
	_ = x.w.Header().Write(client)
	_, _ = client.WriteString("\r\n")
	if client.Flush() != nil {
		return nil // No one is left to tell.
	}

	pump := func(to io.Writer, from io.Reader) {
		_, err := io.Copy(to, from)
		if half, ok := to.(duplex); err != nil || !ok || half.CloseWrite() != nil {
			cut()
		}
	}
	var upward sync.WaitGroup
	// The server's own reader would take the client's half-close for its departure.
	upward.Go(func() { pump(pod, io.MultiReader(io.LimitReader(client, int64(client.Reader.Buffered())), conn)) })
	pump(conn, pod)
	upward.Wait()
	return nil
}
