//go:build e2e

package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/test/rig"
)

// KEDA skips its cooldown for an object that has never been active, so one
// wrong answer would take a running Deployment straight to zero.
func TestScaledObjectOnRunningDeployment(t *testing.T) {
	inBothShapes(t, func(t *testing.T, shape rig.Shape) {
		const idle = 10 * time.Second
		llama := rig.Model{Name: "llama", Replicas: 3, Settings: rig.Fields{"window": idle}}
		f := install(t, rig.Config{Shape: shape})
		require.NoError(t, f.ApplyWorkload(t.Context(), llama))
		f.kubectl("rollout", "status", "deployment/llama")
		history := f.watch("llama")

		adopted := time.Now()
		require.NoError(t, f.ApplyScaledObject(t.Context(), llama))
		f.reach(history, 0)
		shrunk := history.Changes()[1]
		assert.GreaterOrEqual(t, shrunk.At.Sub(adopted), idle, "it went to %d", shrunk.Replicas)
	})
}
