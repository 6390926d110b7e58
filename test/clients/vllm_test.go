package clients

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/test/cluster"
)

// These tests run real vLLM with the stand-in worker of test/vllm. It takes half a
// minute of a core to start, so they share servers and do not run beside others.

// vllmServer is not started. It is in dev mode, and so has all its routes.
func vllmServer(t *testing.T, model string, flags ...string) *server {
	addr := cluster.FreeAddr()
	args := []string{
		"serve", installed(t, "models/vllm"), "--served-model-name", model, "--enforce-eager",
		"--host", addr.Addr().String(), "--port", strconv.Itoa(int(addr.Port())),
	}
	env := []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(),
		"VLLM_SERVER_DEV_MODE=1", "VLLM_ENABLE_RESPONSES_API_STORE=1",
	}
	return process(t, &server{model: model, addr: addr.String()}, "vllm", env, append(args, flags...)...)
}

func TestVLLM(t *testing.T) {
	s := vllmServer(t, "tiny", "--enable-prompt-tokens-details").up(t)
	t.Run("routes", func(t *testing.T) { testVLLMRoutes(t, s) })
	t.Run("the docs' curl", func(t *testing.T) { testDocumentedCurls(t, s) })
	t.Run("tokens", func(t *testing.T) { testVLLMTokens(t, s) })
	t.Run("first tokens", func(t *testing.T) { testFirstTokens(t, s, openAIStreams) })
	t.Run("burst", func(t *testing.T) { testBurstIsNotHeld(t, s) })
	t.Run("parity", func(t *testing.T) {
		compareAtOnce(t, s, map[string]call{
			"chat": chat, "chat stream": oneToken(chatStream), "long stream": textOnly(chatStream),
			"response": response, "response stream": oneToken(responseStream),
			"npm chat stream": node("chatStream"), "npm response stream": node("responseStream"),
			"Python chat stream": python("chat_stream"), "Python response stream": python("response_stream"),
			"LiteLLM stream": python("litellm_stream"),
			"too long":       tooLong(chat), "embeddings": embeddings,
			"message": message, // This release lacks Anthropic's API, and says so with a 404.
		}, "too long", "embeddings", "message")
	})
	t.Run("dead engine", func(t *testing.T) { testVLLMDeadEngine(t, s) })
}

func TestVLLMEmbeddings(t *testing.T) {
	s := vllmServer(t, "embed", "--runner", "pooling").up(t)
	a := activate(t, nil, s)
	for _, c := range []countedCall{
		openAICall("/v1/embeddings", `"input":["one","and another"]`),
		openAICall("/pooling", `"input":"one"`),
		openAICall("/score", `"text_1":"one","text_2":["two","three"]`),
		{path: "/rerank", fields: `"query":"one","documents":["two","three"]`, input: "usage.total_tokens"},
	} {
		before := a.tokens().Input
		answer := post(t, a.url+c.path, `{"model":"embed",`+c.fields+`}`)
		require.NotZero(t, lastCounts(answer, c.input), answer)
		assert.Equal(t, lastCounts(answer, c.input), a.tokens().Input-before, c.path)
	}
	compareAtOnce(t, s, map[string]call{"embeddings": embeddings, "chat": chat}, "chat")
}

// oneToken is for a stream whose bytes are compared. vLLM puts into an event as many
// tokens as have come since the last.
func oneToken(c call) call {
	return func(to target) (string, error) {
		to.tokens = 1
		return c(to)
	}
}

// textOnly keeps a call's bytes from being compared.
func textOnly(c call) call {
	return func(to target) (string, error) {
		to.tokens, to.transport = 100, nil
		return c(to)
	}
}

// compareAtOnce is the comparison of TestNoClientSeesADifference, with one cold start for all calls.
func compareAtOnce(t *testing.T, s *server, calls map[string]call, refused ...string) {
	silent := activate(t, nil, s.with("heartbeatAfter: 0"))
	beating := activate(t, nil, s.with(heartbeats))
	at := func(url, name string) *sight {
		return see(target{T: t, url: url, model: s.model, prompt: hello, tokens: 8}, calls[name])
	}
	want := map[string]*sight{}
	for name := range calls {
		want[name] = at(s.url(), name)
		require.Equal(t, slices.Contains(refused, name), want[name].Err != "", "%s: %+v", name, want[name])
		assert.Equal(t, want[name], at(silent.url, name), "%s, warm", name)
	}

	version := getText(t, s.url()+"/version")
	s.kill()
	silent.await(isDown)
	beating.await(isDown)
	assert.JSONEq(t, version, getText(t, silent.url+"/version"), "it is remembered, and is not held")
	var held sync.WaitGroup
	defer held.Wait()
	streams := 0
	for name := range calls {
		held.Go(func() { assert.Equal(t, want[name], at(silent.url, name), "%s, cold", name) })
		if strings.Contains(name, "stream") {
			streams++
			held.Go(func() { assertSameButForHeartbeats(t, name, want[name], at(beating.url, name)) })
		}
	}
	silent.await(func(m status.Model) bool { return m.Held == len(calls) })
	beating.await(func(m status.Model) bool { return m.Held == streams })
	s.start()
}

func getText(t *testing.T, url string) string {
	text, err := get(t.Context(), url)
	require.NoError(t, err)
	return string(text)
}

// vllmRoutes says of each of vLLM's routes whether a client may call it.
var vllmRoutes = map[string]bool{
	"GET /health": true, "GET /ping": true, "POST /ping": true, "GET /load": true, "GET /version": true,
	"GET /v1/models": true, "POST /tokenize": true, "POST /detokenize": true, "POST /invocations": true,
	"POST /v1/chat/completions": true, "POST /v1/completions": true, "POST /v1/embeddings": true,
	"POST /v1/responses": true, "GET /v1/responses/{response_id}": true,
	"POST /v1/responses/{response_id}/cancel": true,
	"POST /v1/audio/transcriptions":           true, "POST /v1/audio/translations": true,
	"POST /pooling": true, "POST /classify": true, "POST /score": true, "POST /v1/score": true,
	"POST /rerank": true, "POST /v1/rerank": true, "POST /v2/rerank": true,

	"POST /sleep": false, "POST /wake_up": false, "GET /is_sleeping": false, "GET /server_info": false,
	"POST /reset_prefix_cache": false, "POST /collective_rpc": false,
	"POST /scale_elastic_ep": false, "POST /is_scaling_elastic_ep": false,
}

func testVLLMRoutes(t *testing.T, s *server) {
	spec, err := get(t.Context(), s.url()+"/openapi.json")
	require.NoError(t, err)
	var routes []string
	for path, methods := range gjson.GetBytes(spec, "paths").Map() {
		for method := range methods.Map() {
			routes = append(routes, strings.ToUpper(method)+" "+path)
		}
	}
	require.ElementsMatch(t, slices.Collect(maps.Keys(vllmRoutes)), routes)

	a := activate(t, nil, s)
	for route, allowed := range vllmRoutes {
		method, path, _ := strings.Cut(strings.Replace(route, "{response_id}", "resp_1", 1), " ")
		req, err := http.NewRequestWithContext(t.Context(), method, a.url+path+"?model=tiny", nil)
		require.NoError(t, err)
		var got sight
		resp, err := got.RoundTrip(req)
		require.NoError(t, err)
		require.NoError(t, resp.Body.Close())
		assert.Equal(t, !allowed, strings.Contains(got.Body, "route_forbidden"), "%s: %s", route, got.Body)
	}
}

func testVLLMTokens(t *testing.T, s *server) {
	a := activateForTenant(t, s)
	input, output := vllmCounter(t, s, "prompt_tokens_total"), vllmCounter(t, s, "generation_tokens_total")
	for _, stream := range []string{"", `,"stream":true`, askForUsage} {
		for path, fields := range map[string]string{
			"/v1/chat/completions": countedMessages,
			"/v1/completions":      countedText,
			"/invocations":         countedMessages,
		} {
			answer := post(t, a.url+path, `{"model":"tiny",`+fields+stream+`}`)
			assert.Equal(t, stream != `,"stream":true`, strings.Contains(answer, "prompt_tokens"), answer)
		}
	}
	post(t, a.url+"/v1/completions", `{"model":"tiny","prompt":["a","bc"],"max_tokens":8,"stream":true}`)

	got := a.tokens()
	assert.Equal(t, vllmCounter(t, s, "prompt_tokens_total")-input, got.Input)
	assert.Equal(t, vllmCounter(t, s, "generation_tokens_total")-output, got.Output)
	assert.NotZero(t, got.Cached)
	assert.Zero(t, got.WithoutUsage)

	post(t, a.url+"/v1/chat/completions", `{"model":"tiny",`+countedMessages+`,"n":3,"stream":true}`)
	assert.EqualValues(t, 3*generated, a.tokens().Output-got.Output)
}

func vllmCounter(t *testing.T, s *server, name string) uint64 {
	text, err := get(t.Context(), s.url()+"/metrics")
	require.NoError(t, err)
	match := regexp.MustCompile(`(?m)^vllm:` + name + `\{.*\} (\d+)\.0$`).FindSubmatch(text)
	require.NotNil(t, match, "%s", text)
	n, err := strconv.ParseUint(string(match[1]), 10, 64)
	require.NoError(t, err)
	return n
}

func testVLLMDeadEngine(t *testing.T, s *server) {
	a := activate(t, nil, s)
	before := vllmCounter(t, s, "generation_tokens_total")
	answer := make(chan string)
	go func() {
		answer <- post(t, a.url+"/v1/completions", `{"model":"tiny","prompt":"a","max_tokens":16000,"stream":true}`)
	}()
	await(t, func() error {
		if vllmCounter(t, s, "generation_tokens_total") < before+100 {
			return fmt.Errorf("%s has not begun to answer", s.model)
		}
		return nil
	})
	post(t, s.url()+"/collective_rpc", `{"method":"break_down"}`)

	assert.Regexp(t, `(?s)"text":"a.*data: \{"error".*\[DONE\]`, <-answer)
	a.awaitMetric(`rouse_requests_total{code="502",model_name="tiny",namespace="default"} 1`)
}

const parkedVLLMs = `
pools: {main: 1}
models:
  - &vllm
    model: a
    command: VLLM serve MODEL --served-model-name a b --enforce-eager --enable-sleep-mode --port ${PORT}
    env: {VLLM_SERVER_DEV_MODE: 1, HOME: DIR}
    pool: main
    park: vllm
    minStay: 0
    maxWait: 0
  - {<<: *vllm, model: b}
`

func TestVLLMsTakeTurnsByParking(t *testing.T) {
	dir := t.TempDir()
	text := strings.NewReplacer(
		"DIR", dir, " VLLM ", " "+installed(t, "servers/vllm")+" ", "MODEL", installed(t, "models/vllm"),
	).Replace(parkedVLLMs)
	url, p := serveModels(t, filepath.Join(dir, "models.yaml"), text)
	ask := func(model string, tokens int) {
		answer, err := chatStream(target{T: t, url: url, model: model, prompt: hello, tokens: tokens})
		assert.NoError(t, err)
		assert.Len(t, answer, tokens)
	}
	ask("a", 5)
	ask("b", 5)
	addrs := startedServers(p)
	require.Len(t, addrs, 2)
	asleep := func() (all []bool) {
		for _, addr := range addrs {
			answer, err := get(t.Context(), "http://"+addr+"/is_sleeping")
			require.NoError(t, err)
			all = append(all, gjson.GetBytes(answer, "is_sleeping").Bool())
		}
		return all
	}
	for range 3 {
		ask("a", 5)
		assert.Equal(t, []bool{false, true}, asleep())
		ask("b", 5)
		assert.Equal(t, []bool{true, false}, asleep())
	}

	t.Log("vLLM would not wait for an open stream, so Rouse does")
	before := vllmCounter(t, &server{addr: addrs[1]}, "generation_tokens_total")
	var long sync.WaitGroup
	long.Go(func() { ask("b", 1500) })
	require.Eventually(t, func() bool {
		return vllmCounter(t, &server{addr: addrs[1]}, "generation_tokens_total") > before
	}, time.Minute, 10*time.Millisecond)
	ask("a", 5)
	assert.EqualValues(t, 1500, vllmCounter(t, &server{addr: addrs[1]}, "generation_tokens_total")-before)
	long.Wait()

	assert.Equal(t, addrs, startedServers(p), "neither was started again")
	assert.NotRegexp(t, "DATA RACE|cannot (un)?park", p.Log())
}
