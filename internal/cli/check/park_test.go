package check

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/rouse-scaler/rouse/internal/kube/scaledobject"
)

func TestMistakesInTheParkingRecipe(t *testing.T) {
	example, err := os.ReadFile("../../../deploy/examples/parking.yaml")
	require.NoError(t, err)
	const claim = "resourceClaimName: card"
	for _, tc := range []struct{ old, new, want string }{
		{"- --enable-sleep-mode", "- --enforce-eager", `error: .* its vLLM lacks --enable-sleep-mode \|`},
		{`value: "1"`, `value: "0"`, `error: .* its vLLM lacks VLLM_SERVER_DEV_MODE=1 \|`},
		{"  park: vllm", "  park: ollama", `error: park: ollama has no effect, as its server is vLLM`},
		{
			claim, "resourceClaimName: other",
			`warning: .* not to share a card.*: sql names the claim default/other, and support names default/card`,
		},
		{claim, "resourceClaimTemplateName: card", `warning: .* each pod of sql gets a claim of its own`},
		{"resourceClaims:", "unknown:", `note: could not tell whether the models of pool card`},
	} {
		got := findings(Input{Name: "f", Data: []byte(strings.Replace(string(example), tc.old, tc.new, 1))})
		if assert.Len(t, got, 1, tc.want) {
			assert.Regexp(t, tc.want, got[0])
		}
	}
}

func TestParkMistakesInOtherFiles(t *testing.T) {
	for want, text := range map[string]string{
		`f:12: error: park: "vllm": .*pool`: object + "        park: vllm",
		`f:2: error: park: "vllm": .*pool`:  "models:\n- {model: a, park: vllm}",
		`f:3: error: .* lacks --enable-sleep-mode \|`: "pools: {p: 1}\nmodels:\n" +
			"- {model: a, pool: p, park: vllm, command: 'vllm serve a --port ${PORT}'}",
	} {
		assert.Regexp(t, want, strings.Join(findings(Input{Name: "f", Data: []byte(text)}), "\n"))
	}
}

func TestWhatTheClusterShowsOfACard(t *testing.T) {
	node := func(name string, cards, units int, labels string) string {
		return fmt.Sprintf(`{metadata: {name: %s, labels: {kubernetes.io/hostname: %[1]s, nvidia.com/gpu.count: "%d", %s}}, status: {allocatable: {nvidia.com/gpu: %d}}},`, name, cards, labels, units)
	}
	pod := func(app, node, card string) string {
		return fmt.Sprintf(`{metadata: {labels: {app: %s}, annotations: {hami.io/vgpu-devices-allocated: "%s,NVIDIA,3000,0:;"}}, spec: {nodeName: %s}},`, app, card, node)
	}
	const shared, unknown, onOne = "shared", "unknown", "nodeSelector: {kubernetes.io/hostname: one}"
	sliced, two := node("one", 1, 4, ""), node("one", 1, 4, "")+node("two", 1, 4, "")
	for name, tc := range map[string]struct{ spec, nodes, pods, want string }{
		"the only GPU node":       {"", sliced + node("cpu", 0, 0, ""), "", shared},
		"a chosen node":           {onOne, two, "", shared},
		"pods on one node":        {"", two, pod("a", "two", "") + pod("b", "two", ""), shared},
		"HAMi's one card":         {"", node("one", 4, 40, ""), pod("a", "one", "GPU-1a") + pod("b", "one", "GPU-1a"), shared},
		"HAMi's two cards":        {"", "", pod("a", "one", "GPU-1a") + pod("b", "one", "GPU-1b"), "a has the card GPU-1a, and b has GPU-1b"},
		"pods on two nodes":       {"", "", pod("a", "one", "") + pod("b", "two", ""), "a is on the node one, and b on two"},
		"any node":                {"", two, "", "a may run on any of 2 nodes"},
		"a whole card":            {"", node("one", 1, 1, ""), "", "the node one gives each GPU to one pod"},
		"several cards":           {"", node("one", 2, 8, ""), "", "a may get any of the 2 cards"},
		"MPS":                     {"", node("one", 1, 4, sharingLabel+": mps"), "", "uses MPS"},
		"nothing to go by":        {"", "", "", "a asks for any GPU of any node"},
		"a node that is not seen": {onOne, "", "", unknown},
		"an affinity":             {"affinity: {}", two, "", unknown},
	} {
		var cluster struct {
			Nodes []corev1.Node
			Pods  []corev1.Pod
		}
		require.NoError(t, yaml.Unmarshal(fmt.Appendf(nil, "{nodes: [%s], pods: [%s]}", tc.nodes, tc.pods), &cluster), name)
		var all []placement
		for _, app := range []string{"a", "b"} {
			const text = "{metadata: {name: %s}, spec: {template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{resources: {limits: {nvidia.com/gpu: 1}}}], %s}}}}"
			n, s := &namespaceObjects{deployments: make([]appsv1.Deployment, 1)}, &scaledObject{Object: &scaledobject.Object{}}
			require.NoError(t, yaml.Unmarshal(fmt.Appendf(nil, text, app, tc.spec), &n.deployments[0]), name)
			s.Name, s.Spec.ScaleTargetRef.Name = app, app
			all = append(all, place(s, n, cluster.Pods, cluster.Nodes))
		}
		got := whyApart(all)
		if got == "" {
			got = map[bool]string{true: shared, false: unknown}[together(all)]
		}
		assert.Contains(t, got, tc.want, name)
	}
}
