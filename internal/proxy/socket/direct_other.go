//go:build !linux

package socket

import (
	"errors"
	"net"
	"syscall"
)

// Only Linux lets a program make system calls by number.
type direct struct {
	conn *net.TCPConn
	raw  syscall.RawConn
}

func newDirect(conn *net.TCPConn, raw syscall.RawConn) *direct { return &direct{conn, raw} }

func (d *direct) read(p []byte) (int, error) { return d.conn.Read(p) }

func (d *direct) write(first, second []byte) (int, error) {
	n, err := (&net.Buffers{first, second}).WriteTo(d.conn)
	return int(n), err
}

func (d *direct) quiet() bool {
	var err error
	_ = d.raw.Control(func(fd uintptr) { _, _, err = syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK) })
	return errors.Is(err, syscall.EAGAIN)
}

func (*direct) acknowledged() (n int64, ok bool) { return 0, false }
