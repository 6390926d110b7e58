package clients

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/test/rig"
)

// awaitFourAtOnce requires that a model's capacity is found within two minutes, and then stays.
func awaitFourAtOnce(t *testing.T, look func() status.Model) {
	t.Helper()
	began := time.Now()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	var found status.Capacity
	for steady := 0; steady < 5; steady++ {
		require.NoError(t, rig.Sleep(ctx, time.Second), "the last was %+v", found)
		if c := look().Capacity; c != nil {
			found = *c
		}
		if found.AtOnce < 3 || found.AtOnce > 5 {
			steady = -1
		}
	}
	t.Logf("after %v: %g at once, %g req/s, limit %d",
		time.Since(began).Round(time.Second), found.AtOnce, found.RPS, found.Limit)
}

func TestSlotsOfLlamaServerAreFound(t *testing.T) {
	s := llamaServerWith(t, "tiny", "--parallel", "4").up(t)
	a := activate(t, nil, s)
	stop := keepCalling(target{T: t, url: a.url, model: "tiny", prompt: hello, tokens: 1500}, 16)
	defer stop()
	awaitFourAtOnce(t, func() status.Model { return a.models()[0] })
	assert.Positive(t, a.models()[0].Latency.PerToken)
}

func TestMemoryOfVLLMIsFound(t *testing.T) {
	// Each request takes 90 blocks, of 16 tokens. The tokenizer has a token for each byte.
	s := vllmServer(t, "tiny",
		"--num-gpu-blocks-override=400", "--max-model-len=2048", "--no-enable-prefix-caching").up(t)
	a := activate(t, nil, s)
	stop := keepCalling(target{T: t, url: a.url, model: "tiny", prompt: strings.Repeat("a", 1100), tokens: 300}, 16)
	defer stop()
	awaitFourAtOnce(t, func() status.Model { return a.models()[0] })
}

func TestTwoActivatorsFindTheSlotsOfVLLM(t *testing.T) {
	in, err := shared.Install(t.Context(), rig.Config{Namespace: "slots"})
	require.NoError(t, err)
	defer func() { assert.NoError(t, in.Close()) }()
	require.Len(t, in.Activators, 2)
	apply := func(yaml string) {
		_, err := in.Kubectl(t.Context(), yaml, "apply", "--filename=-")
		require.NoError(t, err)
	}
	deployment := fmt.Sprintf(vllmDeployment, installed(t, "models/vllm"))
	apply(strings.Replace(deployment, "--enforce-eager", "--enforce-eager, --max-num-seqs=4", 1))
	objects, err := exec.CommandContext(t.Context(), shared.Program("rouse"), "init", "vllm", "--namespace=slots",
		"--scaler-address="+in.ScalerAddress(), "--kubeconfig="+shared.AdminKubeconfig(), "--max-replicas=1").Output()
	require.NoError(t, err)
	require.NotContains(t, string(objects), "maxConcurrency")
	apply(string(objects))
	require.NoError(t, in.AwaitModel(t.Context(), "vllm"))
	require.NoError(t, in.Chat(t.Context(), rig.Request{Model: "tiny", Tokens: 2, Real: true}).Err)

	stop := in.Load(t.Context(), rig.Request{Model: "tiny", Tokens: 20, Real: true}, 5)
	for _, p := range in.Processes() {
		awaitFourAtOnce(t, func() status.Model {
			m, err := p.Model(t.Context(), "vllm")
			require.NoError(t, err)
			return m
		})
	}
	assert.NoError(t, stop().Err())
}

func testBurstIsNotHeld(t *testing.T, s *server) {
	for name, c := range map[string]call{"streamed": chatStream, "whole": chat} {
		burst := func(url string) time.Duration {
			began := time.Now()
			var calls sync.WaitGroup
			for range 60 {
				calls.Go(func() {
					_, err := c(target{T: t, url: url, model: s.model, prompt: hello, tokens: 400})
					assert.NoError(t, err)
				})
			}
			calls.Wait()
			return time.Since(began)
		}
		a := activate(t, nil, s)
		a.await(isUp)
		t.Logf("%s: %v, and direct %v", name, burst(a.url), burst(s.url()))
		assert.Contains(t, a.metrics(), `rouse_hold_duration_seconds_count{model_name="tiny",namespace="default"} 0`)
	}
}

// These are the fields of streamed requests, by path.
var (
	openAIStreams = map[string]string{
		"/v1/chat/completions": countedMessages,
		"/v1/completions":      countedText,
		"/v1/responses":        `"input":"one","max_output_tokens":8`,
	}
	anthropicStreams = map[string]string{"/v1/messages": countedMessages}
	llamaStreams     = map[string]string{"/completion": `"prompt":"one","n_predict":8`}
	ollamaStreams    = map[string]string{"/api/chat": countedMessages, "/api/generate": countedText}
)

func TestEachStreamingAPIHasItsTokensTimed(t *testing.T) {
	t.Parallel()
	testFirstTokens(t, llamaServer(t, "tiny").up(t), openAIStreams, anthropicStreams, llamaStreams)
	testFirstTokens(t, ollamaServer(t, "tiny").up(t), openAIStreams, anthropicStreams, ollamaStreams)
}

// testFirstTokens asks for 8 tokens, which is too few for a stream of an unknown form to be timed.
func testFirstTokens(t *testing.T, s *server, apis ...map[string]string) {
	a := activate(t, nil, s)
	const count = `rouse_time_to_first_token_seconds_count{model_name="tiny",namespace="default"} `
	streams := 0
	for _, api := range apis {
		for path, fields := range api {
			post(t, a.url+path, `{"model":"tiny","stream":true,`+fields+`}`)
			streams++
			t.Log(path)
			a.awaitMetric(fmt.Sprint(count, streams))
		}
	}
}
