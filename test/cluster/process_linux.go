package cluster

import "syscall"

// childAttributes ties a child's life to ours. Its own process group spares it
// the terminal's Ctrl-C, so that Close decides the order in which things end.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}

// ownNetwork is childAttributes for a child with a network namespace of its own.
func ownNetwork() *syscall.SysProcAttr {
	attributes := childAttributes()
	attributes.Cloneflags = syscall.CLONE_NEWNET
	return attributes
}
