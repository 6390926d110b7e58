package local

import (
	"errors"
	"fmt"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// startGroup starts cmd as the leader of a new process group. Pdeathsig reaches
// only that process, and covers the moment before the group is tethered.
func startGroup(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	return orphans.start(cmd)
}

// tether has the kernel kill a process group when Rouse ends, even by SIGKILL.
//
// When one end of a pipe is closed, the other sends its owner the signal of
// O_ASYNC. The owner can be a group, and the signal SIGKILL. Rouse holds both
// ends, so it does not matter which of them its exit closes first. release must
// be called, even after an error.
func tether(pgid int) (release func(), err error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return func() {}, fmt.Errorf("cannot tie the server's life to Rouse's: %w", err)
	}
	for _, fd := range ends {
		for _, set := range [][2]int{{unix.F_SETOWN, -pgid}, {unix.F_SETSIG, int(unix.SIGKILL)}, {unix.F_SETFL, unix.O_ASYNC}} {
			// A command that has exited at once has left no group.
			if _, failure := unix.FcntlInt(uintptr(fd), set[0], set[1]); failure != nil && !errors.Is(failure, unix.ESRCH) {
				err = fmt.Errorf("cannot tie the server's life to Rouse's: %w", failure)
			}
		}
	}
	return func() { _, _ = unix.Close(ends[0]), unix.Close(ends[1]) }, err
}
