package cluster

import "syscall"

// childAttributes ties a child's life to ours. Its own process group spares it
// the terminal's Ctrl-C, so that Close decides the order in which things end.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
