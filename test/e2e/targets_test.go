//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/test/rig"
)

var (
	statefulSets      = schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "statefulsets"}
	inferenceServices = schema.GroupVersionResource{Group: "inference.llmkube.dev", Version: "v1alpha1", Resource: "inferenceservices"}
	modelServings     = schema.GroupVersionResource{Group: "workload.serving.volcano.sh", Version: "v1alpha1", Resource: "modelservings"}
)

func TestStatefulSet(t *testing.T) {
	t.Parallel()
	f := install(t, small("--window=4s", "--capacity-rps=2"))
	f.create(example(t, "statefulset.yaml").hurry())
	f.awaitScale(statefulSets, sizes{"granite": 0})
	f.awaitState(status.Asleep, "granite")

	assert.NotEmpty(t, f.chat("granite").Header.Get("X-Rouse-Held-Ms"))
	stop := f.load("granite", 3)
	f.awaitMetric(f.Activators, "granite", "rouse_ready_pods", 2)
	assert.Empty(t, f.warnings(t, "granite"))
	require.NoError(t, stop().Err())
	f.awaitScale(statefulSets, sizes{"granite": 0})
}

// What LLMKube has for a sleeping service, and the pod that it would start.
const (
	llmkubeService = `
apiVersion: inference.llmkube.dev/v1alpha1
kind: InferenceService
metadata: {name: phi}
spec: {replicas: 0}
---
apiVersion: v1
kind: Service
metadata: {name: phi}
spec:
  selector: {app: phi, inference.llmkube.dev/service: phi}
  ports: [{name: http, port: 8080}]
`
	llmkubePod = `
apiVersion: v1
kind: Pod
metadata:
  name: phi-0
  labels: {app: phi, inference.llmkube.dev/service: phi}
  annotations: {fake.rouse.test/engine: llama.cpp, fake.rouse.test/load-time: 1s}
spec:
  containers: [{name: server, image: fake, ports: [{containerPort: 8080}]}]
`
)

func TestLLMKube(t *testing.T) {
	t.Parallel()
	require.NoError(t, installCRDs())
	f := install(t, small("--window=2s"))
	f.create(append(parseObjects(t, llmkubeService), example(t, "llmkube.yaml").hurry()...))
	f.eventually(func(c *assert.CollectT) { assert.Contains(c, f.warnings(c, "phi"), "has no selector") })

	f.wakeAsController(inferenceServices, "phi", llmkubePod)
	f.awaitScale(inferenceServices, sizes{"phi": 0})

	t.Log("without its target, the model is unavailable")
	f.kubectl("delete", "pod/phi-0", inferenceServices.GroupResource().String()+"/phi")
	f.awaitState(status.Unavailable, "phi")
	f.requireUnavailable("phi", `InferenceService "phi" does not exist`)
}

// Likewise for Kthena. Only a group's entry pod takes requests.
const (
	kthenaServing = `
apiVersion: workload.serving.volcano.sh/v1alpha1
kind: ModelServing
metadata: {name: deepseek}
spec: {replicas: 0}
status: {labelSelector: "modelserving.volcano.sh/name=deepseek,modelserving.volcano.sh/entry=true"}
`
	kthenaPods = `
apiVersion: v1
kind: Pod
metadata:
  name: deepseek-0-server-0-1
  labels: {app: worker, modelserving.volcano.sh/name: deepseek, modelserving.volcano.sh/role: server}
spec:
  containers: [{name: server, image: fake}]
---
apiVersion: v1
kind: Pod
metadata:
  name: deepseek-0-server-0-0
  labels: {modelserving.volcano.sh/name: deepseek, modelserving.volcano.sh/role: server, modelserving.volcano.sh/entry: "true"}
spec:
  containers: [{name: server, image: fake}]
`
)

func TestKthena(t *testing.T) {
	t.Parallel()
	require.NoError(t, installCRDs())
	f := install(t, small("--window=4s", "--capacity-rps=2"))
	f.create(append(parseObjects(t, kthenaServing), example(t, "kthena.yaml").hurry()...))

	f.wakeAsController(modelServings, "deepseek", kthenaPods)
	stop := f.load("deepseek", 3)
	f.awaitScale(modelServings, sizes{"deepseek": 2})
	assert.Empty(t, f.warnings(t, "deepseek"))
	require.NoError(t, stop().Err())
	f.awaitScale(modelServings, sizes{"deepseek": 0})
	assert.Zero(t, shared.Stats(f.Namespace, "worker").Started)
}

// wakeAsController sends a request for a sleeping target, and plays the
// target's controller: it claims a replica at once, and is slow to start it.
func (f fixture) wakeAsController(kind schema.GroupVersionResource, name, pods string) {
	f.t.Helper()
	f.awaitState(status.Asleep, name)
	held := f.begin(f.t.Context(), rig.Request{Model: name})
	f.awaitScale(kind, sizes{name: 1})
	f.kubectl("patch", kind.GroupResource().String(), name, "--type=merge", `--patch={"status": {"replicas": 1}}`)
	letKEDAAct()
	f.awaitState(status.Waking, name)
	require.Empty(f.t, held, "status.replicas is not readiness")

	f.create(parseObjects(f.t, pods))
	require.NoError(f.t, (<-held).Err)
}

// warnings returns what the scalers' status warns of for a ScaledObject.
func (f fixture) warnings(t require.TestingT, name string) string {
	var all []string
	for _, p := range f.Scalers {
		got, err := p.Model(f.t.Context(), name)
		require.NoError(t, err)
		all = append(all, got.Warnings...)
	}
	return strings.Join(all, "\n")
}
