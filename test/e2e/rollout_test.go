//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/test/rig"
)

// These are the steps of docs/models.md.
func TestMoveOverAndBack(t *testing.T) {
	t.Parallel()
	f := install(t, small("--window=2s"))
	model := rig.Model{Name: "qwen", Replicas: 3, Spec: rig.Fields{"minReplicaCount": 3}}
	require.NoError(t, f.ApplyWorkload(t.Context(), model))
	history := f.watch("qwen")

	t.Log("the floor holds while Rouse sees no traffic")
	require.NoError(t, f.Deploy(t.Context(), model))
	f.awaitMetric(f.Scalers, "qwen", "rouse_desired_replicas", 0)
	letKEDAAct()
	f.chat("qwen")

	t.Log("a paused model is served, and can be sized by hand")
	f.kubectl("annotate", "scaledobject", "qwen", "autoscaling.keda.sh/paused=true")
	f.kubectl("wait", "hpa/keda-hpa-qwen", "--for=delete", "--timeout="+rig.Patience.String())
	letKEDAAct() // The HPA's controller can still act on its cached copy.
	f.kubectl("scale", "deployment/qwen", "--replicas=2")
	f.chat("qwen")
	f.kubectl("delete", "scaledobject", "qwen")
	letKEDAAct()
	assert.Equal(t, []int{3, 2}, history.Sizes())
}
