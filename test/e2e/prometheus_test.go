//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/test/rig"
)

func TestPrometheus(t *testing.T) {
	t.Parallel()
	// A mirror is scraped on its traffic port, and any other activator on its admin port.
	mirror := installMirror(t)
	mirror.deployForAIBrix("llama", "trainy.ai/original-min-replicas=3")
	whole := install(t, rig.Config{Shape: rig.AllInOne}, rig.Model{Name: "llama", Settings: rig.Fields{"window": "1000s", "capacityRPS": 0.002}})
	prometheus, err := shared.StartPrometheus(t.Context(), mirror.Activators[0].Addr, whole.Activators[0].AdminAddr)
	require.NoError(t, err)
	defer prometheus.Kill()
	for range 3 {
		whole.chat("llama")
	}

	awaitAnswer := func(f fixture, want float64, spellings ...string) {
		t.Helper()
		f.eventually(func(c *assert.CollectT) {
			for _, name := range spellings {
				samples, err := prometheus.Query(t.Context(), fmt.Sprintf(`%s{namespace=%q, model_name="llama"}`, name, f.Namespace))
				require.NoError(c, err)
				require.Len(c, samples, 1, name)
				assert.Equal(c, want, float64(samples[0].Value), name)
			}
		})
	}
	replicas := []string{"rouse_desired_replicas", "vllm_deployment_replicas", "vllm:deployment_replicas"}
	rate := []string{"rouse_request_rate", "vllm_observed_rps", "vllm:observed_rps"}
	awaitAnswer(whole, 2, replicas...)
	awaitAnswer(whole, 0.003, rate...)
	awaitAnswer(mirror, 3, replicas...)
	awaitAnswer(mirror, 0, rate...)
}
