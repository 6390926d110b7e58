// Package socket adds to a TCP connection what a proxy needs to retry safely: a
// check that the peer has not closed it, and a count of acknowledged bytes. On
// Linux it also makes reads and writes cheaper.
package socket

import (
	"context"
	"errors"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// A Dialer opens a connection, as net.Dialer's DialContext does.
type Dialer func(ctx context.Context, network, addr string) (net.Conn, error)

// A Conn may be read by one goroutine at a time, and written by another.
type Conn struct {
	net.Conn
	direct *direct // Nil if it is not TCP.
}

// Wrap takes over c, which may be of any kind.
func Wrap(c net.Conn) *Conn {
	if tcp, ok := c.(*net.TCPConn); ok {
		if raw, err := tcp.SyscallConn(); err == nil {
			return &Conn{c, newDirect(tcp, raw)}
		}
	}
	return &Conn{Conn: c}
}

func (c *Conn) Read(p []byte) (int, error) {
	if c.direct == nil || len(p) == 0 {
		return c.Conn.Read(p)
	}
	return c.direct.read(p)
}

func (c *Conn) Write(p []byte) (int, error) { return c.WriteBoth(p, nil) }

// WriteBoth writes two slices as if they were one.
func (c *Conn) WriteBoth(first, second []byte) (int, error) {
	if c.direct != nil {
		return c.direct.write(first, second)
	}
	n, err := c.Conn.Write(first)
	if err != nil || len(second) == 0 {
		return n, err
	}
	more, err := c.Conn.Write(second)
	return n + more, err
}

// Quiet reports whether the peer has neither sent data nor closed. After false,
// the connection must not be used. Quiet must not run at the same time as Read.
func (c *Conn) Quiet() bool {
	if c.direct != nil {
		return c.direct.quiet()
	}
	// A deadline that has passed would fail the read without checking for data.
	_ = c.SetReadDeadline(time.Now().Add(50 * time.Microsecond))
	_, err := c.Conn.Read(make([]byte, 1))
	return errors.Is(err, os.ErrDeadlineExceeded) && c.SetReadDeadline(time.Time{}) == nil
}

// Acknowledged returns how many bytes the peer has acknowledged. ok is false
// if the system does not report that.
func (c *Conn) Acknowledged() (n int64, ok bool) {
	if c.direct == nil {
		return 0, false
	}
	return c.direct.acknowledged()
}

// CloseWrite ends the sending side, or else the whole connection.
func (c *Conn) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return c.Close()
}

// Listener wraps the connections that it accepts.
type Listener struct{ net.Listener }

// Accept implements net.Listener.
func (l Listener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	limitUnsent(c)
	return Wrap(c), nil
}

// maxUnsent is how much the system may take in beyond what the peer has room for.
// By default that is megabytes, behind which a slow reader looks like none.
const maxUnsent = 64 << 10

func limitUnsent(c net.Conn) {
	tcp, ok := c.(*net.TCPConn)
	if !ok {
		return
	}
	if raw, err := tcp.SyscallConn(); err == nil {
		// It fails only for a connection that has closed.
		_ = raw.Control(func(fd uintptr) {
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, maxUnsent)
		})
	}
}
