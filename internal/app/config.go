// Package app builds the activator, the scaler and "rouse serve" from their parts. Their
// commands, the demo and the tests all start them through Run.
package app

import (
	"context"
	"net"

	"go.uber.org/zap"

	"github.com/rouse-scaler/rouse/internal/config"
	"github.com/rouse-scaler/rouse/internal/proxy/tracing"
)

// Config is a program's flags, and its ties to the outside. Start from Defaults.
type Config struct {
	config.Flags

	Log     *zap.Logger
	Network Network
	// Output, if set, is given each line that a model's command prints. It must not block.
	Output func(name, line string)
	// Tracer may be nil. The program closes it.
	Tracer *tracing.Tracer
}

// A Network opens a program's connections.
type Network struct {
	Listen  func(addr string) (net.Listener, error)
	Dial    func(ctx context.Context, network, addr string) (net.Conn, error)
	Resolve func(ctx context.Context, host string) ([]string, error)
}

// Defaults returns the configuration of a program that is given no flags, uses
// the system's network and logs nothing.
func Defaults(program config.Program) Config {
	return Config{
		Flags: config.Defaults(program),
		Log:   zap.NewNop(),
		Network: Network{
			Listen:  func(addr string) (net.Listener, error) { return net.Listen("tcp", addr) },
			Dial:    new(net.Dialer).DialContext,
			Resolve: net.DefaultResolver.LookupHost,
		},
	}
}
