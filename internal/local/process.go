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
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rouse-scaler/rouse/internal/local/output"
)

// forking keeps the search for a port apart from the start of any process. Until its
// exec, a child has a copy of every socket, and so would keep that port in use.
var forking sync.RWMutex

const (
	// outputLinger bounds the wait for a last line, as a process that is still there may hold the pipe.
	outputLinger = 500 * time.Millisecond
	// Nothing announces the end of a group whose leader has exited. It is looked at after ever longer pauses.
	firstPause, longestPause = time.Millisecond, 200 * time.Millisecond
)

// A process is a command and all that it starts, as one process group. Its owner must call end.
type process struct {
	pid int
	// running ends when the command itself exits, and exit then says how.
	running context.Context
	exit    *os.ProcessState

	pipe      *os.File
	outputEnd chan struct{}
	untether  func()
}

// startProcess sends both of the command's streams to out, which must not block.
func startProcess(in invocation, out io.WriteCloser) (*process, error) {
	pipe, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer input.Close()
	cmd := exec.Command(in.args[0], in.args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = in.env, input, input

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
		p.end(time.Now())
		return nil, err
	}
	return p, nil
}

// awaitOutput gives the last lines a moment to arrive.
func (p *process) awaitOutput() {
	select {
	case <-p.outputEnd:
	case <-time.After(outputLinger):
	}
}

// end sends the group SIGTERM, and SIGKILL if it is still there at the deadline. It
// returns when the whole group has gone, and frees what it used.
func (p *process) end(deadline time.Time) (killed bool) {
	_ = syscall.Kill(-p.pid, syscall.SIGTERM)
	var found atomic.Bool
	killer := time.AfterFunc(time.Until(deadline), func() {
		found.Store(true)
		_ = syscall.Kill(-p.pid, syscall.SIGKILL)
	})
	<-p.running.Done()
	for pause := firstPause; !groupGone(p.pid); pause = min(2*pause, longestPause) {
		time.Sleep(pause)
	}
	killer.Stop()
	p.untether()
	p.awaitOutput()
	_ = p.pipe.Close()
	<-p.outputEnd
	return found.Load()
}

// runToEnd runs a command that should exit by itself, and kills it if it has not by the deadline.
func runToEnd(in invocation, deadline time.Time, onLine func(string)) error {
	p, err := startProcess(in, output.NewWriter(onLine))
	if err != nil {
		return explainStart(err)
	}
	limited, cancel := context.WithDeadline(p.running, deadline)
	defer cancel()
	<-limited.Done()
	p.end(time.Now())
	switch {
	case errors.Is(limited.Err(), context.DeadlineExceeded):
		return errors.New("it did not end in time")
	case !p.exit.Success():
		return errors.New(p.exit.String())
	}
	return nil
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
