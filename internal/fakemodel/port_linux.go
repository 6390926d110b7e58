package fakemodel

import (
	"net"
	"syscall"
)

// holdPort binds a socket to addr without listening on it. Connections are
// refused, yet the kernel hands the port to nobody who asks for a free one.
// SO_REUSEADDR lets the real listener bind beside it. A failure only loses
// that protection, so it is not reported.
func holdPort(addr *net.TCPAddr) (release func()) {
	family, sa := syscall.AF_INET6, syscall.Sockaddr(&syscall.SockaddrInet6{Port: addr.Port, Addr: addr.AddrPort().Addr().As16()})
	if ip := addr.IP.To4(); ip != nil {
		family, sa = syscall.AF_INET, &syscall.SockaddrInet4{Port: addr.Port, Addr: [4]byte(ip)}
	}
	fd, err := syscall.Socket(family, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return func() {}
	}
	_ = syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)
	_ = syscall.Bind(fd, sa)
	return func() { _ = syscall.Close(fd) }
}
