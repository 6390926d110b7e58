//go:build e2e

package e2e

import (
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// absentGroups are the APIs in the examples that the cluster has no CRDs for.
var absentGroups = []string{"gateway.networking.k8s.io", "serving.kserve.io"}

func TestExamplesPassDryRun(t *testing.T) {
	t.Parallel()
	require.NoError(t, installCRDs())
	files, err := os.ReadDir(examplesDir())
	require.NoError(t, err)
	require.NotEmpty(t, files)

	for _, file := range files {
		known := slices.DeleteFunc(example(t, file.Name()), func(o *unstructured.Unstructured) bool {
			return slices.Contains(absentGroups, o.GroupVersionKind().Group)
		})
		if len(known) == 0 {
			continue
		}
		// An object is not admitted to a namespace that a dry run has made.
		if made := known.ofKind("Namespace"); made != nil {
			_, err := shared.Kubectl(t.Context(), made.json(t), "apply", "--server-side", "--filename=-")
			require.NoError(t, err)
		}
		_, err := shared.Kubectl(t.Context(), known.json(t),
			"apply", "--server-side", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "--filename=-")
		assert.NoError(t, err, file.Name())
	}
}
