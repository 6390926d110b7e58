package clients

import (
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/test/rig"
)

// vllmDeployment has no preStop hook and no Service, and the name that a Service must not have.
const vllmDeployment = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: vllm}
spec:
  replicas: 0
  selector: {matchLabels: {app: vllm}}
  template:
    metadata:
      labels: {app: vllm}
      annotations: {fake.rouse.test/real: "true"}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: server
          image: vllm/vllm-openai
          args: [%q, --served-model-name, tiny, --enforce-eager]
          env: [{name: STANDIN_STEP_SECONDS, value: "0.05"}]
          readinessProbe: {httpGet: {path: /health, port: 8000}, periodSeconds: 1}
`

func TestVLLMStartsAfterInitAndIsDrainedBeforeItShrinks(t *testing.T) {
	in, err := shared.Install(t.Context(), rig.Config{Namespace: "vllm"})
	require.NoError(t, err)
	defer func() { assert.NoError(t, in.Close()) }()
	kubectl := func(stdin string, args ...string) string {
		out, err := in.Kubectl(t.Context(), stdin, args...)
		require.NoError(t, err)
		return out
	}
	resize := func(replicas int) {
		cmd := exec.CommandContext(t.Context(), shared.Program("rouse"), "init", "vllm", "--namespace=vllm",
			"--scaler-address="+in.ScalerAddress(), "--kubeconfig="+shared.AdminKubeconfig(),
			"--set=affinity=", fmt.Sprint("--set=minReplicasOnWake=", replicas))
		objects, err := cmd.Output()
		require.NoError(t, err)
		kubectl(strings.Replace(string(objects), "WindowSeconds: 30", "WindowSeconds: 0", 1), "apply", "--filename=-")
	}
	awaitPods := func(n int) {
		await(t, func() error {
			pods := strings.Count(kubectl("", "get", "pods", "--output=name"), "pod/")
			for _, p := range in.Activators {
				if m, err := p.Model(t.Context(), "vllm"); err != nil || m.ReadyReplicas != n || pods != n {
					return fmt.Errorf("%d pods, and %s sees %+v (%w)", pods, p.Name, m, err)
				}
			}
			return nil
		})
	}

	kubectl(fmt.Sprintf(vllmDeployment, installed(t, "models/vllm")), "apply", "--filename=-")
	resize(2)
	require.NoError(t, in.AwaitModel(t.Context(), "vllm"))
	require.NoError(t, in.Chat(t.Context(), rig.Request{Model: "tiny", Tokens: 2, Real: true}).Err)
	awaitPods(2)

	// Each activator spreads its own streams, so both pods get some.
	const streams = 6
	var begun, ended sync.WaitGroup
	defer ended.Wait()
	begun.Add(streams)
	for range streams {
		req := rig.Request{Model: "tiny", Tokens: 300, Real: true, Begun: sync.OnceFunc(begun.Done)}
		ended.Go(func() {
			defer req.Begun()
			assert.NoError(t, in.Chat(t.Context(), req).Err)
		})
	}
	begun.Wait()
	resize(1)
	awaitPods(1)
}
