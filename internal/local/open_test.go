package local_test

import (
	"context"
	"net"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/rouse-scaler/rouse/internal/app"
	"github.com/rouse-scaler/rouse/internal/config"
)

// A disguised listener is on loopback, whatever address it gives.
type disguised struct {
	net.Listener
	addr net.Addr
}

func (d disguised) Addr() net.Addr { return d.addr }

func TestAPortThatIsOpenToOthersIsWarnedOf(t *testing.T) {
	m := newMachine(t, "models: []")
	m.write("keys", "sk-0123456789")
	for want, flags := range map[string][]string{
		"^$":                              {"--grpc-listen=[::1]:1"},
		"^the models are open.*keys-file": {"--listen=0.0.0.0:1"},
		"^the admin port is open[^\n]*$":  {"--admin-listen=[::]:1", "--listen=0.0.0.0:1", "--api-keys-file", m.path("keys")},
		"^the gRPC port is open":          {"--grpc-listen=0.0.0.0:1"},
	} {
		cfg := app.Defaults(config.Serve)
		var err error
		cfg.Flags, err = config.Parse(config.Serve, append(flags, m.path("models.yaml")), func(string) string { return "" })
		require.NoError(t, err)
		core, warnings := observer.New(zap.WarnLevel)
		cfg.Log = zap.New(core)
		cfg.Network.Listen = func(addr string) (net.Listener, error) {
			l, err := net.Listen("tcp", "127.0.0.1:0")
			return disguised{l, net.TCPAddrFromAddrPort(netip.MustParseAddrPort(addr))}, err
		}
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		require.NoError(t, app.Run(ended, cfg))
		var got []string
		for _, entry := range warnings.All() {
			got = append(got, entry.Message)
		}
		assert.Regexp(t, want, strings.Join(got, "\n"), flags)
	}
}
