package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// A Process is a program started by [Cluster.Run].
type Process struct {
	name    string
	logPath string
	process *os.Process
	done    chan struct{}
	err     error // valid once done is closed
}

// Run starts a program with an empty environment. It is killed at Close, or
// when this process dies. Its output goes to name.log in the cluster's
// directory, or to name.2.log and so on when the name was used before.
func (c *Cluster) Run(name, path string, args ...string) (*Process, error) {
	return c.RunWithEnv(name, path, nil, args)
}

// RunWithEnv is Run with env, in the form KEY=value, as the whole environment.
func (c *Cluster) RunWithEnv(name, path string, env, args []string) (*Process, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lifetime.Err() != nil {
		return nil, fmt.Errorf("run %s: the cluster is closed", name)
	}

	p := &Process{name: name, logPath: c.path(name + ".log"), done: make(chan struct{})}
	if c.runs[name]++; c.runs[name] > 1 {
		p.logPath = c.path(fmt.Sprintf("%s.%d.log", name, c.runs[name]))
	}
	log, err := os.Create(p.logPath)
	if err != nil {
		return nil, fmt.Errorf("run %s: %w", name, err)
	}
	defer func() { _ = log.Close() }() // the child has its own descriptor

	cmd := exec.Command(path, args...)
	cmd.Stdout, cmd.Stderr = log, log
	exited, err := spawn(cmd, env)
	if err != nil {
		return nil, fmt.Errorf("run %s: %w", name, err)
	}
	p.process = cmd.Process
	go func() {
		p.err = <-exited
		close(p.done)
	}()
	c.processes = append(c.processes, p)
	return p, nil
}

// spawn starts cmd with no environment but env, so that it cannot find the
// user's credentials, and sees to it that cmd dies with this process.
func spawn(cmd *exec.Cmd, env []string) (exited <-chan error, err error) {
	cmd.Env = append([]string{}, env...) // nil would inherit ours
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, childAttributes())

	started, result := make(chan error), make(chan error, 1)
	go func() {
		// The kernel kills the child when the thread that forked it ends. Holding
		// that thread keeps the runtime from ending it while the child lives.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			result <- cmd.Wait()
		}
	}()
	return result, <-started
}

// Pid returns the process's ID.
func (p *Process) Pid() int { return p.process.Pid }

// Signal sends a signal and does not wait.
func (p *Process) Signal(sig os.Signal) error { return p.process.Signal(sig) }

// Kill sends SIGKILL, to its children too, and waits for the process to end.
func (p *Process) Kill() {
	select {
	case <-p.done:
	default:
		_ = syscall.Kill(-p.process.Pid, syscall.SIGKILL)
	}
	<-p.done
}

// Stop sends SIGTERM and then behaves as Wait does.
func (p *Process) Stop() error {
	if err := p.Signal(syscall.SIGTERM); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("stop %s: %w", p.name, err)
	}
	return p.Wait()
}

// Wait waits for the process to end, and returns nil if its status was zero.
func (p *Process) Wait() error {
	<-p.done
	if p.err != nil {
		return fmt.Errorf("%s: %w", p.name, p.err)
	}
	return nil
}

// Done is closed when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Log returns all that the process has written so far.
func (p *Process) Log() string {
	data, err := os.ReadFile(p.logPath)
	if err != nil {
		return fmt.Sprintf("(no log: %v)", err)
	}
	return string(data)
}

// await repeats check until it passes. It gives up, quoting the end of the
// log, if the process ends or takes far longer than even a busy machine needs.
func (p *Process) await(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-time.After(retryInterval):
		case <-p.done:
			return errors.Join(fmt.Errorf("%s ended before it was ready:\n%s", p.name, p.logTail()), p.err)
		case <-ctx.Done():
			return fmt.Errorf("%s is not ready (%w): %w\n%s", p.name, err, ctx.Err(), p.logTail())
		}
	}
}

func (p *Process) logTail() string {
	lines := strings.Split(strings.TrimSpace(p.Log()), "\n")
	return strings.Join(lines[max(0, len(lines)-20):], "\n")
}

// answersOK returns a check that passes once a GET of url answers 200.
func answersOK(client *http.Client, url string) func(context.Context) error {
	return func(ctx context.Context) error {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		resp, err := client.Do(req)
		if err != nil {
			return err
		}
		_ = resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			return fmt.Errorf("GET %s: %s", url, resp.Status)
		}
		return nil
	}
}
