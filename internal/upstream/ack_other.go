//go:build !linux

package upstream

import "net"

func acknowledged(net.Conn) (n int64, ok bool) { return 0, false }
