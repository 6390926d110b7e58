package usage

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyRecordsWithOutputAreSteps(t *testing.T) {
	delta := func(fields string) string { return `{"choices":[{"index":0,"delta":{` + fields + `}}]}` }
	for name, tc := range map[string]struct {
		format Format
		// before and after have no output, and each of steps has some.
		before, steps, after []string
	}{
		"chat": {
			Events,
			[]string{delta(`"role":"assistant","content":""`), delta(`"content":null,"tool_calls":[]`)},
			[]string{
				delta(`"reasoning_content":"a"`),
				chunk,
				delta(`"tool_calls":[{"index":1,"function":{"name":"f"}}]`),
			},
			[]string{delta(``), `{"choices":[],` + chatUsage + `}`, "[DONE]"},
		},
		"completion": {Events, nil, []string{`{"choices":[{"text":"a"}]}`}, []string{`{"choices":[{"text":""}]}`}},
		"Responses": {
			Events,
			[]string{`{"type":"response.created","response":{"instructions":"a","text":{"format":{}},"output":[]}}`},
			[]string{`{"type":"response.output_text.delta","delta":"a"}`},
			[]string{
				`{"type":"response.output_text.done","text":"a"}`,
				`{"response":{"output":[{"content":[{"text":"a"}]}]}}`,
			},
		},
		"Anthropic": {
			Events,
			[]string{messageStart, `{"index":0,"content_block":{"text":""}}`, `{"type":"ping"}`},
			[]string{`{"index":0,"delta":{"thinking":"a"}}`, `{"index":1,"delta":{"partial_json":"{"}}`},
			[]string{`{"delta":{"stop_reason":"end_turn"}}`},
		},
		"Gemini": {Events, nil, []string{`{"candidates":[{"content":{"parts":[{"text":"a"}]},"index":0}]}`}, nil},
		"Ollama": {
			Lines, nil,
			[]string{`{"message":{"role":"assistant","content":"a"}}`, `{"response":"a"}`},
			[]string{`{"response":"","done":true}`},
		},
		"llama.cpp, TGI, SGLang and Triton": {
			Events, nil,
			[]string{`{"content":"a"}`, `{"token":{"text":"a"}}`, `{"text":"a","meta_info":{}}`, `{"text_output":"a"}`},
			nil,
		},
	} {
		r := NewReader(tc.format, 1)
		feed := func(records []string) {
			for _, record := range records {
				text := record + "\n"
				if tc.format == Events {
					text = ": comment\n\n" + events(record)
				}
				for piece := range slices.Chunk([]byte(text), 7) {
					r.Feed(piece)
				}
			}
		}
		feed(tc.before)
		assert.Zero(t, r.Steps(), name)
		feed(tc.steps)
		feed(tc.after)
		assert.Equal(t, len(tc.steps), r.Steps(), name)
		assert.False(t, r.Interleaved(), name)
	}
}

func TestStreamOfAnUnknownFormHasAStepForEachRecord(t *testing.T) {
	r := NewReader(Events, 1)
	r.Feed([]byte(strings.Repeat(events(`{"piece":"a"}`), 100)))
	assert.Equal(t, 100-mostPreamble, r.Steps())
}

func TestSecondChoiceIsNoticed(t *testing.T) {
	r := NewReader(Events, 1)
	r.Feed([]byte(events(chunk, `{"choices":[{"index":1,"text":"a"}]}`)))
	assert.True(t, r.Interleaved())
}
