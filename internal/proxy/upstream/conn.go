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
	readLimit int64 // The bytes that may still be read.
	idleSince time.Time
	close     func() // Made once, so that a request does not allocate a closure.

	written atomic.Int64
	// accepted is how many bytes the pod had acknowledged when its FIN arrived. It is
	// nil until then, or if the count is unknown.
	accepted atomic.Pointer[int64]
}

func newConn(addr string, dialled net.Conn) *conn {
	c := &conn{Conn: socket.Wrap(dialled), addr: addr, readLimit: math.MaxInt64}
	c.reader, c.close = bufio.NewReader(c), func() { _ = c.Close() }
	return c
}

// discard closes a connection whose exchange is complete. It sends a reset, since an
// orderly close would hold the port in TIME_WAIT for a minute, and a few hundred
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
		c.recordFIN()
	}
	return n, err
}

func (c *conn) Read(p []byte) (int, error) {
	if c.readLimit <= 0 {
		return 0, errHeadersTooLarge
	}
	n, err := c.Conn.Read(p)
	c.readLimit -= int64(n)
	if errors.Is(err, io.EOF) {
		c.recordFIN()
	}
	return n, err
}

// recordFIN is called once the pod's FIN has arrived. A FIN acknowledges all that
// the pod received before it closed, so the pod never read what is still
// unacknowledged. A reset gives no such guarantee.
func (c *conn) recordFIN() {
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
