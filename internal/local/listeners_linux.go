package local

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"syscall"

	"github.com/prometheus/procfs"
)

const (
	tcpListen = 0x0a
	// firstEphemeral is where the ports begin that the kernel chooses. Servers use such ports between their own parts.
	firstEphemeral = 32768
)

// listeners returns the addresses on which the processes of a group listen. It leaves out what it may not see.
func listeners(pgid int) (addrs []string) {
	fs, err := procfs.NewDefaultFS()
	if err != nil {
		return nil
	}
	processes, _ := fs.AllProcs()
	var files []string
	for _, p := range processes {
		if group, _ := syscall.Getpgid(p.PID); group == pgid {
			targets, _ := p.FileDescriptorTargets()
			files = append(files, targets...)
		}
	}
	v4, _ := fs.NetTCP()  //nolint:staticcheck // Netlink would take another library.
	v6, _ := fs.NetTCP6() //nolint:staticcheck // Likewise.
	for _, s := range append(v4, v6...) {
		isTheirs := slices.Contains(files, fmt.Sprintf("socket:[%d]", s.Inode))
		if s.St == tcpListen && s.LocalPort < firstEphemeral && isTheirs {
			addrs = append(addrs, net.JoinHostPort(s.LocalAddr.String(), strconv.FormatUint(s.LocalPort, 10)))
		}
	}
	slices.Sort(addrs)
	return addrs
}
