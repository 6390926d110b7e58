package socket

import (
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestSystemTakesInLittleBeyondWhatAClientHasRoomFor(t *testing.T) {
	_, accepted := pair(t)
	raw, err := accepted.Conn.(*net.TCPConn).SyscallConn()
	require.NoError(t, err)
	require.NoError(t, raw.Control(func(fd uintptr) {
		limit, err := unix.GetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT)
		assert.NoError(t, err)
		assert.Equal(t, maxUnsent, limit)
	}))
}
