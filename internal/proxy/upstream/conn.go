package upstream

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"math"
	"net"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rouse-scaler/rouse/internal/proxy/socket"
)

var errHeadersTooLarge = errors.New("the pod's headers are too large")

// A conn is an HTTP/1 connection. It keeps track of how much of what was
// written reached the pod.
type conn struct {
	*socket.Conn
	addr      string
	reader    *bufio.Reader
	allowance int64 // The bytes that may still be read.
	idleSince time.Time
	close     func() // Made once, as each request needs it as a value.

	written atomic.Int64
	// accepted is how many bytes the pod had taken when it closed the
	// connection in good order; nil until then, or if that is unknown.
	accepted atomic.Pointer[int64]
}

func newConn(addr string, dialled net.Conn) *conn {
	c := &conn{Conn: socket.Wrap(dialled), addr: addr, allowance: math.MaxInt64}
	c.reader, c.close = bufio.NewReader(c), func() { _ = c.Close() }
	return c
}

// discard closes a connection on which all has been said. It sends a reset, as
// an orderly close would keep the port from use for a minute, and a few hundred
// requests a second would then use up all ports.
func (c *conn) discard() {
	if tcp, ok := c.Conn.Conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	c.close()
}

// quiet reports whether the pod has neither closed the connection nor sent
// anything unasked, which would be taken for the next answer.
func (c *conn) quiet() bool { return c.reader.Buffered() == 0 && c.Quiet() }

// hasChunk reports whether a chunk's size and its data seem both to be buffered.
func (c *conn) hasChunk() bool {
	buffered, _ := c.reader.Peek(c.reader.Buffered())
	_, data, _ := bytes.Cut(buffered, []byte("\r\n"))
	return bytes.HasSuffix(data, []byte("\r\n"))
}

func (c *conn) Write(p []byte) (int, error) { return c.writeBoth(p, nil) }

func (c *conn) writeBoth(first, second []byte) (int, error) {
	n, err := c.WriteBoth(first, second)
	c.written.Add(int64(n))
	if errors.Is(err, syscall.EPIPE) {
		c.noteClose()
	}
	return n, err
}

func (c *conn) Read(p []byte) (int, error) {
	if c.allowance <= 0 {
		return 0, errHeadersTooLarge
	}
	n, err := c.Conn.Read(p)
	c.allowance -= int64(n)
	if errors.Is(err, io.EOF) {
		c.noteClose()
	}
	return n, err
}

// noteClose is called once the pod's FIN has come. A FIN acknowledges all that
// arrived before it, so whatever is unacknowledged now crossed it on the wire.
// A reset proves nothing of the kind.
func (c *conn) noteClose() {
	if n, ok := c.Acknowledged(); ok {
		c.accepted.Store(&n)
	}
}

// deliveredAfter reports whether the pod may have read any byte past offset.
// No write may be under way.
func (c *conn) deliveredAfter(offset int64) bool {
	accepted := c.accepted.Load()
	return c.written.Load() > offset && (accepted == nil || *accepted != offset)
}
