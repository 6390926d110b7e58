package clients

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/test/rig"
)

// deployment takes a container, in which MODELS is the directory of the models.
const deployment = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: server}
spec:
  replicas: 0
  selector: {matchLabels: {app: server}}
  template:
    metadata:
      labels: {app: server}
      annotations: {fake.rouse.test/real: "true"}
    spec:
      containers:
        - name: server
          env: [{name: MODELS, value: %q}, {name: OLLAMA_NO_CLOUD, value: "1"}, {name: OLLAMA_NUM_PARALLEL, value: "2"}]
%s`

const llamaContainer = `
          image: ghcr.io/ggml-org/llama.cpp:server
          args: [--offline, -m, $(MODELS)/tiny.gguf, --alias, tiny, --parallel, "2", --threads, "1"]
          readinessProbe: {httpGet: {path: /health, port: 8080}, periodSeconds: 1}
`

const ollamaContainer = `
          image: ollama/ollama
          lifecycle:
            postStart:
              exec:
                command: [sh, -c, 'until ollama create tiny -f $MODELS/tiny.Modelfile; do sleep 0.2; done']
          readinessProbe: {tcpSocket: {port: 11434}, periodSeconds: 1}
`

func TestFromZeroToSeveralReplicasAndBack(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		container string
		client    call
	}{"llama-server": {llamaContainer, chatStream}, "ollama": {ollamaContainer, ollamaRun}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			in, err := shared.Install(t.Context(), rig.Config{Namespace: name, Args: []string{"--window=5s"}})
			require.NoError(t, err)
			defer func() { assert.NoError(t, in.Close()) }()
			apply := func(yaml string) {
				_, err := in.Kubectl(t.Context(), yaml, "apply", "--filename=-")
				require.NoError(t, err)
			}
			apply(fmt.Sprintf(deployment, installed(t, "models"), tc.container))
			rouse := exec.CommandContext(t.Context(), shared.Program("rouse"), "init", "server", "--namespace="+name,
				"--scaler-address="+in.ScalerAddress(), "--max-replicas=3",
				"--set=idleTimeout=5s", "--set=maxConcurrency=2")
			rouse.Env = []string{"KUBECONFIG=" + shared.AdminKubeconfig()}
			objects, err := output(rouse)
			require.NoError(t, err)
			apply(objects)
			require.NoError(t, in.AwaitModel(t.Context(), "server"))
			history, err := in.Watch(t.Context(), "server")
			require.NoError(t, err)

			to := target{T: t, url: in.URL(), model: "tiny", prompt: hello, tokens: 8}
			text, err := tc.client(to)
			require.NoError(t, err)
			assert.Regexp(t, `^[a-z]{8}$`, text)

			t.Log("under load, each of three pods comes to answer")
			to.tokens = 200
			stop := keepCalling(to, 8)
			await(t, func() error {
				logs, _ := filepath.Glob(filepath.Join(shared.Dir(), name+".server-*.log"))
				answering := slices.DeleteFunc(logs, func(path string) bool {
					log, _ := os.ReadFile(path)
					return !answered.Match(log)
				})
				if len(answering) < 3 {
					return fmt.Errorf("%d pods have answered, and the sizes were %v", len(answering), history.Sizes())
				}
				return nil
			})
			stop()

			_, err = history.Await(0)
			require.NoError(t, err)
			_, err = in.Kubectl(t.Context(), "", "wait", "--for=delete", "pods", "--selector=app=server", "--timeout="+rig.Patience.String())
			require.NoError(t, err)
			assert.Equal(t, 3, slices.Max(history.Sizes()))
		})
	}
}

// answered matches what llama-server and Ollama log of a chat.
var answered = regexp.MustCompile(`stop processing|POST +"/v1/chat/completions"`)

// keepCalling has some clients stream one answer after another. Each must be whole.
func keepCalling(to target, clients int) (stop func()) {
	var stopped atomic.Bool
	var wg sync.WaitGroup
	for range clients {
		wg.Go(func() {
			for !stopped.Load() && !to.Failed() {
				text, err := chatStream(to)
				assert.NoError(to, err)
				assert.Equal(to, to.tokens, len(strings.TrimSpace(text)))
			}
		})
	}
	stop = func() {
		stopped.Store(true)
		wg.Wait()
	}
	to.Cleanup(stop)
	return stop
}
