package clients

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/admin/status"
)

func TestClientsFindSleepingModels(t *testing.T) {
	t.Parallel()
	ollama := ollamaServer(t, "tiny")
	a := activate(t, nil, ollama, llamaServer(t, "embed"))
	to := target{T: t, url: a.url, model: "tiny", prompt: hello}
	for name, list := range map[string]call{
		"OpenAI": listOpenAI, "Anthropic": listAnthropic, "Gemini": listGemini,
		"npm OpenAI": node("listOpenAI"), "npm Anthropic": node("listAnthropic"), "npm Gemini": node("listGemini"), "npm Ollama": node("listOllama"),

		"Python OpenAI": python("list_openai"), "Python Anthropic": python("list_anthropic"),
		"Python Gemini": python("list_gemini"),
	} {
		names, err := list(to)
		assert.NoError(t, err, name)
		assert.Equal(t, "embed tiny ", names, name)
	}
	cli := func(url string, args ...string) string {
		out, err := ollamaCLI(t, url, args...)
		require.NoError(t, err, args)
		return out
	}
	assert.Regexp(t, `\nembed .*\ntiny `, cli(a.url, "list"))
	assert.NotContains(t, cli(a.url, "ps"), "tiny")
	assert.Contains(t, cli(a.url, "show", "tiny"), "completion")
	assert.Equal(t, "ollama version is 0.24.0\n", cli(a.url, "--version"))
	for _, m := range a.models() {
		assert.Equal(t, status.Asleep, m.State, m.Name)
	}

	t.Log("only run wakes one")
	ended := make(chan string)
	go func() {
		text, err := ollamaRun(to)
		assert.NoError(t, err)
		ended <- text
	}()
	a.await(func(m status.Model) bool { return (m.Held == 1) == (m.Name == "tiny") })
	ollama.start()
	assert.Regexp(t, `^[a-z]{8}$`, <-ended)
	await(t, func() error {
		if running := cli(a.url, "ps"); !regexp.MustCompile(fmt.Sprintf(`\ntiny .* 100%% CPU +%d `, ollamaContext)).MatchString(running) {
			return errors.New(running)
		}
		return nil
	})

	t.Log("asleep again, it is described as its server described it")
	described := cli(ollama.url(), "show", "tiny")
	ollama.kill()
	a.await(isDown)
	assert.Equal(t, described, cli(a.url, "show", "tiny"))
}

func TestListingsHaveTheRealServersContextLength(t *testing.T) {
	t.Parallel()
	llama, ollama := llamaServer(t, "embed").up(t), ollamaServer(t, "tiny").up(t)
	a := activate(t, nil, llama, ollama)
	_, err := chat(target{T: t, url: a.url, model: "tiny", prompt: hello, tokens: 1})
	require.NoError(t, err)
	listed := func() error {
		var list json.RawMessage
		require.NoError(t, getJSON(t.Context(), a.url+"/v1/models", &list))
		if got := gjson.GetBytes(list, "data.#.context_length").Raw; got != fmt.Sprintf("[%d,%d]", llamaContext, ollamaContext) {
			return errors.New(got)
		}
		return nil
	}
	await(t, listed)
	var direct, remembered json.RawMessage
	require.NoError(t, getJSON(t.Context(), llama.url()+"/props", &direct))

	llama.kill()
	ollama.kill()
	a.await(isDown)
	assert.NoError(t, listed())
	require.NoError(t, getJSON(t.Context(), a.url+"/props?model=embed", &remembered))
	assert.JSONEq(t, string(direct), string(remembered))
}
