// Package config reads the servers' flags and environment. It imports no
// server, so the command line can use it to read an install's flags too.
package config

import (
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"go.uber.org/zap/zapcore"

	"github.com/rouse-scaler/rouse/internal/model"
)

// A Program is one of the servers.
type Program string

// The programs.
const (
	Activator Program = "activator"
	Scaler    Program = "scaler"
	// Serve is an activator that runs the model servers itself.
	Serve Program = "serve"
)

// TakesTraffic reports whether clients send the program their requests.
func (p Program) TakesTraffic() bool { return p != Scaler }

// Flags are all that a program's command line and environment set.
type Flags struct {
	Program Program

	Listen      string
	AdminListen string
	// GRPCListen is empty in an activator that leaves KEDA to the scalers.
	GRPCListen string
	ReportTo   []string
	Mirror     bool
	// These let a scaler write to the cluster.
	DirectScale, DirectScaleDown, Events bool

	ModelFile  string
	Kubeconfig string
	Namespaces []string
	Claims     []string
	Models     model.Defaults

	MaxBody       model.Size
	MaxBuffered   model.Size
	APIKeysFile   string
	RemotesFile   string
	AllowedRoutes []string
	CORSOrigins   []string
	AccessLog     string

	TLSCertFile, TLSKeyFile         string
	GRPCTLSCertFile, GRPCTLSKeyFile string
	GRPCClientCAFile, ReportCAFile  string

	CleanupInterval time.Duration
	ShutdownDelay   time.Duration
	DrainTimeout    time.Duration

	LogLevel zapcore.Level

	// Help and Version ask for a text, in place of running the program.
	Help, Version bool
}

// Defaults returns the flags of a program that is given none.
func Defaults(program Program) Flags {
	f := Flags{
		Program:         program,
		Listen:          ":8080",
		AdminListen:     ":9090",
		GRPCListen:      ":50051",
		Namespaces:      []string{"default"},
		Claims:          []string{"rouse-scaler"},
		Models:          model.StandardDefaults,
		MaxBody:         100 << 20,
		MaxBuffered:     256 << 20,
		CleanupInterval: 5 * time.Minute,
		ShutdownDelay:   5 * time.Second,
		DrainTimeout:    10 * time.Minute,
	}
	if program == Serve {
		f.Listen, f.AdminListen, f.GRPCListen = "127.0.0.1:8080", "127.0.0.1:9090", ""
		f.Models, f.ShutdownDelay = f.Models.ForServe(), 0
	}
	return f
}

// Validate rejects the flags that contradict others, or that they leave
// without effect.
func (c *Flags) Validate() error {
	var errs []error
	reject := func(bad bool, format string, args ...any) {
		if bad {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}
	reject(c.Models.MinReplicasOnWake > c.Models.MaxReplicas,
		"--min-replicas-on-wake=%d is above --max-replicas=%d", c.Models.MinReplicasOnWake, c.Models.MaxReplicas)
	reject(c.ModelFile != "" && c.Kubeconfig != "", "--kubeconfig has no effect with --config; give one of them")
	reject((c.TLSCertFile == "") != (c.TLSKeyFile == ""), "--tls-cert-file and --tls-key-file must be given together")
	reject((c.GRPCTLSCertFile == "") != (c.GRPCTLSKeyFile == ""), "--grpc-tls-cert-file and --grpc-tls-key-file must be given together")
	reject(c.GRPCClientCAFile != "" && (c.GRPCTLSCertFile == "" || c.GRPCListen == ""),
		"--grpc-client-ca-file has no effect without --grpc-tls-cert-file and a gRPC port")
	reject(c.Program == Serve && c.GRPCTLSCertFile != "" && c.GRPCListen == "", "--grpc-tls-cert-file has no effect without --grpc-listen")
	reject(c.ReportCAFile != "" && len(c.ReportTo) == 0, "--report-ca-file has no effect without --report-to")
	reject(c.Mirror && len(c.AllowedRoutes) > 0, "--allow-routes has no effect with --mirror, which forwards nothing")
	reject(c.Mirror && len(c.CORSOrigins) > 0, "--cors-origins has no effect with --mirror, whose answers no page reads")
	reject(c.Mirror && len(c.Models.Pools) > 0, "--pool has no effect with --mirror, which cannot hold a request while it waits for room")
	reject(c.DirectScale && c.ModelFile != "", "--direct-scale has no effect with --config, as there is no cluster")
	reject(c.DirectScaleDown && c.ModelFile != "", "--direct-scale-down has no effect with --config, as there is no cluster")
	reject(c.DirectScaleDown && c.Mirror, "--direct-scale-down has no effect with --mirror, which cannot know which pods are busy")
	reject(c.Events && c.ModelFile != "", "--events has no effect with --config, as there is no cluster")
	return errors.Join(errs...)
}

// NeedsLeader reports whether the scalers do anything that only one of them may.
func (c *Flags) NeedsLeader() bool { return len(c.Models.Pools) > 0 || c.DirectScaleDown || c.Events }

// version is set by the linker.
var version string

// Version returns the release that this binary was built from.
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}
