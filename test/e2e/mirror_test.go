//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/test/rig"
)

// installMirror gives the test the activator of konduktor.yaml.
func installMirror(t *testing.T) fixture {
	t.Helper()
	in, err := shared.InstallMirror(t.Context(), newNamespace(t))
	require.NoError(t, err)
	return adopt(t, in)
}

// deployForAIBrix creates a model as konduktor does, with no ScaledObject.
func (f fixture) deployForAIBrix(name string, labels ...string) {
	f.t.Helper()
	require.NoError(f.t, f.ApplyWorkload(f.t.Context(), rig.Model{Name: name}))
	f.kubectl(append([]string{"label", "deployment", name, "model.aibrix.ai/name=" + name}, labels...)...)
	f.awaitMetric(f.Activators, name, "vllm_observed_rps", 0)
}

// mirror sends copies of a request as Envoy does.
func (f fixture) mirror(model string, count int) {
	f.t.Helper()
	for range count {
		got := f.send(f.t, http.MethodPost, "gateway-shadow:80", "/v1/completions", fmt.Sprintf(`{"model": %q}`, model))
		require.Equal(f.t, http.StatusNoContent, got.status, got.body)
	}
}

// readAsAIBrix does what AIBrix 0.4 does: whatever the status, it takes the
// last field of the first line that is no comment and contains the name.
func (f fixture) readAsAIBrix(t require.TestingT, model, metric string) (value float64, found bool) {
	for line := range strings.Lines(f.send(t, http.MethodGet, "", "/metrics/"+f.Namespace+"/"+model, "").body) {
		if !strings.HasPrefix(line, "#") && strings.Contains(line, metric) {
			fields := strings.Fields(line)
			value, err := strconv.ParseFloat(fields[len(fields)-1], 64)
			require.NoError(t, err)
			return value, true
		}
	}
	return 0, false
}

func (f fixture) awaitAIBrix(want sizes) {
	f.t.Helper()
	f.eventually(func(c *assert.CollectT) {
		for model, replicas := range want {
			got, found := f.readAsAIBrix(c, model, "vllm:deployment_replicas")
			require.True(c, found, model)
			assert.Equal(c, float64(replicas), got, model)
		}
	})
}

func TestMirrorCounts(t *testing.T) {
	t.Parallel()
	f := installMirror(t)
	f.deployForAIBrix("free")
	f.deployForAIBrix("capped", "trainy.ai/original-min-replicas=0", "trainy.ai/original-max-replicas=2")
	f.deployForAIBrix("floored", "trainy.ai/original-min-replicas=2", "trainy.ai/original-max-replicas=4")
	idle := sizes{"free": 0, "capped": 0, "floored": 2}
	f.awaitAIBrix(idle)

	t.Log("75 requests in 30 s need three replicas, if the labels allow")
	for model := range idle {
		f.mirror(model, 75)
	}
	f.awaitAIBrix(sizes{"free": 3, "capped": 2, "floored": 3})
	rate, _ := f.readAsAIBrix(t, "capped", "vllm:observed_rps")
	assert.Equal(t, 2.5, rate)

	t.Log("the numbers fall back when the window has passed")
	f.awaitAIBrix(idle)
}

func TestMirrorKnowsOnlyLabelledDeployments(t *testing.T) {
	t.Parallel()
	f := installMirror(t)
	require.NoError(t, f.ApplyWorkload(t.Context(), rig.Model{Name: "plain"}))
	// One watch brings both, so once this is known the other has been seen.
	f.deployForAIBrix("llama")
	for _, model := range []string{"llama", "plain", "stranger"} {
		f.mirror(model, 1)
	}
	f.awaitAIBrix(sizes{"llama": 1})
	page := f.send(t, http.MethodGet, "", "/metrics", "").body
	assert.Contains(t, page, `"llama"`)
	assert.NotContains(t, page, `"plain"`)
	assert.NotContains(t, page, `"stranger"`)
	assert.Equal(t, 1.0, f.metrics(t, f.Activators[0], "")["rouse_catalog_up"], "the right to read Deployments is enough")

	f.kubectl("delete", "deployment", "llama")
	f.eventually(func(c *assert.CollectT) { assert.Empty(c, f.metrics(c, f.Activators[0], "llama")) })
	f.mirror("llama", 1)
	_, found := f.readAsAIBrix(t, "llama", "vllm:deployment_replicas")
	assert.False(t, found, "a request does not bring a deleted model back")
}

// Only a ScaledObject can route by host, so this mirror has Rouse's own rights.
func TestMirrorIgnoresShadowSuffix(t *testing.T) {
	t.Parallel()
	f := install(t, rig.Config{Shape: rig.AllInOne, ReadOnly: true, Args: []string{"--mirror"}},
		rig.Model{Name: "notebook", Settings: rig.Fields{"hosts": "notebook.example.com", "window": "1000s"}})
	history := f.watch("notebook")
	for _, host := range []string{"other-shadow", "notebook.example.com", "notebook.example.com-shadow", "notebook.example.com-shadow:80"} {
		assert.Equal(t, http.StatusNoContent, f.send(t, http.MethodGet, host, "/", "").status, host)
	}
	f.awaitMetric(f.Scalers, "notebook", "rouse_request_rate", 0.003)
	f.reach(history, 1)
}
