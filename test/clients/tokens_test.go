package clients

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/model"
)

// A countedCall is a request, and the paths at which its answer has the counts.
// The numbers at a list of paths add up.
type countedCall struct {
	path, fields          string
	input, output, cached string
}

const (
	// generated is the length of every answer.
	generated = 8

	countedPrompt   = "Count the boats in the harbour"
	countedMessages = `"messages":[{"role":"user","content":"` + countedPrompt + `"}],"max_tokens":8`
	countedText     = `"prompt":"` + countedPrompt + `","max_tokens":8`
	ollamaOptions   = `,"options":{"num_predict":8}`
	askForUsage     = `,"stream":true,"stream_options":{"include_usage":true}`
)

func openAICall(path, fields string) countedCall {
	return countedCall{path, fields, "usage.prompt_tokens", "usage.completion_tokens", "usage.prompt_tokens_details.cached_tokens"}
}

func timedCall(path, fields string) countedCall {
	return countedCall{path, fields, "timings.prompt_n timings.cache_n", "timings.predicted_n", "timings.cache_n"}
}

func ollamaCall(path, fields string) countedCall {
	return countedCall{path, fields, "prompt_eval_count", "eval_count", ""}
}

func TestTokenCountsEqualTheServers(t *testing.T) {
	t.Parallel()
	var common, llama, ollama, gemini []countedCall
	for _, stream := range []string{`,"stream":false`, `,"stream":true`} {
		common = append(common,
			countedCall{"/v1/responses", `"input":"` + countedPrompt + `","max_output_tokens":8` + stream,
				"usage.input_tokens", "usage.output_tokens", "usage.input_tokens_details.cached_tokens"},
			countedCall{"/v1/messages", countedMessages + stream,
				"usage.input_tokens usage.cache_read_input_tokens", "usage.output_tokens", "usage.cache_read_input_tokens"})
		llama = append(llama, timedCall("/v1/chat/completions", countedMessages+stream), timedCall("/v1/completions", countedText+stream),
			timedCall("/completion", countedText+stream))
		ollama = append(ollama, ollamaCall("/api/chat", countedMessages+ollamaOptions+stream), ollamaCall("/api/generate", countedText+ollamaOptions+stream))
	}
	for _, stream := range []string{"", askForUsage} {
		common = append(common, openAICall("/v1/chat/completions", countedMessages+stream), openAICall("/v1/completions", countedText+stream))
	}
	for _, verb := range []string{"generateContent", "streamGenerateContent?alt=sse"} {
		gemini = append(gemini, countedCall{"/v1beta/models/tiny:" + verb, `"contents":[],"generationConfig":{"maxOutputTokens":8}`,
			"usageMetadata.promptTokenCount", "usageMetadata.candidatesTokenCount", ""})
	}
	embed := `"input":["one","and another"]`
	caching := func(t *testing.T, model string) *server {
		return llamaServerWith(t, model, "--cache-prompt", "--metrics")
	}

	for name, tc := range map[string]struct {
		server func(*testing.T, string) *server
		model  string
		calls  []countedCall
	}{
		"llama-server":            {caching, "tiny", append(llama, common...)},
		"llama-server, embedding": {llamaServer, "embed", []countedCall{openAICall("/v1/embeddings", embed), {path: "/embeddings", fields: embed}}},
		"Ollama": {
			ollamaServer, "tiny", append(append(ollama, common...), countedCall{path: "/v1/chat/completions", fields: countedMessages + `,"stream":true`}),
		},
		"Ollama, embedding": {ollamaServer, "embed", []countedCall{openAICall("/v1/embeddings", embed), ollamaCall("/api/embed", embed)}},
		"simulated":         {simulated, "tiny", append(gemini, openAICall("/v1/chat/completions", countedMessages+askForUsage))},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := tc.server(t, tc.model).up(t)
			a := activate(t, nil, s)
			want := status.Tokens{Tenant: model.DefaultTenant}
			for _, c := range tc.calls {
				answer := post(t, a.url+c.path, fmt.Sprintf(`{"model":%q,%s}`, s.model, c.fields))
				input, output := lastCounts(answer, c.input), lastCounts(answer, c.output)
				if want.Answers++; c.input == "" {
					want.WithoutUsage++
				} else {
					require.NotZero(t, input, "%v: %s", c, answer)
					require.True(t, output == generated || tc.model == "embed", "%v: %s", c, answer)
				}
				want.Input, want.Output, want.Cached = want.Input+input, want.Output+output, want.Cached+lastCounts(answer, c.cached)
				a.await(func(m status.Model) bool { return m.InFlight == 0 })
				require.Equal(t, []status.Tokens{want}, a.models()[0].Tokens, "%v: %s", c, answer)
			}
			t.Logf("%+v", want)
			if name == "llama-server" {
				assert.NotZero(t, want.Cached)
				assert.Equal(t, want.Input-want.Cached, llamaCounter(t, s, "prompt_tokens_total"))
				assert.Equal(t, want.Output, llamaCounter(t, s, "tokens_predicted_total"))
			}
		})
	}
}

const tenantKey = "sk-lab"

// activateForTenant is activate with a key file that names a tenant.
func activateForTenant(t *testing.T, s *server) *activator {
	keys := filepath.Join(t.TempDir(), "keys")
	require.NoError(t, os.WriteFile(keys, []byte(tenantKey+" tenant=lab"), 0o600))
	return activate(t, []string{"--api-keys-file=" + keys}, s)
}

// tokens returns what has been counted for the one model and tenant, once no request is open.
func (a *activator) tokens() status.Tokens {
	a.await(func(m status.Model) bool { return m.InFlight == 0 })
	if all := a.models()[0].Tokens; len(all) > 0 {
		return all[0]
	}
	return status.Tokens{}
}

func TestTenantsStreamIsCountedAndLooksAsItWouldDirect(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T, string) *server{"llama": llamaServer, "Ollama": ollamaServer} {
		t.Run(name, func(t *testing.T) {
			s := start(t, "tiny").up(t)
			a := activateForTenant(t, s)
			calls := map[string]string{"/v1/chat/completions": countedMessages, "/v1/completions": countedText}
			for path, fields := range calls {
				body := `{"model":"tiny","temperature":0,"stream":true,` + fields + `}`
				before := a.tokens()
				direct, through := post(t, s.url()+path, body), post(t, a.url+path, body)
				assert.Equal(t, varying.ReplaceAllString(direct, "_"), varying.ReplaceAllString(through, "_"), path)
				assert.EqualValues(t, generated, a.tokens().Output-before.Output, path)
				assert.Greater(t, a.tokens().Input, before.Input, path)
			}
			assert.Zero(t, a.tokens().WithoutUsage)
		})
	}
}

func TestEveryChoiceOfLlamaServerIsCounted(t *testing.T) {
	t.Parallel()
	s := llamaServerWith(t, "tiny", "--metrics", "--parallel", "4").up(t)
	for _, a := range []*activator{activate(t, nil, s), activateForTenant(t, s)} {
		single := post(t, s.url()+"/v1/chat/completions", `{`+countedMessages+`}`)
		for _, stream := range []string{"", `,"stream":true`, askForUsage} {
			before, predicted := a.tokens(), llamaCounter(t, s, "tokens_predicted_total")
			post(t, a.url+"/v1/chat/completions", `{"model":"tiny","n":3,`+countedMessages+stream+`}`)
			after := a.tokens()
			assert.Equal(t, lastCounts(single, "usage.prompt_tokens"), after.Input-before.Input, stream)
			assert.Equal(t, llamaCounter(t, s, "tokens_predicted_total")-predicted, after.Output-before.Output, stream)
		}
	}
}

func post(t *testing.T, url, body string) string {
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
	require.NoError(t, err)
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("X-Api-Key", tenantKey)
	resp, err := new(sight).RoundTrip(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, resp.StatusCode, "%s %s: %s", url, body, answer)
	return string(answer)
}

// lastCounts adds up the last number that an answer has at each of some paths.
func lastCounts(answer, paths string) (sum uint64) {
	for path := range strings.FieldsSeq(paths) {
		var last uint64
		for line := range strings.Lines(answer) {
			for _, value := range gjson.GetMany(strings.TrimPrefix(line, "data: "), path, "message."+path, "response."+path) {
				if value.Exists() {
					last = value.Uint()
				}
			}
		}
		sum += last
	}
	return sum
}

// llamaCounter reads one of llama-server's own metrics.
func llamaCounter(t *testing.T, s *server, name string) uint64 {
	text, err := get(t.Context(), s.url()+"/metrics")
	require.NoError(t, err)
	match := regexp.MustCompile(`(?m)^llamacpp:` + name + ` (\d+)$`).FindSubmatch(text)
	require.NotNil(t, match, "%s", text)
	n, err := strconv.ParseUint(string(match[1]), 10, 64)
	require.NoError(t, err)
	return n
}
