// Package clients tests Rouse between real model servers and their official
// clients: what works direct must work through Rouse. Run it with "make e2e".
package clients

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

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
	dir, err := os.MkdirTemp("", "rouse-clients-")
	if err != nil {
		return err
	}
	if shared, err = rig.Start(context.Background(), cluster.Options{Dir: dir}); err != nil {
		return err
	}
	if m.Run() != 0 {
		return errors.Join(fmt.Errorf("all logs are in %s", dir), shared.Close())
	}
	return errors.Join(shared.Close(), os.RemoveAll(dir))
}

func installed(t *testing.T, name string) string {
	t.Helper()
	path, err := cluster.Installed(name)
	require.NoError(t, err)
	return path
}

// await requires that check comes to pass.
func await(t *testing.T, check func() error) {
	t.Helper()
	require.NoError(t, rig.Await(t.Context(), check))
}
