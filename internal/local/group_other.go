//go:build !linux

package local

import (
	"os/exec"
	"syscall"
)

func startGroup(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd.Start()
}

// tether does nothing, as only Linux can be told to kill a group when Rouse dies.
func tether(int) (release func(), err error) { return func() {}, nil }
