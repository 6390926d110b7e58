package cluster

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"sync/atomic"
	"syscall"
)

// Ports and pod addresses are handed out in turn from a random start, which
// keeps apart the clusters of test binaries that share a network namespace.
var portCursor, podCursor = newCursor(), newCursor()

func newCursor() *atomic.Uint32 {
	cursor := new(atomic.Uint32)
	cursor.Store(rand.Uint32())
	return cursor
}

// checkIsolated makes sure that a pod's address can only lead to that pod, and
// that the listeners which bind every interface are exposed to nobody.
func checkIsolated() error {
	links, err := net.Interfaces()
	if err != nil {
		return fmt.Errorf("list network links: %w", err)
	}
	for _, link := range links {
		if link.Flags&net.FlagLoopback == 0 {
			return fmt.Errorf("the cluster needs a network of its own, but link %s exists: run under test/isolate.sh", link.Name)
		}
	}
	ln, err := net.Listen("tcp", net.JoinHostPort(nextPodIP().String(), "0"))
	if err != nil {
		return fmt.Errorf("pod addresses are not local: run under test/isolate.sh: %w", err)
	}
	return ln.Close()
}

// nextPodIP returns an address in the range that test/isolate.sh makes local.
// Loopback would be simpler, but EndpointSlices refuse it.
func nextPodIP() netip.Addr {
	n := podCursor.Add(1)
	return netip.AddrFrom4([4]byte{10, 244, byte(n / 254), byte(n%254 + 1)})
}

// FreeAddr returns an unused address on 127.0.0.1 for a process to listen on.
// Its port lies below those that the kernel gives out, so no other socket takes
// it while the process starts or restarts. It panics if thousands are in use.
func FreeAddr() netip.AddrPort {
	// Browsers refuse port 10080, and "rouse serve" gives its servers the ports above these.
	const first, count = 10_100, 9_900
	// A child that is forked meanwhile would keep the port in use until its exec.
	// Package os forks once without the lock, to probe for pidfds, so that goes first.
	if self, err := os.FindProcess(os.Getpid()); err == nil {
		_ = self.Release()
	}
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	var err error
	for range count {
		addr := netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), uint16(first+portCursor.Add(1)%count))
		var ln net.Listener
		if ln, err = net.Listen("tcp", addr.String()); err == nil {
			_ = ln.Close()
			return addr
		}
	}
	panic(fmt.Errorf("cluster: no free port: %w", err))
}
