//go:build unix

package local

import (
	"errors"
	"syscall"
)

func signalGroup(pgid int, signal syscall.Signal) { _ = syscall.Kill(-pgid, signal) }

// groupGone first reaps the orphans that Rouse has adopted, since a zombie is still a member.
func groupGone(pgid int) bool {
	for {
		if pid, _ := syscall.Wait4(-pgid, nil, syscall.WNOHANG, nil); pid <= 0 {
			return errors.Is(syscall.Kill(-pgid, 0), syscall.ESRCH)
		}
	}
}
