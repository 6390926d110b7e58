package route

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func keyOf(t *testing.T, body string) uint64 {
	f, err := scanJSON([]byte(body), 0)
	require.NoError(t, err, body)
	return f.hash([]byte(body))
}

func TestTurnsOfOneConversationShareAKey(t *testing.T) {
	conversations := map[string][]string{
		"chat": {
			`{"messages":[{"role":"system","content":"S"},{"role":"user","content":"one"}]}`,
			`{"user":"x","messages": [ {"content": "S", "role": "system"} , {"content": "one", "role": "user"}, {"role":"assistant","content":"a"},{"role":"user","content":"b"}]}`,
		},
		"another question":      {`{"messages":[{"role":"system","content":"S"},{"role":"user","content":"two"}]}`},
		"another system prompt": {`{"messages":[{"role":"system","content":"T"},{"role":"user","content":"one"}]}`},
		"after a greeting":      {`{"messages":[{"role":"system","content":"S"},{"role":"assistant","content":"hi"},{"role":"user","content":"one"}]}`},
		"another greeted":       {`{"messages":[{"role":"system","content":"S"},{"role":"assistant","content":"hi"},{"role":"user","content":"two"}]}`},
		"an image":              {`{"messages":[{"role":"user","content":[{"type":"text","text":"what?"},{"type":"image_url","image_url":{"url":"A"}}]}]}`},
		"another image":         {`{"messages":[{"role":"user","content":[{"type":"text","text":"what?"},{"type":"image_url","image_url":{"url":"B"}}]}]}`},
		"Anthropic": {
			`{"system":[{"type":"text","text":"x-anthropic-billing-header: cch=1"},{"type":"text","text":"S"}],
			  "messages":[{"role":"user","content":[{"type":"text","text":"three","cache_control":{"type":"ephemeral","ttl":"1h"}}]}]}`,
			`{"messages":[{"role":"user","content":"three"},{"role":"assistant","content":"a"}],"metadata":{"user_id":"someone"},
			  "system":[{"type":"text","text":"x-anthropic-billing-header: cch=2"},{"type":"text","text":"S"}]}`,
		},
		"Responses": {
			`{"instructions":"S","input":"four","prompt_cache_key":null,"prompt":null}`,
			`{"instructions":"S","prompt_cache_key":"","input":[{"type":"message","id":"m1","role":"user","content":[{"type":"input_text","text":"four"}]},{"type":"function_call"}]}`,
		},
		"Gemini": {
			`{"contents":[{"parts":[{"text":"five"}]}],"systemInstruction":{"parts":[{"text":"S"}]}}`,
			`{"contents":[{"parts":[{"text":"five"}],"role":"user"},{"role":"model","parts":[{"text":"a"}]}],"system_instruction":{"role":"user","parts":[{"text":"S"}]}}`,
		},
		"a template": {
			`{"prompt":"<|im_start|>system\nA helpful assistant\n<|im_start|>user\nsix<|im_start|>assistant\n"}`,
			`{"prompt":["<|im_start|>system\nA helpful assistant\n<|im_start|>user\nsix<|im_start|>assistant\na<|im_start|>user\nb<|im_start|>assistant\n"]}`,
		},
		"a long template":       {`{"prompt":"` + long + `User: one\nAssistant:"}`, `{"prompt":"` + long + `User: one\nAssistant: a\nUser: b\nAssistant:"}`},
		"another long template": {`{"prompt":"` + long + `User: two\nAssistant:"}`},
		"plain text":            {`{"prompt":"` + long + `"}`, `{"prompt":"` + long + ` And so on."}`},
		"a cache key":           {`{"prompt_cache_key":"k","input":"a"}`, `{"messages":[{"role":"user","content":"b"}],"prompt_cache_key":"k"}`},
		"Claude Code": {
			`{"metadata":{"user_id":"{\"device_id\":\"d\",\"session_id\":\"s1\"}"},"system":"a"}`,
			`{"metadata":{"user_id":"{\"session_id\": \"s1\"}"},"system":"b"}`,
		},
		"another session": {`{"metadata":{"user_id":"{\"device_id\":\"d\",\"session_id\":\"s2\"}"},"system":"a"}`},
	}
	names := map[uint64]string{0: "none"}
	for name, turns := range conversations {
		key := keyOf(t, turns[0])
		assert.Empty(t, names[key], "%s has the same key", name)
		names[key] = name
		for _, turn := range turns[1:] {
			assert.Equal(t, key, keyOf(t, turn), name)
		}
	}
}

var long = strings.Repeat("Be brief. ", plainOpening)

func TestABodyWithNoTextHasNoKey(t *testing.T) {
	for _, body := range []string{`{}`, `{"messages":[]}`, `{"prompt":"","system":null}`, `{"messages":[{"role":"user","content":""}],"user":"x"}`} {
		assert.Zero(t, keyOf(t, body), body)
	}
}

func TestTheKeyTakesNoCopy(t *testing.T) {
	data := prompt(prose)
	f, err := scanJSON(data, 0)
	require.NoError(t, err)
	assert.Zero(t, testing.AllocsPerRun(3, func() { f.hash(data) }))
}

// A turn that is added to any list of messages, once the user has spoken, changes nothing.
func FuzzAffinity(f *testing.F) {
	for _, seed := range []string{`{"role":"system","content":"a\""}`, `"text"`, `{"role":`, `[[{}]],1`, `"`, `}`, `{"a":{"role":"user"},"role":"tool"}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, messages string) {
		all := span{0, len(messages)}
		(&conversation{all, all, all, all, all}).hash([]byte(messages)) // Whatever it is, this must end.
		(&conversation{system: all, turns: all, prompt: all}).hash([]byte(messages))
		if first := `{"messages":[` + messages + `,{"role":"user","content":"a"}`; json.Valid([]byte("["+messages+",1]")) && json.Valid([]byte(first+"]}")) {
			require.Equal(t, keyOf(t, first+`]}`), keyOf(t, first+`,{"role":"user","content":"b"}]}`))
		}
	})
}
