//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/test/rig"
)

// installDirect gives the test a Rouse that only raises directly, and a model at zero
// that nothing else resizes: KEDA polls it only once, and the HPA is disabled.
func installDirect(t *testing.T, shape rig.Shape, settings rig.Fields) fixture {
	t.Helper()
	f := install(t, rig.Config{Shape: shape, Args: []string{"--direct-scale-down=false"}})
	disabled := rig.Fields{"selectPolicy": "Disabled"}
	require.NoError(t, f.Deploy(t.Context(), rig.Model{
		Name: "llama", Settings: settings, Trigger: rig.Fields{"type": "external"},
		Spec: rig.Fields{
			"maxReplicaCount": 4, "pollingInterval": 3600, "cooldownPeriod": 3600, "initialCooldownPeriod": 3600,
			"advanced": rig.Fields{"horizontalPodAutoscalerConfig": rig.Fields{
				"behavior": rig.Fields{"scaleUp": disabled, "scaleDown": disabled},
			}},
		},
	}))
	return f
}

func TestDirectScaleWakesAndNeverLowers(t *testing.T) {
	inBothShapes(t, func(t *testing.T, shape rig.Shape) {
		f := installDirect(t, shape, rig.Fields{"minReplicasOnWake": 2, "idleTimeout": "1h"})
		history := f.watch("llama")
		f.chat("llama")
		f.reach(history, 2)

		f.kubectl("scale", "deployment/llama", "--replicas=3")
		f.reach(history, 3)
		f.chat("llama")
		letKEDAAct()
		assert.Equal(t, []int{0, 2, 3}, history.Sizes())
	})
}

func TestDirectScaleKeepsToMaxReplicaCount(t *testing.T) {
	t.Parallel()
	// At this capacity, one request needs dozens of replicas.
	f := installDirect(t, rig.Split, rig.Fields{"capacityRPS": 0.001})
	history := f.watch("llama")
	f.chat("llama")
	f.reach(history, 4)
	letKEDAAct()
	assert.Equal(t, []int{0, 4}, history.Sizes())
}

func TestDirectScaleRespectsPausedScaleOut(t *testing.T) {
	t.Parallel()
	const annotation = "autoscaling.keda.sh/paused-scale-out"
	f := installDirect(t, rig.Split, rig.Fields{"minReplicasOnWake": 3, "idleTimeout": "1h"})
	history := f.watch("llama")
	awaitStatus := func(processes []*rig.Process, want func(status.Model) bool) {
		t.Helper()
		f.eventually(func(c *assert.CollectT) {
			for _, p := range processes {
				got, err := p.Model(t.Context(), "llama")
				require.NoError(c, err)
				assert.True(c, want(got), "%s has %+v", p.Name, got)
			}
		})
	}

	// At zero, the status shows that the pause has been seen.
	f.kubectl("annotate", "scaledobject/llama", annotation+"=true")
	awaitStatus(f.Processes(), func(m status.Model) bool { return m.State == status.Unavailable })
	f.kubectl("scale", "deployment/llama", "--replicas=1")
	awaitStatus(f.Processes(), func(m status.Model) bool { return m.State == status.Ready })

	f.chat("llama")
	awaitStatus(f.Scalers, func(m status.Model) bool { return m.DesiredReplicas != nil && *m.DesiredReplicas == 3 })
	letKEDAAct()
	assert.Equal(t, []int{0, 1}, history.Sizes())

	f.kubectl("annotate", "scaledobject/llama", annotation+"-")
	f.reach(history, 3)
}
