// Package rig runs Rouse on a test cluster, for tests, benchmarks and play.
//
// The real binaries run as local processes, with the arguments and the service
// account that the shipped manifests give them. A [Rig] is one cluster. It can
// carry many an [Install], each with a namespace for its models:
//
//	r, err := rig.Start(ctx, cluster.Options{})
//	in, err := r.Install(ctx, rig.Config{Namespace: "shop"})
//	err = in.Deploy(ctx, rig.Model{Name: "llama"})
//	call := in.Chat(ctx, rig.Request{Model: "llama"})
package rig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rouse-scaler/rouse/test/cluster"
)

// Patience bounds each wait in this package. It is far more than a busy machine needs.
const Patience = 2 * time.Minute

// A Rig is a cluster, and Rouse's programs built from this checkout.
type Rig struct {
	*cluster.Cluster
	// Root is the directory of the checkout.
	Root string

	bin string

	mu      sync.Mutex
	applied map[Shape]bool
}

// Start builds the programs and starts a cluster. The programs get the race
// detector if the caller has it. The context limits only the start.
func Start(ctx context.Context, opts cluster.Options) (*Rig, error) {
	root, err := goTool(ctx, "", "list", "-m", "-f", "{{.Dir}}", "github.com/rouse-scaler/rouse")
	if err != nil {
		return nil, err
	}
	r := &Rig{Root: root, applied: make(map[Shape]bool)}
	if r.bin, err = os.MkdirTemp("", "rouse-bin-"); err != nil {
		return nil, err
	}
	race := fmt.Sprint("-race=", hasRaceDetector())
	if _, err = goTool(ctx, r.Root, "build", race, "-ldflags=-w", "-o", r.bin, "./cmd/..."); err == nil {
		r.Cluster, err = cluster.Start(ctx, opts)
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(r.bin))
	}
	return r, nil
}

// Program returns the path of one of the commands under cmd.
func (r *Rig) Program(name string) string { return filepath.Join(r.bin, name) }

// Close ends the cluster and every process on it.
func (r *Rig) Close() error { return errors.Join(r.Cluster.Close(), os.RemoveAll(r.bin)) }

func goTool(ctx context.Context, dir string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}

func hasRaceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// Await repeats check until it passes. When ctx or Patience runs out, it
// returns what check last said.
func Await(ctx context.Context, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	for {
		err := check()
		if err == nil {
			return nil
		}
		if Sleep(ctx, 100*time.Millisecond) != nil {
			return fmt.Errorf("%w: %w", ctx.Err(), err)
		}
	}
}

// Sleep waits for d, and fails if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
