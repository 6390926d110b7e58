package upstream

import (
	"net"

	"golang.org/x/sys/unix"
)

// acknowledged returns how many bytes of c the other end has acknowledged.
func acknowledged(c net.Conn) (n int64, ok bool) {
	tcp, isTCP := c.(*net.TCPConn)
	if !isTCP {
		return 0, false
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return 0, false
	}
	_ = raw.Control(func(fd uintptr) {
		// The count includes the SYN. Sandboxed kernels leave it at zero.
		if info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO); err == nil && info.Bytes_acked > 0 {
			n, ok = int64(info.Bytes_acked)-1, true
		}
	})
	return n, ok
}
