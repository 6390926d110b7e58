//go:build !linux

package fakemodel

import "net"

// holdPort leaves the port unguarded during the load. Only Linux is relied on
// to refuse, rather than ignore, connections to a socket that is merely bound.
func holdPort(*net.TCPAddr) (release func()) { return func() {} }
