package local

import (
	"context"
	"errors"
	"maps"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// An orphanage makes Rouse the parent of every process below it whose own parent
// has exited. The first process of a container might never reap those, and a
// zombie would keep its group's room for good.
type orphanage struct {
	mu      sync.Mutex
	leaders map[int]*os.Process // These are for exec to reap.
}

// orphans is global, as a process has one set of children.
var orphans = orphanage{leaders: map[int]*os.Process{}}

func (o *orphanage) start(cmd *exec.Cmd) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // If refused, the first process reaps.
	if err := cmd.Start(); err != nil {
		return err
	}
	o.leaders[cmd.Process.Pid] = cmd.Process
	return nil
}

// reap collects the orphans that have exited. It stops at a child that another
// goroutine is about to collect, since the kernel shows one at a time.
func (o *orphanage) reap() {
	o.mu.Lock()
	defer o.mu.Unlock()
	maps.DeleteFunc(o.leaders, func(_ int, p *os.Process) bool { return errors.Is(p.Signal(syscall.Signal(0)), os.ErrProcessDone) })
	for pid := exitedChild(); pid > 0 && o.leaders[pid] == nil; pid = exitedChild() {
		if group, _ := syscall.Getpgid(pid); group == syscall.Getpgrp() {
			return // Another part of this program has started it.
		}
		_, _ = syscall.Wait4(pid, nil, syscall.WNOHANG, nil)
	}
}

// exitedChild returns a zombie without reaping it, or 0.
func exitedChild() int {
	var info unix.Siginfo
	_ = unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) // With no child, info stays zero.
	return int((*struct {
		_   [3]int32
		_   [0]uintptr // What follows is aligned as a pointer.
		pid int32
	})(unsafe.Pointer(&info)).pid)
}

// reapOrphans runs until ctx ends. The end of a group does not cover an orphan
// that has left it, or one that exits while its server runs on.
func reapOrphans(ctx context.Context) {
	for ticks := time.Tick(time.Second); ; orphans.reap() {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}
