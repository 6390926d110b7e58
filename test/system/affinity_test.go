package system

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestActivatorsAgreeOnAConversationsPod(t *testing.T) {
	system := strings.Repeat("Be brief. ", 10_000)
	// Each API has a path, and a body with places for the system prompt, the first message and what follows.
	for name, api := range map[string]struct{ path, body, turn string }{
		"chat":        {chatPath, `{"messages":[{"role":"system","content":%q},{"role":"user","content":"%d"}%s],"model":"m"}`, `,{"role":"assistant","content":"a"}`},
		"Azure":       {"/openai/deployments/m/chat/completions", `{"messages":[{"role":"system","content":%q},{"role":"user","content":"%d"}%s]}`, `,{"role":"assistant"}`},
		"completions": {"/v1/completions", `{"model":"m","prompt":"%s User: %d Assistant:%s"}`, ` a User: b Assistant:`},
		"Responses":   {"/v1/responses", `{"model":"m","instructions":%q,"input":[{"role":"user","content":"%d"}%s]}`, `,{"role":"assistant","content":"a"}`},
		"Anthropic":   {"/v1/messages", `{"model":"m","system":%q,"messages":[{"role":"user","content":"%d"}%s]}`, `,{"role":"assistant","content":"a"}`},
		"Ollama":      {"/api/chat", `{"model":"m","messages":[{"role":"system","content":%q},{"role":"user","content":"%d"}%s]}`, `,{"role":"assistant","content":"a"}`},
		"Gemini":      {"/v1beta/models/m:generateContent", `{"systemInstruction":{"parts":[{"text":%q}]},"contents":[{"parts":[{"text":"%d"}]}%s]}`, `,{"role":"model"}`},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(w *world) {
				pods := []*pod{w.pod(nil), w.pod(nil), w.pod(nil)}
				w.models(entry("m", pods, "affinity: prefix"))
				one, two := w.activator(), w.activator()
				w.pass(0)
				used := map[string]bool{}
				for i := range 12 {
					body := func(turns int) string { return fmt.Sprintf(api.body, system, i, strings.Repeat(api.turn, turns)) }
					first := one.post(api.path, body(0))
					require.Equal(w, "200", first.outcome())
					used[first.body] = true
					assert.Equal(w, first.body, two.post(api.path, body(1)).body)
					assert.Equal(w, first.body, one.post(api.path, gzipped(body(2)), "Content-Encoding", "gzip").body)
				}
				assert.Len(w, used, len(pods), "conversations that share a system prompt spread")
			})
		})
	}
}

func TestWhatAffinityKeepsOnOnePod(t *testing.T) {
	const hello = `{"model":"m","input":"hello","messages":[{"role":"user","content":"hello"}]}`
	for name, tc := range map[string]struct {
		affinity, path, header string
		pods                   int
	}{
		"off by default":        {"", chatPath, "X-Session-Id", 3},
		"a session of an agent": {"affinity: prefix", "/v1/embeddings", "session_id", 1},
		"no conversation":       {"affinity: prefix", "/v1/embeddings", "X-Other", 3},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(w *world) {
				w.models(entry("m", []*pod{w.pod(nil), w.pod(nil), w.pod(nil)}, tc.affinity))
				a := w.activator()
				w.pass(0)
				used := map[string]bool{}
				for range 6 {
					used[a.post(tc.path, hello, tc.header, "s").body] = true
				}
				assert.Len(w, used, tc.pods)
			})
		})
	}
}
