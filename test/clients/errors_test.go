package clients

import (
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/openai/openai-go/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genai"

	"github.com/rouse-scaler/rouse/internal/admin/status"
)

// streams has every client's way to stream an answer.
var streams = map[string]call{
	"OpenAI chat": chatStream, "OpenAI response": responseStream, "Anthropic": messageStream, "Gemini": geminiStream, "ollama run": ollamaRun,
	"npm OpenAI chat": node("chatStream"), "npm OpenAI response": node("responseStream"), "npm Anthropic": node("messageStream"),
	"npm Gemini": node("geminiStream"), "npm Ollama": node("ollamaStream"),

	"Python OpenAI chat": python("chat_stream"), "Python OpenAI response": python("response_stream"),
	"Python Anthropic": python("message_stream"), "Python Gemini": python("gemini_stream"),
	"LiteLLM": python("litellm_stream"), "LiteLLM Ollama": python("litellm_ollama_stream"),
	"Codex": codex(codexAsProvider),
}

func TestEveryClientRaisesOnATimeout(t *testing.T) {
	t.Parallel()
	a := activate(t, nil, simulated(t, "never").with(heartbeats+", holdTimeout: 300ms"))
	for name, c := range streams {
		_, err := c(target{T: t, url: a.url, model: "never", prompt: hello, tokens: 8})
		assert.ErrorContains(t, err, "was not ready within 300ms: it is loading", name)
	}
}

func TestSDKsReadTheFieldsOfAnError(t *testing.T) {
	t.Parallel()
	to := target{T: t, url: activate(t, nil, simulated(t, "tiny")).url, model: "tinny", prompt: hello, tokens: 8}
	const text = `The model "tinny" does not exist. Did you mean "tiny"? GET /v1/models lists the models.`

	var fromOpenAI *openai.Error
	_, err := chat(to)
	require.ErrorAs(t, err, &fromOpenAI)
	assert.Equal(t, []string{"model_not_found", text}, []string{fromOpenAI.Code, fromOpenAI.Message})

	var fromAnthropic *anthropic.Error
	_, err = message(to)
	require.ErrorAs(t, err, &fromAnthropic)
	assert.Equal(t, []string{"not_found_error", text}, []string{string(fromAnthropic.Type()), fromAnthropic.Message})

	var fromGemini genai.APIError
	_, err = geminiStream(to)
	require.ErrorAs(t, err, &fromGemini)
	assert.Equal(t, []string{"NOT_FOUND", text}, []string{fromGemini.Status, fromGemini.Message})

	for name, class := range map[string]string{
		"chat": "NotFoundError", "message_stream": "NotFoundError", "gemini_stream": "ClientError: 404",
		"litellm_stream": "NotFoundError",
	} {
		_, err = python(name)(to)
		assert.Regexp(t, `(?s)^`+class+`.*Did you mean "tiny"`, err, name)
	}
	_, err = codex(codexAsProvider)(to)
	assert.ErrorContains(t, err, text)

	_, err = node("ollamaStream")(to)
	assert.EqualError(t, err, "exit status 1: "+text+"\n")
	_, err = ollamaCLI(t, to.url, "show", to.model)
	assert.EqualError(t, err, "exit status 1: Error: "+text+"\n")
}

func TestEveryClientRaisesWhenItsServerDies(t *testing.T) {
	t.Parallel()
	llama, ollama, gemini := llamaServer(t, "tiny"), ollamaServer(t, "endless"), simulated(t, "tiny")
	for name, c := range streams {
		s := llama
		if lower := strings.ToLower(name); strings.Contains(lower, "gemini") {
			s = gemini
		} else if strings.Contains(lower, "ollama") {
			s = ollama
		}
		a := activate(t, nil, s.up(t))
		ended := make(chan error)
		go func() {
			_, err := c(target{T: t, url: a.url, model: s.model, prompt: hello, tokens: llamaContext})
			ended <- err
		}()
		a.awaitMetric("rouse_time_to_first_byte_seconds_count{")
		s.kill()
		assert.Error(t, <-ended, name)
		a.await(func(m status.Model) bool { return m.InFlight == 0 })
		assert.Contains(t, a.metrics(), `rouse_requests_total{code="502",model_name="`+s.model+`",namespace="default"} 1`, name)
	}
}
