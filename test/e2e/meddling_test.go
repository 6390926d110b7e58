//go:build e2e

package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/test/rig"
)

// The model stays active throughout, so no edge of its demand can help.
func TestPodsTakenAway(t *testing.T) {
	inBothShapes(t, func(t *testing.T, shape rig.Shape) {
		f := install(t, rig.Config{Shape: shape}, rig.Model{
			Name: "llama", LoadTime: 2 * time.Second, Spec: pushOnly, Settings: rig.Fields{"idleTimeout": "1h", "maxReplicas": 1},
		})
		pod := func() string { return f.chat("llama").Header.Get("X-Fake-Addr") }
		first := pod()

		t.Log("the pod is deleted")
		stop := f.load("llama", 5)
		f.kubectl("delete", "pods", "--selector=app=llama")
		second := pod()
		assert.NotEqual(t, first, second)

		t.Log("the Deployment is rolled")
		f.kubectl("rollout", "restart", "deployment/llama")
		f.eventually(func(c *assert.CollectT) { assert.Len(c, shared.PodStats(f.Namespace, "llama"), 3) })
		f.kubectl("rollout", "status", "deployment/llama")
		f.eventually(func(c *assert.CollectT) {
			assert.Positive(c, shared.PodStats(f.Namespace, "llama")[2].Completed)
		})
		require.NoError(t, stop().Err())

		t.Log("the Deployment is scaled to zero by hand")
		f.kubectl("scale", "deployment/llama", "--replicas=0")
		f.awaitMetric(f.Activators, "llama", "rouse_ready_pods", 0)
		assert.NotEmpty(t, f.chat("llama").Header.Get("X-Rouse-Held-Ms"))
	})
}
