package socket

import (
	"bytes"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func pair(t *testing.T) (near, far *Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	dialled, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	accepted, err := Listener{listener}.Accept()
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = dialled.Close(), accepted.Close() })
	return Wrap(dialled), accepted.(*Conn)
}

func TestBothPartsArriveInOrder(t *testing.T) {
	for _, sizes := range [][2]int{{1, 0}, {100, 100}, {100, 9 << 20}, {9 << 20, 100}} {
		near, far := pair(t)
		data := bytes.Repeat([]byte("0123456"), 2<<20)[:sizes[0]+sizes[1]]
		go func() {
			n, err := near.WriteBoth(data[:sizes[0]], data[sizes[0]:])
			assert.NoError(t, err)
			assert.Equal(t, len(data), n)
			assert.NoError(t, near.CloseWrite())
		}()
		got, err := io.ReadAll(far)
		require.NoError(t, err)
		assert.True(t, bytes.Equal(data, got), "%v", sizes)
	}
}

func TestErrorsAreThoseOfNet(t *testing.T) {
	near, _ := pair(t)
	require.NoError(t, near.SetReadDeadline(time.Now()))
	_, err := near.Read(make([]byte, 1))
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	assert.Equal(t, "read", err.(*net.OpError).Op) //nolint:errorlint // As net/http looks at it.

	require.NoError(t, near.Close())
	_, err = near.Write([]byte("x"))
	assert.ErrorIs(t, err, net.ErrClosed)
}

func TestQuiet(t *testing.T) {
	for name, disturb := range map[string]func(*Conn){
		"a close": func(c *Conn) { _ = c.Close() },
		"a byte":  func(c *Conn) { _, _ = c.Write([]byte("x")) },
	} {
		near, far := pair(t)
		assert.True(t, near.Quiet(), name)
		disturb(far)
		assert.Eventually(t, func() bool { return !near.Quiet() }, time.Minute, time.Millisecond, name)
	}
}
