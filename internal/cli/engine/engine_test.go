package engine

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/rouse-scaler/rouse/internal/cli/container"
)

func detect(t *testing.T, spec string) *Server {
	t.Helper()
	var c corev1.Container
	require.NoError(t, yaml.UnmarshalStrict([]byte(spec), &c))
	return Detect(c.Image, container.Resolve(&c, "team", func(name string) (map[string]string, bool) {
		return map[string]string{"NAME": "mapped"}, name == "settings"
	}))
}

func TestNamesAndContextLength(t *testing.T) {
	for _, tc := range []struct {
		spec    string
		names   []string
		context int
	}{
		{`{image: vllm/vllm-openai, args: [--model, org/m]}`, []string{"org/m"}, 0},
		{`{image: vllm/vllm-openai, args: [org/m, --max-model-len=16]}`, []string{"org/m"}, 16},
		{`{image: vllm/vllm-openai, command: [/start.sh, --verbose]}`, nil, 0},
		{
			`{image: own, args: [--model=org/m, --served_model_name, a, b, a, --max_model_len, "4"]}`,
			[]string{"a", "b"}, 4,
		},
		{`{image: own, command: [vllm, serve], args: [org/m, --served-model-name=old, --served-model-name=new]}`, []string{"new"}, 0},
		{`{image: own, command: [python3, -m, vllm.entrypoints.openai.api_server, --model, org/m]}`, []string{"org/m"}, 0},
		{`{image: vllm, args: [--served-model-name=$(B)], env: [{name: A, value: a}, {name: B, value: $(A)-b}]}`, []string{"a-b"}, 0},
		{`{image: vllm, args: [--served-model-name=$(X_NAME)], envFrom: [{prefix: X_, configMapRef: {name: settings}}]}`, []string{"mapped"}, 0},
		{`{image: vllm, args: [$(A)], env: [{name: A, valueFrom: {configMapKeyRef: {name: settings, key: NAME}}}]}`, []string{"mapped"}, 0},
		{`{command: [/bin/sh, -c], args: ["vllm serve org/m --served-model-name 'my model' 2>&1 | tee log"]}`, []string{"my model"}, 0},
		{`{command: [sh, -c, 'exec vllm serve "$0" "$@"'], args: [org/m, --max-model-len, "3"]}`, []string{"org/m"}, 3},
		{`{command: [sh, -c, 'vllm serve m --served-model-name a $EXTRA']}`, []string{"a"}, 0},
		{
			`{command: [sh, -c, 'vllm serve $ARGS'], env: [{name: ARGS, value: "org/m --max-model-len 2"}]}`,
			[]string{"org/m"}, 2,
		},
		{`
command: [bash, -euo, pipefail, -c]
env: [{name: MODEL, value: org/m}]
args:
  - |
    pip install vllm  # Don't use --served-model-name wrong
    export NAME="short"
    exec vllm serve "${MODEL}" \
      --served-model-name $NAME "$MODEL" \
      --max-model-len ${LENGTH:-32} &
    wait
`, []string{"short", "org/m"}, 32},
		{`{image: ghcr.io/ggml-org/llama.cpp, args: [-m, /m.gguf, -a, "a,b", -c, "4"]}`, []string{"a", "b"}, 4},
		{`{image: own, command: [/app/llama-server, --alias, a, --parallel, "-1"]}`, []string{"a"}, 0},
		{
			`{image: own, env: [{name: LLAMA_ARG_ALIAS, value: a}, {name: LLAMA_ARG_CTX_SIZE, value: "2"}]}`,
			[]string{"a"}, 2,
		},
		{`{command: [sh, -c, "LLAMA_ARG_ALIAS=a llama-server -m /m.gguf"]}`, []string{"a"}, 0},
		{`{image: own, args: [--model, /m.gguf]}`, nil, 0},
		{`{image: "ollama/ollama:0.24.0"}`, nil, 0},
		{`{image: own, command: [sh, -c, "ollama serve & sleep 1; ollama pull a:7b && /bin/ollama run b; wait"]}`, []string{"a:7b", "b"}, 0},
		{`
image: registry.example:5000/ollama
env: [{name: OLLAMA_CONTEXT_LENGTH, value: "2"}, {name: MODEL, value: a}]
lifecycle: {postStart: {exec: {command: [sh, -c, 'until ollama create $MODEL -f /Modelfile; do sleep 1; done']}}}
`, []string{"a"}, 2},
	} {
		if s := detect(t, tc.spec); assert.NotNil(t, s, tc.spec) {
			assert.Equal(t, tc.names, s.Names, tc.spec)
			assert.Equal(t, tc.context, s.ContextLength, tc.spec)
			assert.Empty(t, s.Warnings, tc.spec)
		}
	}
}

func TestEachEngine(t *testing.T) {
	type summary struct {
		engine, names, adapters     string
		port, mostRequests, context int
	}
	for _, tc := range []struct {
		spec string
		want summary
	}{
		{
			`{image: vllm, args: [m, --served-model, a, --max-num-seq=8, --max_model, 32K, --por, "81",
			  --lora-mod, l=/l]}`,
			summary{"vLLM", "a", "l", 81, 0, 32768},
		},
		{
			`{image: vllm, args: [m, --max-model-len=25.6k, --max-num-batched-tokens=9, --model-impl=x]}`,
			summary{"vLLM", "m", "", 8000, 0, 25600},
		},
		{
			`{image: vllm, args: [/m.gguf, --max-model-len, "-1", --max-num-seqs=2, --data-parallel-size-local=4]}`,
			summary{"vLLM", "/m.gguf", "", 8000, 0, 0},
		},

		{
			`{image: own, command: [python3, -m, sglang.launch_server, --model, org/m, --context-len=4096]}`,
			summary{"SGLang", "org/m", "", 30000, 0, 4096},
		},
		{
			`{image: lmsysorg/sglang, args: [--model-path=m, --served-model-name=a,
			  --lora-paths, l=/l, '{"lora_name": "k"}']}`,
			summary{"SGLang", "a", "a:l a:k", 30000, 0, 0},
		},
		{
			`{command: [sglang, serve, --model-path=m, --max-running-requests=8, --dp=2, --port=81]}`,
			summary{"SGLang", "m", "", 81, 0, 0},
		},

		{
			`{image: "ghcr.io/huggingface/text-generation-inference:3", args: [--model-id, org/m,
			  --max-concurrent-requests=64, --max-total-tokens=2048]}`,
			summary{"TGI", "org/m", "", 80, 64, 2048},
		},
		{
			`{command: [text-generation-launcher, -p, "81",
			  --max-batch-size=4, "--lora-adapters=a=/a,org/b@main"], env: [{name: MODEL_ID, value: m}]}`,
			summary{"TGI", "m", "a org/b", 81, 0, 0},
		},

		{
			`{image: "nvcr.io/nim/meta/chat:1.8", env: [{name: NIM_MAX_MODEL_LEN, value: "8192"},
			  {name: NIM_MAX_BATCH_SIZE, value: "4"}]}`,
			summary{"NIM", "meta/chat", "", 8000, 0, 8192},
		},
		{
			`{image: nvcr.io/nim/nvidia/llm-nim, env: [{name: NIM_MODEL_NAME, value: /models/m}]}`,
			summary{"NIM", "", "", 8000, 0, 0},
		},
		{
			`{image: own, env: [{name: NIM_SERVED_MODEL_NAME, value: a}, {name: NIM_SERVER_PORT, value: "81"},
			  {name: NIM_PASSTHROUGH_ARGS, value: --max-num-seqs 6}]}`,
			summary{"NIM", "a", "", 81, 0, 0},
		},

		{
			`{command: [llama-server, -c, "8192", -np, "4"]}`,
			summary{"llama.cpp", "", "", 0, 0, 2048},
		},
		{
			`{command: [llama-server, -c, "8192", -np, "4", -kvu]}`,
			summary{"llama.cpp", "", "", 0, 0, 8192},
		},
		{
			`{command: [llama-server, -c, "8192", -np, $(SLOTS)]}`,
			summary{"llama.cpp", "", "", 0, 0, 0},
		},

		{
			`{image: ollama/ollama, env: [{name: OLLAMA_HOST, value: "0.0.0.0:81"},
			  {name: OLLAMA_CONTEXT_LENGTH, value: "8192"}]}`,
			summary{"Ollama", "", "", 81, 0, 8192},
		},
		{
			`{command: [sh, -c, "ollama serve & ollama pull a:1b; ollama cp a:1b b"],
			  env: [{name: OLLAMA_HOST, value: "http://0.0.0.0"}]}`,
			summary{"Ollama", "a:1b b", "", 80, 0, 0},
		},
	} {
		if s := detect(t, tc.spec); assert.NotNil(t, s, tc.spec) {
			names, adapters := strings.Join(s.Names, " "), strings.Join(s.Adapters, " ")
			port := s.ServingPort(&corev1.Container{})
			assert.Equal(t, tc.want, summary{s.Engine, names, adapters, port, s.MostRequests, s.ContextLength}, tc.spec)
		}
	}
}

func TestOllamasModelsMayBePulledByAnotherContainer(t *testing.T) {
	const server = `{name: server, image: ollama/ollama, env: [{name: OLLAMA_CONTEXT_LENGTH, value: "2"}]}`
	for _, spec := range []string{
		`{containers: [{name: puller, image: ollama/ollama, args: [pull, a]}, ` + server + `]}`,
		`{containers: [` + server + `, {name: puller, command: [sh, -c, "ollama pull a; sleep inf"]}]}`,
		`{containers: [` + server + `], initContainers: [{command: [sh, -c, "ollama serve & ollama pull a"]}]}`,
	} {
		var pod corev1.PodSpec
		require.NoError(t, yaml.UnmarshalStrict([]byte(spec), &pod))
		c, s := Find(&pod, "team", nil)
		assert.Equal(t, []any{"server", []string{"a"}, 2}, []any{c.Name, s.Names, s.ContextLength}, spec)
	}
}

func TestAdaptersAndPort(t *testing.T) {
	s := detect(t, `{image: vllm, args: [m, --port=9000, --lora-modules, sql=/a, '{"name": "chat", "path": "/b"}']}`)
	assert.Equal(t, []string{"sql", "chat"}, s.Adapters)
	assert.Equal(t, 9000, s.Port)
}

func TestWhatCannotBeKnownIsNotGuessed(t *testing.T) {
	for _, spec := range []string{
		`{image: vllm, args: [m, --served-model-name=$(UNSET)]}`,
		`{image: vllm, args: [$(A)], env: [{name: A, valueFrom: {secretKeyRef: {name: s, key: k}}}]}`,
		`{command: [sh, -c, "vllm serve ${A:-fallback}"], env: [{name: A, valueFrom: {configMapKeyRef: {name: hidden, key: NAME}}}]}`,
		`{command: [sh, -c, "vllm serve $(cat /name)"]}`,
		`{image: vllm, args: ["a\e[2J"]}`,
		`{image: vllm, args: [--config, /vllm.yaml]}`,
	} {
		s := detect(t, spec)
		assert.Empty(t, s.Names, spec)
		assert.Len(t, s.Warnings, 1, spec)
	}
	assert.Nil(t, detect(t, `{image: nginx, command: [sh, -c, "exec nginx -a b"]}`))
	assert.Nil(t, detect(t, `{image: postgis/postgis}`))
}

func FuzzScript(f *testing.F) {
	f.Add(`A=1 vllm serve "$A" ${B:-c} $(d) '\' # e`)
	f.Fuzz(func(t *testing.T, text string) {
		if s := Detect("vllm", container.Invocation{Command: []string{"sh", "-c", text}}); s != nil {
			for _, name := range s.Names {
				assert.False(t, container.Unresolved(name), name)
			}
		}
	})
}
