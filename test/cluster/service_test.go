package cluster_test

import (
	"io"
	"net"
	"os/exec"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/test/cluster"
)

// backend answers each connection with its name, once the client has finished sending.
func backend(t *testing.T, name string) net.Listener {
	t.Helper()
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = ln.Close() })
	go func() {
		for {
			conn, err := ln.Accept()
			if err != nil {
				return
			}
			_, _ = io.Copy(io.Discard, conn)
			_, _ = io.WriteString(conn, name)
			_ = conn.Close()
		}
	}()
	return ln
}

func TestService(t *testing.T) {
	a, b, unready := backend(t, "a"), backend(t, "b"), backend(t, "unready")
	service, err := cluster.NewService(func(addr string) bool { return addr != unready.Addr().String() })
	require.NoError(t, err)
	defer service.Close()

	ask := func() string {
		conn, err := net.Dial("tcp", service.Addr())
		require.NoError(t, err)
		defer func() { _ = conn.Close() }()
		require.NoError(t, conn.SetDeadline(time.Now().Add(5*time.Second)))
		require.NoError(t, conn.(*net.TCPConn).CloseWrite())
		name, err := io.ReadAll(conn)
		require.NoError(t, err)
		return string(name)
	}

	service.SetBackends(a.Addr().String(), b.Addr().String())
	assert.Equal(t, "abab", ask()+ask()+ask()+ask())

	require.NoError(t, a.Close())
	service.SetBackends(a.Addr().String(), unready.Addr().String(), b.Addr().String())
	assert.Equal(t, "bbb", ask()+ask()+ask())

	service.SetBackends()
	conn, err := net.Dial("tcp", service.Addr())
	if err == nil { // the reset may overtake the end of the dial
		defer func() { _ = conn.Close() }()
		_, err = io.ReadAll(conn)
	}
	assert.ErrorIs(t, err, syscall.ECONNRESET)
}

func TestFreeAddrIsFreeWhileProcessesStart(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the cluster runs only on Linux")
	}
	var starts sync.WaitGroup
	var left atomic.Int32
	left.Store(300)
	for range 4 {
		starts.Go(func() {
			for left.Add(-1) > 0 {
				assert.NoError(t, exec.Command("true").Run())
			}
		})
	}
	defer starts.Wait()
	for left.Load() > 0 {
		listener, err := net.Listen("tcp", cluster.FreeAddr().String())
		require.NoError(t, err)
		require.NoError(t, listener.Close())
	}
}
