package clients

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
	"github.com/stretchr/testify/require"
	"google.golang.org/genai"
)

const hello = "Hello"

// A target is where a client sends its call, and what it asks for.
type target struct {
	*testing.T
	url, model, prompt string
	tokens             int
	transport          http.RoundTripper // For the Go SDKs. Nil is a new connection for each call.
}

// A call uses an official client with its retries off, and returns the text
// that the client's user would get.
type call func(target) (string, error)

func (to target) httpClient() *http.Client {
	return &http.Client{Transport: cmp.Or[http.RoundTripper](to.transport, &http.Transport{DisableKeepAlives: true})}
}

func (to target) openAI() *openai.Client {
	return new(openai.NewClient(option.WithBaseURL(to.url+"/v1"), option.WithAPIKey("none"), option.WithMaxRetries(0), option.WithHTTPClient(to.httpClient())))
}

func (to target) chatParams() openai.ChatCompletionNewParams {
	return openai.ChatCompletionNewParams{
		Model: to.model, MaxTokens: openai.Int(int64(to.tokens)), Temperature: openai.Float(0),
		Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage(to.prompt)},
	}
}

func chat(to target) (string, error) {
	answer, err := to.openAI().Chat.Completions.New(to.Context(), to.chatParams())
	if err != nil {
		return "", err
	}
	if len(answer.Choices) == 0 { // vLLM refuses some calls with the status 200.
		return "", errors.New(answer.RawJSON())
	}
	return answer.Choices[0].Message.Content, nil
}

// An eventStream is that of OpenAI's SDK, or Anthropic's.
type eventStream[E any] interface {
	Next() bool
	Current() E
	Err() error
	Close() error
}

func collect[E any](stream eventStream[E], textOf func(E) string) (string, error) {
	defer stream.Close()
	var text strings.Builder
	for stream.Next() {
		text.WriteString(textOf(stream.Current()))
	}
	return text.String(), stream.Err()
}

func chatStream(to target) (string, error) {
	return collect(to.openAI().Chat.Completions.NewStreaming(to.Context(), to.chatParams()), func(chunk openai.ChatCompletionChunk) (text string) {
		for _, choice := range chunk.Choices {
			text += choice.Delta.Content
		}
		return text
	})
}

func embeddings(to target) (string, error) {
	answer, err := to.openAI().Embeddings.New(to.Context(), openai.EmbeddingNewParams{
		Model: to.model, Input: openai.EmbeddingNewParamsInputUnion{OfString: openai.String(to.prompt)},
	})
	if err != nil {
		return "", err
	}
	if len(answer.Data) == 0 {
		return "", errors.New(answer.RawJSON())
	}
	return fmt.Sprint(answer.Data[0].Embedding), nil
}

func (to target) responseParams() responses.ResponseNewParams {
	return responses.ResponseNewParams{
		Model: to.model, MaxOutputTokens: openai.Int(int64(to.tokens)), Temperature: openai.Float(0),
		Input: responses.ResponseNewParamsInputUnion{OfString: openai.String(to.prompt)},
	}
}

func response(to target) (string, error) {
	answer, err := to.openAI().Responses.New(to.Context(), to.responseParams())
	if err != nil {
		return "", err
	}
	return answer.OutputText(), nil
}

func responseStream(to target) (string, error) {
	return collect(to.openAI().Responses.NewStreaming(to.Context(), to.responseParams()), func(e responses.ResponseStreamEventUnion) string { return e.Delta })
}

func listOpenAI(to target) (names string, err error) {
	pages := to.openAI().Models.ListAutoPaging(to.Context())
	for pages.Next() {
		names += pages.Current().ID + " "
	}
	return names, pages.Err()
}

func (to target) anthropic() *anthropic.Client {
	return new(anthropic.NewClient(anthropicoption.WithBaseURL(to.url), anthropicoption.WithAPIKey("none"),
		anthropicoption.WithMaxRetries(0), anthropicoption.WithHTTPClient(to.httpClient()), anthropicoption.WithJSONSet("temperature", 0)))
}

func (to target) messageParams() anthropic.MessageNewParams {
	return anthropic.MessageNewParams{
		Model: to.model, MaxTokens: int64(to.tokens), Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(to.prompt))},
	}
}

func message(to target) (string, error) {
	answer, err := to.anthropic().Messages.New(to.Context(), to.messageParams())
	if err != nil {
		return "", err
	}
	return answer.Content[0].Text, nil
}

func messageStream(to target) (string, error) {
	return collect(to.anthropic().Messages.NewStreaming(to.Context(), to.messageParams()), func(e anthropic.MessageStreamEventUnion) string { return e.Delta.Text })
}

func listAnthropic(to target) (names string, err error) {
	pages := to.anthropic().Models.ListAutoPaging(to.Context(), anthropic.ModelListParams{})
	for pages.Next() {
		names += pages.Current().DisplayName + " "
	}
	return names, pages.Err()
}

func (to target) gemini() *genai.Models {
	client, err := genai.NewClient(to.Context(), &genai.ClientConfig{
		Backend: genai.BackendGeminiAPI, APIKey: "none", HTTPClient: to.httpClient(), HTTPOptions: genai.HTTPOptions{BaseURL: to.url},
	})
	require.NoError(to, err)
	return client.Models
}

func geminiStream(to target) (text string, _ error) {
	for chunk, err := range to.gemini().GenerateContentStream(to.Context(), to.model, genai.Text(to.prompt), &genai.GenerateContentConfig{MaxOutputTokens: int32(to.tokens)}) {
		if err != nil {
			return text, err
		}
		text += chunk.Text()
	}
	return text, nil
}

func listGemini(to target) (names string, _ error) {
	for m, err := range to.gemini().All(to.Context()) {
		if err != nil {
			return names, err
		}
		names += strings.TrimPrefix(m.Name, "models/") + " "
	}
	return names, nil
}

// output returns what a command prints. If it fails, its complaint is the error.
func output(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, &stderr)
	}
	return string(out), err
}

func ollamaCLI(t *testing.T, url string, args ...string) (string, error) {
	cmd := exec.CommandContext(t.Context(), installed(t, "servers/ollama"), args...)
	cmd.Env = []string{"OLLAMA_HOST=" + url, "HOME=" + t.TempDir()}
	return output(cmd)
}

// ollamaRun gets as many tokens as the model's own limit.
func ollamaRun(to target) (string, error) {
	text, err := ollamaCLI(to.T, to.url, "run", to.model, to.prompt)
	return strings.TrimSpace(text), err
}

//go:embed node/calls.js
var nodeCalls string

// node returns one of the calls in node/calls.js.
func node(name string) call {
	return func(to target) (string, error) {
		cmd := exec.CommandContext(to.Context(), "node", "--input-type=module", "--eval", nodeCalls, name, to.url, to.model, to.prompt, strconv.Itoa(to.tokens))
		cmd.Dir, cmd.Env = installed(to.T, "node"), []string{}
		return output(cmd)
	}
}
