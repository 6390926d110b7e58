package local

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAReplicasPortIsNotOneThatTheKernelHandsOut(t *testing.T) {
	const firstEphemeralPort = 32768 // On Linux. Those of macOS begin higher.
	for range 20 {
		addr, err := New(Config{}).freeAddr()
		require.NoError(t, err)
		assert.Less(t, int(netip.MustParseAddrPort(addr).Port()), firstEphemeralPort)
	}
}
