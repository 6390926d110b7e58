//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/test/rig"
)

// This test runs alone: its Rouse watches every namespace, as shipped.
func TestExample(t *testing.T) {
	example, err := os.ReadFile(filepath.Join(shared.Root, "deploy", "examples", "vllm.yaml"))
	require.NoError(t, err)
	const shippedAddress = "rouse-scaler.rouse:50051"
	require.Contains(t, string(example), shippedAddress)

	f := installExactly(t, rig.Config{})
	f.apply(strings.Replace(string(example), shippedAddress, f.ScalerAddress(), 1))
	require.NoError(t, f.AwaitModel(t.Context(), "qwen"))

	// A new Deployment has one replica, and the example keeps it for minutes.
	f.showAsPod(f.Scalers[0], "")
	slept := f.rouse(t, "sleep", "qwen")
	require.Zero(t, slept.status, slept.stderr)
	f.awaitMetric(f.Activators, "qwen", "rouse_ready_pods", 0)
	f.chat("qwen")
	for _, p := range f.Processes() {
		status, err := p.Model(t.Context(), "qwen")
		require.NoError(t, err)
		assert.Empty(t, status.Error, p.Name)
		assert.Empty(t, status.Warnings, p.Name)
	}
}

// This test runs alone: there is one namespace "rouse" for all installs.
func TestPodsAreAdmittedAsRestricted(t *testing.T) {
	for _, shape := range rig.Shapes {
		t.Run(shape.String(), func(t *testing.T) {
			kubectl := func(args ...string) (string, error) {
				return shared.Kubectl(t.Context(), "", append(args, "--namespace=rouse")...)
			}
			manifests, err := shared.Manifests(shape)
			require.NoError(t, err)
			_, err = kubectl("delete", "deployments", "--all")
			require.NoError(t, err)
			require.NoError(t, shared.Apply(t.Context(), manifests))

			// A Deployment counts a pod only once it has been admitted.
			require.EventuallyWithT(t, func(c *assert.CollectT) {
				wanted, err := kubectl("get", "deployments", "--output=jsonpath={.items[*].spec.replicas}")
				require.NoError(c, err)
				admitted, err := kubectl("get", "deployments", "--output=jsonpath={.items[*].status.replicas}")
				require.NoError(c, err)
				require.NotEmpty(c, wanted)
				assert.Equal(c, wanted, admitted)
			}, rig.Patience, tick)

			_, err = kubectl("run", "unconfined", "--image=fake", "--dry-run=server")
			assert.ErrorContains(t, err, `violates PodSecurity "restricted`)
		})
	}
}
