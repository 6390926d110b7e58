package prestop

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// fakeSleep takes the place of sleep. It names its argument, and returns when the test says.
const fakeSleep = `sleep() { echo "$1"; read -r _; }; `

// A run is the hook in a real shell, which looks at real sockets.
type run struct {
	t      *testing.T
	resume io.Writer
	sleeps *bufio.Scanner
}

// inEachImage runs a test with the shells of Debian and Ubuntu, UBI, and BusyBox. Only
// the programs that the hook may use are on the PATH.
func inEachImage(t *testing.T, test func(t *testing.T, start func(port int) *run)) {
	for image, programs := range map[string]map[string]string{
		"dash":    {"sh": "dash", "grep": "grep"},
		"bash":    {"sh": "bash", "grep": "grep"},
		"BusyBox": {"sh": "busybox", "grep": "busybox", "printf": "busybox"},
	} {
		t.Run(image, func(t *testing.T) {
			bin := t.TempDir()
			for name, program := range programs {
				path, err := exec.LookPath(program)
				if err != nil {
					t.Skip(err)
				}
				require.NoError(t, os.Symlink(path, filepath.Join(bin, name)))
			}
			test(t, func(port int) *run { return start(t, bin, port) })
		})
	}
}

// start returns while the hook is in its first sleep.
func start(t *testing.T, bin string, port int) *run {
	cmd := exec.CommandContext(t.Context(), filepath.Join(bin, "sh"), "-c", fakeSleep+Script(port))
	cmd.Env, cmd.Stderr = []string{"PATH=" + bin}, t.Output()
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	r := &run{t, stdin, bufio.NewScanner(stdout)}
	require.True(t, r.sleeps.Scan())
	require.Equal(t, "2", r.sleeps.Text())
	return r
}

// waits has the hook look once, and reports whether it then sleeps again.
func (r *run) waits() bool {
	_, err := fmt.Fprintln(r.resume)
	require.NoError(r.t, err)
	return r.sleeps.Scan()
}

// ends lets the hook look until it ends. The kernel may take a moment to close a socket.
func (r *run) ends() {
	for deadline := time.Now().Add(10 * time.Second); r.waits(); {
		require.True(r.t, time.Now().Before(deadline), "the hook still waits")
	}
}

func listen(t *testing.T, host string) (_ net.Listener, port int) {
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	if err != nil && strings.Contains(host, ":") {
		t.Skip("no IPv6:", err)
	}
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener, listener.Addr().(*net.TCPAddr).Port
}

func connect(t *testing.T, listener net.Listener) (client, server net.Conn) {
	client, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	server, err = listener.Accept()
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = client.Close(), server.Close() })
	return client, server
}

func TestHookWaitsWhileThePortHasAConnection(t *testing.T) {
	for _, host := range []string{"127.0.0.1", "::1"} {
		t.Run(host, func(t *testing.T) {
			inEachImage(t, func(t *testing.T, start func(int) *run) {
				listener, port := listen(t, host)
				hook := start(port)
				client, _ := connect(t, listener) // From an activator that has not yet heard.
				require.True(t, hook.waits())
				require.True(t, hook.waits())
				require.NoError(t, client.Close())
				hook.ends()
			})
		})
	}
}

func TestHookWaitsForAnAnswerToBeDelivered(t *testing.T) {
	inEachImage(t, func(t *testing.T, start func(int) *run) {
		listener, port := listen(t, "127.0.0.1")
		client, server := connect(t, listener)
		raw, err := server.(*net.TCPConn).SyscallConn()
		require.NoError(t, err)
		require.NoError(t, raw.Write(func(fd uintptr) bool {
			for chunk := make([]byte, 64<<10); err == nil; {
				_, err = syscall.Write(int(fd), chunk)
			}
			return true
		}))
		require.ErrorIs(t, err, syscall.EAGAIN)
		require.NoError(t, server.Close())

		hook := start(port)
		require.True(t, hook.waits())
		_, err = io.Copy(io.Discard, client)
		require.NoError(t, err)
		hook.ends()
	})
}

func TestHookIgnoresOtherPorts(t *testing.T) {
	inEachImage(t, func(t *testing.T, start func(int) *run) {
		_, port := listen(t, "127.0.0.1")
		other, _ := listen(t, "127.0.0.1")
		connect(t, other)
		require.False(t, start(port).waits())
	})
}
