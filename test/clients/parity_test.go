package clients

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// heartbeats is a setting under which a stream that is held for pastHeartbeat gets some.
const (
	heartbeats    = "heartbeatAfter: 50ms"
	pastHeartbeat = 200 * time.Millisecond
	heartbeatLine = ": waiting for the model\n"
)

// A sight is all that a client could see of one call.
type sight struct {
	Text, Err string
	// These are known only of the Go SDKs.
	Status int
	Header http.Header
	Body   string
}

// RoundTrip records the answer, and passes it on.
func (s *sight) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	s.Status, s.Header, s.Body = resp.StatusCode, resp.Header.Clone(), string(body)
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, err
}

// varying is what a server itself says differently each time: ids, dates, timings and what it had cached.
var varying = regexp.MustCompile(`"(\w*id|created|created_at|completed_at|cached_tokens)":("[^"]*"|\d+)` +
	`|"(timings|prompt_tokens_details)":(null|\{[^}]*\})`)

func see(to target, c call) *sight {
	s := new(sight)
	to.transport = s
	text, err := c(to)
	if s.Text = text; err != nil {
		s.Err = strings.ReplaceAll(err.Error(), to.url, "")
	}
	if varying.MatchString(s.Body) {
		s.Header.Del("Content-Length") // The client has checked it.
	}
	s.Body = varying.ReplaceAllString(s.Body, "_")
	// These are the differences that the docs list under "Protocols and headers".
	differing := []string{"Date", "Connection", "Keep-Alive", "X-Accel-Buffering", "X-Rouse-Held-Ms", "X-Request-Id"}
	for _, name := range differing {
		s.Header.Del(name)
	}
	return s
}

func tooLong(c call) call {
	return func(to target) (string, error) {
		to.prompt = strings.Repeat("x", 2*llamaContext)
		return c(to)
	}
}

// callsATool gives a call the tokens that it needs, and makes any other answer an error.
func callsATool(c call) call {
	return func(to target) (string, error) {
		to.tokens = 200
		text, err := c(to)
		if err == nil && text != `weather{"city":"Oslo"}` {
			err = fmt.Errorf("this is not the call: %s", text)
		}
		return text, err
	}
}

func TestNoClientSeesADifference(t *testing.T) {
	t.Parallel()
	text := map[string]call{
		"chat": chat, "chat stream": chatStream, "response": response, "response stream": responseStream, "message": message, "message stream": messageStream,
		"npm chat stream": node("chatStream"), "npm response stream": node("responseStream"), "npm message stream": node("messageStream"),

		"Python chat": python("chat"), "Python chat stream": python("chat_stream"),
		"Python response stream": python("response_stream"), "Python message stream": python("message_stream"),
		"LiteLLM stream": python("litellm_stream"),
	}
	tools := map[string]call{
		"Python chat stream":    callsATool(python("chat_tool_stream")),
		"Python message stream": callsATool(python("message_tool_stream")),
		"LiteLLM":               callsATool(python("litellm_tool")),
	}
	ollamas := map[string]call{
		"npm own stream": node("ollamaStream"), "command line": ollamaRun,
		"LiteLLM own stream": python("litellm_ollama_stream"),
	}
	geminis := map[string]call{
		"stream": geminiStream, "npm stream": node("geminiStream"), "Python stream": python("gemini_stream"),
	}
	with := func(more map[string]call) map[string]call {
		maps.Copy(more, text)
		return more
	}
	for name, tc := range map[string]struct {
		server func(*testing.T, string) *server
		model  string
		calls  map[string]call
		// refused are the calls that the server answers with an error.
		refused []string
	}{
		"llama-server": {
			llamaServer, "tiny", with(map[string]call{"too long": tooLong(chat), "too long a stream": tooLong(chatStream), "embeddings": embeddings}),
			[]string{"too long", "too long a stream", "embeddings"},
		},
		"llama-server, tools":     {llamaServer, "caller", tools, nil},
		"llama-server, embedding": {llamaServer, "embed", map[string]call{"embeddings": embeddings}, nil},
		"Ollama":                  {ollamaServer, "tiny", with(ollamas), nil},
		"Ollama, embedding": {
			ollamaServer, "embed", map[string]call{"embeddings": embeddings, "npm own embeddings": node("ollamaEmbed"), "chat": chat}, []string{"chat"},
		},
		"simulated Gemini": {simulated, "tiny", geminis, nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := tc.server(t, tc.model).up(t)
			silent, beating := activate(t, nil, s.with("heartbeatAfter: 0")), activate(t, nil, s.with(heartbeats))
			for name, c := range tc.calls {
				at := func(url string) *sight {
					return see(target{T: t, url: url, model: s.model, prompt: hello, tokens: 8}, c)
				}
				want := at(s.url())
				refused := slices.Contains(tc.refused, name)
				require.Equal(t, refused, want.Err != "", "%s: %+v", name, want)
				require.Equal(t, refused, want.Text == "", "%s: %+v", name, want)

				silent.await(isUp)
				assert.Equal(t, want, at(silent.url), "%s, warm", name)
				silent.whileCold(s, 0, func() { assert.Equal(t, want, at(silent.url), "%s, cold", name) })
				if strings.Contains(name, "stream") {
					beating.whileCold(s, pastHeartbeat, func() { assertSameButForHeartbeats(t, name, want, at(beating.url)) })
				}
			}
		})
	}
}

// assertSameButForHeartbeats allows for what the docs say of them: the status
// and the headers are Rouse's, and so an error comes as an event.
func assertSameButForHeartbeats(t *testing.T, name string, want, got *sight) {
	if want.Err != "" {
		assert.Contains(t, got.Err, gjson.Get(want.Body, "error").Raw, name)
		return
	}
	// Gemini's and Ollama's own streams can take no heartbeat, and only the Go SDKs show a raw body.
	safe := want.Body != "" && !strings.Contains(t.Name(), "Gemini") && !strings.Contains(name, "own")
	assert.Equal(t, safe, strings.HasPrefix(got.Body, heartbeatLine), "%s: %.200s", name, got.Body)
	if safe {
		got.Body, got.Header = strings.ReplaceAll(got.Body, heartbeatLine, ""), want.Header
	}
	assert.Equal(t, want, got, "%s, past heartbeatAfter", name)
}
