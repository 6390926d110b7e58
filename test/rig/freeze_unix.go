//go:build unix

package rig

import "syscall"

// Freeze halts the process with its connections open, until Thaw.
func (p *Process) Freeze() error { return p.current().Signal(syscall.SIGSTOP) }

// Thaw undoes Freeze.
func (p *Process) Thaw() error { return p.current().Signal(syscall.SIGCONT) }
