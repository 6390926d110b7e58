//go:build long

// Package long has the tests on the test cluster that take too long for CI. Run them with "make long".
package long

import (
	"context"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/test/cluster"
	"github.com/rouse-scaler/rouse/test/rig"
)

// install gives a test a cluster of its own, with Rouse in it. The logs are kept if the test fails.
func install(t *testing.T, options cluster.Options, cfg rig.Config) (*rig.Rig, *rig.Install) {
	var err error
	options.Dir, err = os.MkdirTemp("", "rouse-long-")
	require.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("the logs are in", options.Dir)
		} else {
			assert.NoError(t, os.RemoveAll(options.Dir))
		}
	})
	r, err := rig.Start(context.WithoutCancel(t.Context()), options)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, r.Close()) })
	in, err := r.Install(t.Context(), cfg)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, in.Close()) })
	return r, in
}
