//go:build e2e

// Package e2e tests Rouse's binaries against real Kubernetes and real KEDA.
// Run it with "make e2e".
//
// All tests share one cluster, and each has its own Rouse in its own namespace.
// A test that would disturb the others does not call t.Parallel.
package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/rouse-scaler/rouse/test/cluster"
	"github.com/rouse-scaler/rouse/test/rig"
)

var shared *rig.Rig

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) error {
	// The tests mostly wait, so the number of CPUs is too low a default.
	if err := flag.Set("test.parallel", "8"); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "rouse-e2e-")
	if err != nil {
		return err
	}
	// Polls come thirty times as often as KEDA's limits were chosen for.
	shared, err = rig.Start(context.Background(), cluster.Options{Dir: dir, KEDAArgs: []string{"--kube-api-qps=600", "--kube-api-burst=900"}})
	if err != nil {
		return err
	}
	if m.Run() != 0 {
		return errors.Join(fmt.Errorf("all logs are in %s", dir), shared.Close())
	}
	return errors.Join(shared.Close(), os.RemoveAll(dir))
}
