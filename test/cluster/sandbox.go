package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
)

// nodeIP is the address by which a sandbox knows the tests' own network.
const nodeIP = "10.245.255.254"

// A sandbox is the network namespace of a pod that runs a real command. In it a
// server can bind every interface at its usual port, and sees only its own
// connections. A veth pair joins it to the tests' network, and to nothing else.
type sandbox struct {
	ip     netip.Addr
	link   string
	holder *child // Keeps the namespace alive.
	env    []string
	log    *os.File
}

func newSandbox(ctx context.Context, env []string, log *os.File) (*sandbox, error) {
	octets := nextPodIP().As4()
	octets[1], octets[2] = 245, octets[2]%255
	s := &sandbox{ip: netip.AddrFrom4(octets), link: fmt.Sprintf("pod%02x%02x", octets[2], octets[3]), env: env, log: log}

	holder := exec.Command("sleep", "infinity")
	holder.SysProcAttr = ownNetwork()
	var err error
	if s.holder, err = startChild(holder, nil); err != nil {
		return nil, fmt.Errorf("make the pod's network: %w", err)
	}
	outside := fmt.Sprintf("link add %[1]s type veth peer name eth0 netns %[2]d\naddress add %[3]s dev %[1]s\nlink set %[1]s up\nroute add %[4]s dev %[1]s\n",
		s.link, s.holder.pid, nodeIP, s.ip)
	inside := fmt.Sprintf("link set lo up\naddress add %s dev eth0\nlink set eth0 up\nroute add %s dev eth0\n", s.ip, nodeIP)
	if err = configure(ctx, outside); err == nil {
		err = configure(ctx, inside, s.enter()...)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// configure gives commands to ip, which is run through a wrapper if there is one.
func configure(ctx context.Context, commands string, wrapper ...string) error {
	words := append(wrapper, "ip", "-batch", "-") //nolint:gocritic // The wrapper is not used again.
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Stdin = strings.NewReader(commands)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", cmd, err, out)
	}
	return nil
}

func (s *sandbox) enter() []string {
	return []string{"nsenter", "--net", "--target", strconv.Itoa(s.holder.pid), "--"}
}

// start runs a command inside.
func (s *sandbox) start(command []string) (*child, error) {
	words := append(s.enter(), command...)
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Stdout, cmd.Stderr = s.log, s.log
	return startChild(cmd, s.env)
}

// run runs a command inside to its end, or to that of ctx.
func (s *sandbox) run(ctx context.Context, command []string) error {
	c, err := s.start(command)
	if err != nil {
		return err
	}
	select {
	case <-c.done:
	case <-ctx.Done():
	}
	c.kill()
	return c.err
}

func (s *sandbox) close() {
	// Left to go with the namespace, the link would outlast the test.
	_ = configure(context.Background(), "link delete "+s.link+"\n")
	s.holder.kill()
}

// A child is a process, and the leader of a group.
type child struct {
	pid  int
	done chan struct{}
	err  error // valid once done is closed
}

func startChild(cmd *exec.Cmd, env []string) (*child, error) {
	exited, err := spawn(cmd, env)
	if err != nil {
		return nil, err
	}
	c := &child{pid: cmd.Process.Pid, done: make(chan struct{})}
	go func() {
		c.err = <-exited
		close(c.done)
	}()
	return c, nil
}

func (c *child) terminate() { _ = syscall.Kill(c.pid, syscall.SIGTERM) }

// kill ends the whole group, as the end of a container would.
func (c *child) kill() {
	_ = syscall.Kill(-c.pid, syscall.SIGKILL)
	<-c.done
}

// exitCode is that of a shell, where a signal ended the process.
func (c *child) exitCode() int32 {
	exit, failed := errors.AsType[*exec.ExitError](c.err)
	if !failed {
		return 0
	}
	if status := exit.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int32(status.Signal())
	}
	return int32(exit.ExitCode())
}
