package local_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/config"
	"github.com/rouse-scaler/rouse/internal/model"
)

// spawn runs Rouse as a process of its own. Its log is read only as far as its start.
func (m *machine) spawn() (*exec.Cmd, *bufio.Scanner, io.Closer) {
	self, err := os.Executable()
	require.NoError(m, err)
	cmd := exec.Command(self, "serve", m.path("models.yaml"), "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0")
	pipe, err := cmd.StderrPipe()
	require.NoError(m, err)
	require.NoError(m, cmd.Start())
	m.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	log, ports := bufio.NewScanner(pipe), map[string]string{}
	for entry := new(struct{ Msg, Flag, Address string }); entry.Msg != "started"; ports[entry.Flag] = entry.Address {
		require.True(m, log.Scan())
		require.NoError(m, json.Unmarshal(log.Bytes(), entry))
	}
	assert.NotContains(m, ports, "grpc-listen")
	m.addr, m.admin = ports["listen"], ports["admin-listen"]
	return cmd, log, pipe
}

func (m *machine) awaitShutdown() {
	m.await("the port to close", func() bool {
		conn, err := net.Dial("tcp", m.addr)
		return err != nil || conn.Close() != nil
	})
}

func TestKillingRouseKillsAServersChildren(t *testing.T) {
	m := newMachine(t, "models:\n  - model: a\n    command: sh -c 'SERVER; echo unreachable'")
	cmd, _, _ := m.spawn()
	child := m.ask("a")
	require.NoError(t, cmd.Process.Kill())
	m.await("the child's death", func() bool {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", child.PID))
		return err != nil || strings.Contains(string(stat), ") Z ") // It may have no one to reap it.
	})
}

func TestAnInterruptDrainsAndLeavesNothing(t *testing.T) {
	m := newMachine(t, "models:\n  - model: a\n    command: sh -c 'SERVER; echo unreachable'")
	cmd, log, _ := m.spawn()
	child, finish := m.stream("a")
	require.NoError(t, cmd.Process.Signal(syscall.SIGINT))
	defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
	var lines []string
	for !strings.Contains(log.Text(), "waiting for open requests") {
		require.True(t, log.Scan())
		lines = append(lines, log.Text())
	}
	m.awaitShutdown()
	finish()
	for log.Scan() {
		lines = append(lines, log.Text())
	}
	assert.NoError(t, cmd.Wait())
	assert.Contains(t, lines, "[a] listening")
	assert.False(t, exists(child.PID))
}

func TestTheUnitOfSystemdLeavesTheStoppingToRouse(t *testing.T) {
	unit, err := os.ReadFile("../../deploy/systemd/rouse.service")
	require.NoError(t, err)
	assert.Contains(t, string(unit), "\nKillMode=mixed\n")
	var minutes int
	_, timeout, _ := strings.Cut(string(unit), "\nTimeoutStopSec=")
	_, err = fmt.Sscanf(timeout, "%dmin", &minutes)
	require.NoError(t, err)
	needed := config.Defaults(config.Serve).DrainTimeout + model.DefaultStopTimeout
	assert.Greater(t, time.Duration(minutes)*time.Minute, needed)
}

func TestALostTerminalCutsNoStream(t *testing.T) {
	if signal.Ignored(syscall.SIGHUP) {
		t.Skip("Rouse would inherit nohup")
	}
	m := newMachine(t, "models:\n  - model: a\n    command: SERVER")
	cmd, _, pipe := m.spawn()
	server, finish := m.stream("a")
	require.NoError(t, pipe.Close())
	require.NoError(t, cmd.Process.Signal(syscall.SIGHUP))
	m.awaitShutdown()
	finish()
	assert.NoError(t, cmd.Wait())
	assert.False(t, exists(server.PID))
}

func TestAChattyServerBlocksNothing(t *testing.T) {
	m := newMachine(t, `
models:
  - model: chatty
    command: sh -c 'yes "$(printf %01000d 0)" | head -n 5000; exec SERVER'
  - model: other
    command: SERVER`)
	m.spawn()
	m.ask("chatty")
	m.ask("other")
}

func TestOrphansAreReaped(t *testing.T) {
	m := serve(t, `
models:
  - model: a
    command: sh -c '(true & echo $! >DIR/pids); (setsid true & echo $! >>DIR/pids); exec SERVER'
    idleTimeout: 1h`)
	m.ask("a")
	data, err := os.ReadFile(m.path("pids"))
	require.NoError(t, err)
	var member, stray int
	_, err = fmt.Sscan(string(data), &member, &stray)
	require.NoError(t, err)
	m.await("the zombies to go", func() bool { return !exists(member) && !exists(stray) })
}
