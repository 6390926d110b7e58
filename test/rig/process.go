package rig

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/rouse-scaler/rouse/test/cluster"
)

// A Process is one of Rouse's pods. It keeps its addresses across restarts.
// Calls that start, signal or end it must not overlap.
type Process struct {
	Name string
	// Addr takes traffic and GRPCAddr takes KEDA's calls. Either may be empty.
	Addr, GRPCAddr, AdminAddr string
	// Args is the command line of the next Start. Of two flags, the later wins.
	Args []string

	install *Install
	bin     string // the directory of its binary
	program string
	launch  launch
	runs    []*cluster.Process
	wanted  bool // the last run has not been told to end
}

func (p *Process) current() *cluster.Process { return p.runs[len(p.runs)-1] }

// Pid returns the ID of the last run.
func (p *Process) Pid() int { return p.current().Pid() }

// Start runs a process that has ended, and waits until it is ready.
func (p *Process) Start(ctx context.Context) error {
	name := p.install.Namespace + "." + p.Name
	run, err := p.install.rig.RunWithEnv(name, filepath.Join(p.bin, p.program), p.launch.env, p.Args)
	if err != nil {
		return err
	}
	p.runs, p.wanted = append(p.runs, run), true

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-run.Done():
			cancel()
		case <-ctx.Done():
		}
	}()
	if err := Await(ctx, func() error { return p.probe(ctx) }); err != nil {
		return fmt.Errorf("%s is not ready: %w\n%s", p.Name, err, run.Log())
	}
	return nil
}

// Kill sends SIGKILL and waits for the end.
func (p *Process) Kill() {
	p.wanted = false
	p.current().Kill()
}

// Terminate sends SIGTERM and waits until the process is no longer ready. It
// may then go on draining; Wait waits for that.
func (p *Process) Terminate(ctx context.Context) error {
	p.wanted = false
	if err := p.current().Signal(syscall.SIGTERM); err != nil {
		return fmt.Errorf("terminate %s: %w", p.Name, err)
	}
	return Await(ctx, func() error {
		if p.probe(ctx) == nil {
			return fmt.Errorf("%s is still ready", p.Name)
		}
		return nil
	})
}

// Wait waits for the process to end, and fails unless its status is zero.
func (p *Process) Wait(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	select {
	case <-p.current().Done():
		return p.current().Wait()
	case <-ctx.Done():
		return fmt.Errorf("%s is still running: %w", p.Name, ctx.Err())
	}
}

// Stop is Terminate and then Wait.
func (p *Process) Stop(ctx context.Context) error {
	if err := p.Terminate(ctx); err != nil {
		return err
	}
	return p.Wait(ctx)
}

// Restart is Stop and then Start.
func (p *Process) Restart(ctx context.Context) error {
	if err := p.Stop(ctx); err != nil {
		return err
	}
	return p.Start(ctx)
}

// Upgrade is Restart, with the binary of this checkout and the same arguments.
func (p *Process) Upgrade(ctx context.Context) error {
	p.bin = p.install.rig.bin
	return p.Restart(ctx)
}

// Log returns what the process has written, in all its runs.
func (p *Process) Log() string {
	var log strings.Builder
	for _, run := range p.runs {
		log.WriteString(run.Log())
	}
	return log.String()
}

// crash matches from the first sign of trouble to the end of a log. An HTTP
// server survives a panic, so the exit status would not tell.
var crash = regexp.MustCompile(`(?s)(WARNING: DATA RACE|panic: |panic serving|fatal error: ).*`)

func (p *Process) close() error {
	if len(p.runs) == 0 {
		return nil
	}
	var errs []error
	select {
	case <-p.current().Done():
		if p.wanted {
			errs = append(errs, fmt.Errorf("%s ended unasked", p.Name), p.current().Wait())
		}
	default:
		p.Kill()
	}
	if trouble := crash.FindString(p.Log()); trouble != "" {
		errs = append(errs, fmt.Errorf("%s logged:\n%.8000s", p.Name, trouble))
	}
	return errors.Join(errs...)
}
