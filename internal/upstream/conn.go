package upstream

import (
	"errors"
	"io"
	"net"
	"sync/atomic"
	"syscall"
)

// A conn keeps track of how much of what was written reached the pod.
type conn struct {
	net.Conn
	written atomic.Int64
	broken  atomic.Bool
	// accepted is how many bytes the pod had taken when it closed the
	// connection in good order; nil until then, or if that is unknown.
	accepted atomic.Pointer[int64]
}

func (c *conn) Write(p []byte) (int, error) {
	// Count first, so that a write still under way is never taken for none.
	c.written.Add(int64(len(p)))
	n, err := c.Conn.Write(p)
	c.written.Add(int64(n - len(p)))
	c.noteError(err)
	if errors.Is(err, syscall.EPIPE) {
		c.noteClose()
	}
	return n, err
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.noteError(err)
	if errors.Is(err, io.EOF) {
		c.noteClose()
	}
	return n, err
}

func (c *conn) noteError(err error) {
	if err != nil {
		c.broken.Store(true)
	}
}

// noteClose is called once the pod's FIN has come. A FIN acknowledges all that
// arrived before it, so whatever is unacknowledged now crossed it on the wire.
// A reset proves nothing of the kind.
func (c *conn) noteClose() {
	if n, ok := acknowledged(c.Conn); ok {
		c.accepted.Store(&n)
	}
}

// deliveredAfter reports whether the pod may have read any byte past offset.
func (c *conn) deliveredAfter(offset int64) bool {
	accepted := c.accepted.Load()
	return c.written.Load() > offset && (accepted == nil || *accepted != offset)
}

// CloseWrite passes on the half-close of an upgraded connection.
func (c *conn) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return c.Close()
}
