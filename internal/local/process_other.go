//go:build !linux

package local

import "syscall"

func groupAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// tether does nothing, as only Linux can be told to kill a group when Rouse dies.
func tether(int) (release func(), err error) { return func() {}, nil }
