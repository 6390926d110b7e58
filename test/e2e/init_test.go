//go:build e2e

package e2e

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/test/rig"
)

// plainDeployment has no Service, and more replicas than init allows by default.
const plainDeployment = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: server}
spec:
  replicas: 5
  selector: {matchLabels: {app: server}}
  template:
    metadata:
      labels: {app: server}
    spec:
      containers:
        - name: vllm
          image: vllm/vllm-openai
          args: [Qwen/Qwen3-8B, --served-model-name, qwen, --max-num-seqs, $(SEQS)]
          envFrom: [{configMapRef: {name: server}}]
          ports: [{containerPort: 8000}]
          readinessProbe: {httpGet: {path: /health, port: 8000}}
          resources: {limits: {nvidia.com/gpu: 2}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: server}
data: {SEQS: "16"}
`

// initAndApply is "rouse init | kubectl apply". It returns what each printed.
func (f fixture) initAndApply(args ...string) (yaml, applied string) {
	f.t.Helper()
	made := f.rouse(f.t, append([]string{"init", "--scaler-address=" + f.ScalerAddress()}, args...)...)
	require.Zero(f.t, made.status, made.stderr)
	checked := f.rouseAs(f.t, "", made.stdout, "check", "--strict", "--claim=127.0.0.1", "-")
	require.Zero(f.t, checked.status, checked.stdout+checked.stderr)
	applied, err := f.Kubectl(f.t.Context(), made.stdout, "apply", "--validate=strict", "--warnings-as-errors", "--filename=-")
	require.NoError(f.t, err)
	return made.stdout, applied
}

func TestInitLetsADeploymentSleepAndWake(t *testing.T) {
	t.Parallel()
	for name, extra := range map[string][]string{"alone": nil, "in a pool": {"--pool=main"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := install(t, small("--window=2s", "--pool=main=10"))
			f.showAsPod(f.Scalers[0], "main=10", "--direct-scale", "--direct-scale-down")
			f.apply(plainDeployment)
			f.kubectl("rollout", "status", "deployment/server")
			history := f.watch("server")

			// Any sooner, and the HPA's step to 1 could cross KEDA's to 0.
			args := append([]string{"deployment/server", "--set=idleTimeout=20s"}, extra...)
			first, _ := f.initAndApply(args...)
			assert.Contains(t, first, "maxReplicaCount: 5\n")
			assert.NotContains(t, first, "maxConcurrency")
			require.NoError(t, f.AwaitModel(t.Context(), "server"))
			f.chat("qwen")
			assert.Empty(t, f.warnings(t, "server"))
			f.reach(history, 0)

			again, applied := f.initAndApply(args...)
			assert.Equal(t, first, again)
			assert.Equal(t, "service/server unchanged\nscaledobject.keda.sh/server unchanged\n", applied)
			f.awaitMetric(f.Activators, "qwen", "rouse_ready_pods", 0)
			assert.NotEmpty(t, f.chat("qwen").Header.Get("X-Rouse-Held-Ms"))
		})
	}
}

var outage = flag.Duration("outage", 50*time.Second, "how long TestModelOfInitOutlastsAnOutage stops the scalers")

func TestModelOfInitOutlastsAnOutage(t *testing.T) {
	t.Parallel()
	f := install(t, small("--pool=main=10"))
	f.showAsPod(f.Scalers[0], "main=10", "--direct-scale", "--direct-scale-down")
	histories := map[string]*rig.History{}
	var stops []func() rig.Calls
	for name, extra := range map[string][]string{"alone": nil, "pooled": {"--pool=main"}} {
		renamed := strings.NewReplacer("server", name, "qwen", name, "replicas: 5", "replicas: 0")
		f.apply(renamed.Replace(plainDeployment))
		histories[name] = f.watch(name)
		f.initAndApply(append(extra, "deployment/"+name, "--set=maxReplicas=1")...)
		// This is as if the model were five minutes old.
		f.kubectl("patch", "scaledobject/"+name, "--type=merge", `--patch={"spec": {"initialCooldownPeriod": 0}}`)
		require.NoError(t, f.AwaitModel(t.Context(), name))
		f.chat(name)
		stops = append(stops, f.load(name, 2))
	}
	letKEDAAct()

	f.Scalers[0].Kill()
	require.NoError(t, rig.Sleep(t.Context(), *outage))
	require.NoError(t, f.Scalers[0].Start(t.Context()))
	letKEDAAct()
	for _, stop := range stops {
		assert.NoError(t, stop().Err())
	}
	for name, history := range histories {
		assert.Equal(t, []int{0, 1}, history.Sizes(), name)
	}
}

func TestInitTargetsTheOwner(t *testing.T) {
	t.Parallel()
	require.NoError(t, installCRDs())
	f := install(t, small())
	f.showAsPod(f.Scalers[0], "")
	f.apply(llmkubeService)
	require.NoError(t, f.ApplyWorkload(t.Context(), rig.Model{Name: "phi-server"}))
	own := func(apiVersion, kind, object string) {
		uid := f.kubectl("get", object, "phi", "--output=jsonpath={.metadata.uid}")
		f.kubectl("patch", "deployment/phi-server", "--type=merge", fmt.Sprintf(
			`--patch={"metadata": {"ownerReferences": [{"apiVersion": %q, "kind": %q, "name": "phi", "uid": %q, "controller": true}]}}`, apiVersion, kind, uid))
	}

	own("v1", "Service", "service")
	unscalable := f.rouse(t, "init", "phi-server")
	assert.Contains(t, unscalable.stdout, "scaleTargetRef:\n    name: phi-server\n")
	assert.Contains(t, unscalable.stderr, "the kind Service has no /scale")

	own("inference.llmkube.dev/v1alpha1", "InferenceService", inferenceServices.GroupResource().String())
	yaml, _ := f.initAndApply("phi-server")
	assert.Contains(t, yaml, "kind: InferenceService\n    name: phi\n")
	assert.Contains(t, yaml, "maxReplicaCount: 1\n")
	require.NoError(t, f.AwaitModel(t.Context(), "phi"))
	f.begin(t.Context(), rig.Request{Model: "phi-server"})
	f.awaitScale(inferenceServices, sizes{"phi": 1})

	assert.Contains(t, f.rouse(t, "init", "phi-sever").stderr, "did you mean phi-server?")
}
