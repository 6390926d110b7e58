package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rouse-scaler/rouse/internal/activator"
	"github.com/rouse-scaler/rouse/internal/proxy/apikey"
	"github.com/rouse-scaler/rouse/internal/proxy/upstream"
)

// closeGrace is how long a tunnel outlasts the first side to close it.
const closeGrace = 2 * time.Second

// silenceInterval is how often a WebSocket is checked for having been silent for too long.
const silenceInterval = time.Second

// A webSocket is the two directions of a tunnel.
type webSocket struct {
	toClient, toPod frameWriter
	lastData        atomic.Int64
	cut             func()
}

func newWebSocket(client, pod io.Writer, cut func()) *webSocket {
	s := &webSocket{cut: cut}
	s.toClient = frameWriter{to: client, lastData: &s.lastData}
	s.toPod = frameWriter{to: pod, lastData: &s.lastData}
	s.lastData.Store(time.Now().UnixNano())
	return s
}

// goAway closes the socket as the protocol asks, so that the client knows to connect again.
func (s *webSocket) goAway() {
	time.AfterFunc(closeGrace, s.cut)
	s.toClient.closeWith(closeForClient)
	s.toPod.closeWith(closeForServer)
}

// closeWhenSilent ends a socket that does nothing but keep another model from its GPUs.
func (s *webSocket) closeWhenSilent(ctx context.Context, lease *activator.Lease) {
	for ticks := time.Tick(silenceInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		silence := time.Since(time.Unix(0, s.lastData.Load()))
		if limit := lease.SilenceLimit(); limit > 0 && silence >= limit {
			s.goAway()
			return
		}
	}
}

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
	// A browser that has offered subprotocols closes the socket unless one is picked.
	if x.keyProtocol != "" && resp.Header.Get(apikey.ProtocolHeader) == "" {
		x.w.Header().Set(apikey.ProtocolHeader, x.keyProtocol)
	}
	_, _ = client.WriteString("HTTP/1.1 101 Switching Protocols\r\n") // A buffer repeats its error at Flush.
	_ = x.w.Header().Write(client)
	_, _ = client.WriteString("\r\n")
	if client.Flush() != nil {
		return nil // No one is left to tell.
	}

	socket := newWebSocket(conn, pod, cut)
	x.socket.Store(socket)
	var helpers sync.WaitGroup
	if p.lease != nil {
		helpers.Go(func() { socket.closeWhenSilent(ctx, p.lease) })
	}
	// The server's own reader would take the client's half-close for its departure.
	fromClient := io.MultiReader(io.LimitReader(client, int64(client.Reader.Buffered())), conn)
	var upward sync.WaitGroup
	upward.Go(func() { pump(&socket.toPod, fromClient, cut) })
	pump(&socket.toClient, pod, cut)
	upward.Wait()
	cut()
	helpers.Wait()
	return nil
}

// pump copies one direction of a tunnel, and passes its end on.
func pump(w *frameWriter, from io.Reader, cut func()) {
	err := copyPatiently(w, from, cut)
	half, canHalfClose := w.to.(duplex)
	if !errors.Is(err, io.EOF) || !canHalfClose || half.CloseWrite() != nil {
		cut()
	}
	// A WebSocket has no use for one direction alone. This lets the last frames through.
	time.AfterFunc(closeGrace, cut)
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
