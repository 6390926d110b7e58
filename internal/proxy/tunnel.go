package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/rouse-scaler/rouse/internal/proxy/upstream"
)

// closeGrace is how long a tunnel outlasts the first side to close it.
const closeGrace = 2 * time.Second

// A duplex is one side of a tunnel.
type duplex interface {
	io.ReadWriteCloser
	CloseWrite() error
}

// tunnel joins the client to a pod that has agreed to a WebSocket, until either
// side has gone.
func (x *exchange) tunnel(resp upstream.Response, p destination) error {
	pod, ok := resp.Body.(duplex)
	if !ok || !isWebSocket(x.r.Header) || !isWebSocket(resp.Header) {
		return errors.New("it switched to a protocol that was not asked for")
	}
	conn, client, err := x.control().Hijack()
	if err != nil {
		return fmt.Errorf("it switched protocols, which the client's connection cannot: %w", err)
	}
	ctx, cut := context.WithCancel(x.ctx)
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
		err := copyPatiently(to, from, cut)
		if half, ok := to.(duplex); !errors.Is(err, io.EOF) || !ok || half.CloseWrite() != nil {
			cut()
		}
		// A WebSocket has no use for one direction alone. This lets the last frames through.
		time.AfterFunc(closeGrace, cut)
	}
	var upward sync.WaitGroup
	// The server's own reader would take the client's half-close for its departure.
	upward.Go(func() { pump(pod, io.MultiReader(io.LimitReader(client, int64(client.Reader.Buffered())), conn)) })
	pump(conn, pod)
	upward.Wait()
	return nil
}

// copyPatiently copies until the reader ends. It calls stuck if a write takes too
// long, since the reader's end could not be seen behind it.
func copyPatiently(to io.Writer, from io.Reader, stuck func()) error {
	var p patience
	watchdog := time.AfterFunc(readStall, stuck)
	buffer := make([]byte, 16<<10)
	for {
		watchdog.Stop()
		n, err := from.Read(buffer)
		if n > 0 {
			watchdog.Reset(time.Until(p.deadline(time.Now(), n)))
			if _, failed := to.Write(buffer[:n]); failed != nil {
				err = failed
			}
		}
		if err != nil {
			watchdog.Stop()
			return err
		}
	}
}
