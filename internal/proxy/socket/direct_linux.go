package socket

import (
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A direct reads and writes with raw system calls, which bypass Go's scheduler.
// That is safe because the socket never blocks. An ordinary call wakes the
// runtime's monitor thread if the process was idle, as it is between the tokens
// of a stream. Waiting, deadlines and closing still use the runtime's poller.
//
// This saves a fifth of the activator's CPU time on the streams of "make bench",
// compared with net.TCPConn's own Read and Write.
type direct struct {
	conn *net.TCPConn
	raw  syscall.RawConn

	reading, writing transfer
	peek             func(fd uintptr)
}

// A transfer is the state of one read or write. It is reused, so that a call allocates nothing.
type transfer struct {
	sync.Mutex
	step  func(fd uintptr) (done bool)
	parts [2][]byte
	n     int
	errno syscall.Errno
}

// maxWrite keeps each call short, as the scheduler cannot interrupt one.
const maxWrite = 512 << 10

func newDirect(conn *net.TCPConn, raw syscall.RawConn) *direct {
	d := &direct{conn: conn, raw: raw}
	d.reading.step, d.writing.step = d.reading.receive, d.writing.send
	d.peek = func(fd uintptr) { _, d.reading.errno = recv(fd, make([]byte, 1), unix.MSG_PEEK) }
	return d
}

func (d *direct) read(p []byte) (int, error) {
	n, err := d.run(&d.reading, "read", p, nil)
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, err
}

func (d *direct) write(first, second []byte) (int, error) {
	return d.run(&d.writing, "write", first, second)
}

func (d *direct) run(t *transfer, op string, first, second []byte) (n int, err error) {
	t.Lock()
	defer t.Unlock()
	t.parts, t.n, t.errno = [2][]byte{first, second}, 0, 0
	if t == &d.reading {
		err = d.raw.Read(t.step)
	} else {
		err = d.raw.Write(t.step)
	}
	t.parts = [2][]byte{}
	// net/http tells errors apart by their Op, so they must be those of net.
	if waited, ok := err.(*net.OpError); ok { //nolint:errorlint // It is not wrapped.
		waited.Op = op
	} else if err == nil && t.errno != 0 {
		err = &net.OpError{Op: op, Net: "tcp", Source: d.conn.LocalAddr(), Addr: d.conn.RemoteAddr(), Err: os.NewSyscallError(op, t.errno)}
	}
	return t.n, err
}

func (t *transfer) receive(fd uintptr) (done bool) {
	n, errno := recv(fd, t.parts[0], 0)
	if errno == unix.EAGAIN {
		return false
	}
	t.n, t.errno = n, errno
	return true
}

func (t *transfer) send(fd uintptr) (done bool) {
	for len(t.parts[0])+len(t.parts[1]) > 0 {
		if len(t.parts[0]) == 0 {
			t.parts = [2][]byte{t.parts[1], nil}
		}
		first := t.parts[0][:min(len(t.parts[0]), maxWrite)]
		second := t.parts[1][:min(len(t.parts[1]), maxWrite-len(first))]
		switch n, errno := send(fd, first, second); errno {
		case 0:
			t.n += n
			t.parts = [2][]byte{t.parts[0][min(n, len(first)):], t.parts[1][max(n-len(first), 0):]}
		case unix.EAGAIN:
			return false
		default:
			t.errno = errno
			return true
		}
	}
	return true
}

func (d *direct) quiet() bool {
	d.reading.errno = 0
	_ = d.raw.Control(d.peek)
	return d.reading.errno == unix.EAGAIN
}

func (d *direct) acknowledged() (n int64, ok bool) {
	_ = d.raw.Control(func(fd uintptr) {
		// The count includes the SYN. Sandboxed kernels leave it at zero.
		if info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO); err == nil && info.Bytes_acked > 0 {
			n, ok = int64(info.Bytes_acked)-1, true
		}
	})
	return n, ok
}

// Neither of these calls sleeps, so no signal can interrupt it.

func recv(fd uintptr, p []byte, flags uintptr) (int, syscall.Errno) {
	n, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, fd, uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)), flags, 0, 0)
	return max(int(n), 0), errno
}

func send(fd uintptr, first, second []byte) (int, syscall.Errno) {
	parts := [2]unix.Iovec{{Base: unsafe.SliceData(first)}, {Base: unsafe.SliceData(second)}}
	parts[0].SetLen(len(first))
	parts[1].SetLen(len(second))
	message := unix.Msghdr{Iov: &parts[0], Iovlen: 2}
	n, _, errno := unix.RawSyscall(unix.SYS_SENDMSG, fd, uintptr(unsafe.Pointer(&message)), unix.MSG_NOSIGNAL)
	return max(int(n), 0), errno
}
