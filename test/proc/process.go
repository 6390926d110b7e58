package proc

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/rouse-scaler/rouse/internal/config"
)

// maxComplaints is how many of a program's warnings and errors are shown.
const maxComplaints = 20

// A Process is a running program. Its owner must Kill it.
type Process struct {
	// Addr takes an activator's traffic, or a scaler's gRPC calls.
	Addr      string
	AdminAddr string

	cmd    *exec.Cmd
	exited chan struct{}
}

// StartActivator runs an activator on the model file, and returns once it
// listens. With no scalers to report to, it answers KEDA itself.
func (b *Bench) StartActivator(ctx context.Context, scalers ...string) (*Process, error) {
	if len(scalers) == 0 {
		return b.StartActivatorAt(ctx, b.Path(string(config.Activator)))
	}
	return b.start(ctx, config.Activator, b.Path(string(config.Activator)), "--listen", AnyPort, "--report-to", strings.Join(scalers, ","))
}

// StartActivatorAt is StartActivator, with no scalers, for a binary built elsewhere.
func (b *Bench) StartActivatorAt(ctx context.Context, binary string) (*Process, error) {
	return b.start(ctx, config.Activator, binary, "--listen", AnyPort, "--grpc-listen", AnyPort)
}

// StartScaler runs a scaler on the model file, and returns once it listens.
func (b *Bench) StartScaler(ctx context.Context) (*Process, error) {
	return b.start(ctx, config.Scaler, b.Path(string(config.Scaler)), "--grpc-listen", AnyPort)
}

// StartServe runs "rouse serve" on the model file, and returns once it listens.
func (b *Bench) StartServe(ctx context.Context, binary string, flags ...string) (*Process, error) {
	return b.start(ctx, config.Serve, binary, append([]string{"serve", b.modelFile(), "--listen", AnyPort}, flags...)...)
}

func (b *Bench) start(ctx context.Context, program config.Program, binary string, flags ...string) (*Process, error) {
	if flags = append(flags, "--admin-listen", AnyPort); program != config.Serve {
		flags = append(flags, "--config", b.modelFile())
	}
	p := &Process{cmd: exec.CommandContext(ctx, binary, flags...), exited: make(chan struct{})}
	log, err := p.cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	started := make(chan struct{})
	go func() {
		defer close(p.exited)
		p.follow(program, log, started)
		_ = p.cmd.Wait() // It is kept in ProcessState.
	}()
	select {
	case <-started:
		return p, nil
	case <-p.exited:
		return nil, fmt.Errorf("the %s did not start: %v", program, p.cmd.ProcessState)
	}
}

// StartServer runs a program other than Rouse's, and returns once addr takes connections.
func StartServer(ctx context.Context, addr, binary string, args ...string) (*Process, error) {
	p := &Process{Addr: addr, cmd: exec.CommandContext(ctx, binary, args...), exited: make(chan struct{})}
	p.cmd.Stderr = os.Stderr
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // It is kept in ProcessState.
	}()
	err := Await(ctx, 10*time.Second, func() error {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	if err != nil {
		p.Kill()
		return nil, fmt.Errorf("%s did not start (%v): %w", binary, p.cmd.ProcessState, err)
	}
	return p, nil
}

// follow learns the ports from the log, and passes on what is not routine.
func (p *Process) follow(program config.Program, log io.Reader, started chan<- struct{}) {
	complaints := 0
	for lines := bufio.NewScanner(log); lines.Scan(); {
		var entry struct{ Level, Msg, Flag, Address string }
		switch err := json.Unmarshal(lines.Bytes(), &entry); {
		case bytes.HasPrefix(lines.Bytes(), []byte("[")), entry.Msg == "a command failed": // A model server's line, or a failure that its client is told of.
		case err != nil: // A panic, say, which is worth seeing whole.
			fmt.Fprintf(os.Stderr, "%s\n", lines.Bytes())
		case entry.Level != "info":
			if complaints++; complaints <= maxComplaints {
				fmt.Fprintf(os.Stderr, "%s: %s\n", program, lines.Bytes())
			}
		case entry.Msg == "started":
			close(started)
		case entry.Flag == "admin-listen":
			p.AdminAddr = entry.Address
		case entry.Flag == "listen", entry.Flag == "grpc-listen" && program == config.Scaler:
			p.Addr = entry.Address
		}
	}
	if complaints > maxComplaints {
		fmt.Fprintf(os.Stderr, "%s: %d more warnings and errors\n", program, complaints-maxComplaints)
	}
}

// Kill ends the process and waits for it.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill()
	<-p.exited
}

// Dump ends the process with the stacks of its goroutines on standard error.
func (p *Process) Dump() {
	_ = p.cmd.Process.Signal(syscall.SIGQUIT)
	<-p.exited
}
