package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"time"
)

// forking keeps the search for a port apart from the start of any process. Until its
// exec, a child has a copy of every socket, and so would keep that port in use.
var forking sync.RWMutex

const (
	// outputLinger bounds the wait for a last line, as a process that is still there may hold the pipe.
	outputLinger = 500 * time.Millisecond
	// reapInterval is how often a group is looked at once its leader has exited.
	reapInterval = 5 * time.Millisecond
)

// A process is a command and all that it starts, as one process group. Its owner
// must call terminate, and then wait.
type process struct {
	pid int
	// running ends when the command itself exits, and exit then says how.
	running context.Context
	exit    *os.ProcessState

	pipe      *os.File
	outputEnd chan struct{}
	untether  func()
	killer    *time.Timer
}

// startProcess sends both of the command's streams to out, which must not block.
func startProcess(args, env []string, out io.WriteCloser) (*process, error) {
	pipe, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer input.Close()
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = env, input, input

	running, exited := context.WithCancel(context.Background())
	p, started := &process{running: running, pipe: pipe, outputEnd: make(chan struct{})}, make(chan error)
	go func() {
		defer exited()
		runtime.LockOSThread() // Linux takes the end of this thread for the death of the parent.
		defer runtime.UnlockOSThread()
		forking.RLock()
		err := startGroup(cmd)
		forking.RUnlock()
		if started <- err; err == nil {
			_ = cmd.Wait() // It is kept in ProcessState.
			p.exit = cmd.ProcessState
		}
	}()
	if err := <-started; err != nil {
		_ = pipe.Close()
		return nil, err
	}
	p.pid = cmd.Process.Pid
	go func() {
		defer close(p.outputEnd)
		_, _ = io.Copy(out, pipe)
		_ = out.Close()
	}()
	if p.untether, err = tether(p.pid); err != nil {
		_ = input.Close()
		p.terminate(0)
		p.wait()
		return nil, err
	}
	return p, nil
}

// terminate sends the group SIGTERM, and SIGKILL if it is still there after grace.
func (p *process) terminate(grace time.Duration) {
	_ = syscall.Kill(-p.pid, syscall.SIGTERM)
	p.killer = time.AfterFunc(grace, func() { _ = syscall.Kill(-p.pid, syscall.SIGKILL) })
}

// awaitOutput gives the last lines a moment to arrive.
func (p *process) awaitOutput() {
	select {
	case <-p.outputEnd:
	case <-time.After(outputLinger):
	}
}

// wait returns when the whole group has gone, and frees what it used.
func (p *process) wait() {
	<-p.running.Done()
	for !groupGone(p.pid) {
		time.Sleep(reapInterval)
	}
	p.killer.Stop()
	p.untether()
	p.awaitOutput()
	_ = p.pipe.Close()
	<-p.outputEnd
}

// groupGone first reaps the orphans that Rouse has adopted, since a zombie is still a member.
func groupGone(pgid int) bool {
	for {
		if pid, _ := syscall.Wait4(-pgid, nil, syscall.WNOHANG, nil); pid <= 0 {
			return errors.Is(syscall.Kill(-pgid, 0), syscall.ESRCH)
		}
	}
}

// explainStart adds to the kernel's words for a program that was found but did not start.
func explainStart(err error) error {
	switch {
	case errors.Is(err, syscall.ENOENT):
		return fmt.Errorf("%w; the program is there but its interpreter is not, "+
			"so check its #! line, which must not end in CRLF", err)
	case errors.Is(err, syscall.ENOEXEC):
		return fmt.Errorf("%w; a script must start with a line such as #!/bin/sh", err)
	}
	return err
}
