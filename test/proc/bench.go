// Package proc runs the real binaries on loopback for a benchmark or a long test, and reads
// their metrics, memory and CPU time. The last two need Linux.
package proc

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path"
	"path/filepath"
	"syscall"
	"time"

	"github.com/rouse-scaler/rouse/internal/config"
)

// AnyPort is a listening address on loopback whose port the kernel picks.
const AnyPort = "127.0.0.1:0"

// A Bench is a temporary directory with the binaries and their model file.
type Bench struct{ dir string }

// Main builds the activator and the scaler and calls run, and exits with 1 if
// that fails. An error from run means wrong behaviour; a missed target is only
// printed.
func Main(run func(context.Context, *Bench) error) {
	MainUnbuilt(func(ctx context.Context, b *Bench) error {
		if err := b.buildServers(ctx); err != nil {
			return err
		}
		return run(ctx, b)
	})
}

// New builds the activator and the scaler in a directory, which the caller removes.
func New(ctx context.Context, dir string) (*Bench, error) {
	b := &Bench{dir}
	return b, b.buildServers(ctx)
}

func (b *Bench) buildServers(ctx context.Context) error {
	for _, program := range []config.Program{config.Activator, config.Scaler} {
		if _, err := b.Build(ctx, "cmd/"+string(program)); err != nil {
			return err
		}
	}
	return nil
}

// MainUnbuilt is Main for a benchmark that builds what it needs.
func MainUnbuilt(run func(context.Context, *Bench) error) {
	if err := inTempDir(run); err != nil {
		fmt.Fprintln(os.Stderr, "FAILED:", err)
		os.Exit(1)
	}
}

func inTempDir(run func(context.Context, *Bench) error) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "rouse-bench-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	return run(ctx, &Bench{dir})
}

// Path returns the path of a file that is removed when the benchmark ends.
func (b *Bench) Path(name string) string { return filepath.Join(b.dir, name) }

// Build compiles the command in a directory of this module, and returns its path.
func (b *Bench) Build(ctx context.Context, dir string) (string, error) {
	binary := b.Path(path.Base(dir))
	build := exec.CommandContext(ctx, "go", "build", "-tags=grpcnotrace", "-trimpath", "-o", binary, "github.com/rouse-scaler/rouse/"+dir)
	build.Env = append(build.Environ(), "CGO_ENABLED=0") // As a release is built.
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, out)
	}
	return binary, nil
}

// An Entry is one model in the model file.
type Entry map[string]any

func (b *Bench) modelFile() string { return b.Path("models.yaml") }

// SetModels replaces the model file in one step.
func (b *Bench) SetModels(entries ...Entry) error {
	data, err := json.MarshalIndent(map[string]any{"models": entries}, "", " ") // JSON is YAML.
	if err != nil {
		return err
	}
	if err := os.WriteFile(b.modelFile()+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(b.modelFile()+".new", b.modelFile())
}

// Verdict prints whether a target was met.
func Verdict(met bool, format string, args ...any) {
	word := "MISSED"
	if met {
		word = "met"
	}
	fmt.Printf("%-6s  %s\n", word, fmt.Sprintf(format, args...))
}

// Sleep returns after d, or with the cause of ctx's end.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Await calls check until it succeeds. After limit it returns the last error.
func Await(ctx context.Context, limit time.Duration, check func() error) error {
	for deadline := time.Now().Add(limit); ; {
		if err := check(); err == nil || time.Now().After(deadline) {
			return err
		}
		if err := Sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
}
