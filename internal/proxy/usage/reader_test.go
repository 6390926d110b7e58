package usage

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/model"
)

func events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

func final(input, output, cached uint64) Result {
	return Result{model.Tokens{Input: input, Output: output, Cached: cached}, true, true}
}

func partial(input, output, cached uint64) Result {
	return Result{model.Tokens{Input: input, Output: output, Cached: cached}, true, false}
}

const (
	chunk = `{"id":"chatcmpl-8f3a1c9e2b7d4a60","object":"chat.completion.chunk","created":1767225600,"model":"llama",` +
		`"choices":[{"index":0,"delta":{"content":" word"},"logprobs":null,"finish_reason":null}],"usage":null}`
	chatUsage    = `"usage":{"prompt_tokens":20,"completion_tokens":7,"total_tokens":27,"prompt_tokens_details":{"cached_tokens":16}}`
	chatAnswer   = `{"id":"chatcmpl-1","model":"llama","choices":[{"index":0,"message":{"role":"assistant","content":"Hello"},"finish_reason":"stop"}],` + chatUsage + `}`
	messageStart = `{"type":"message_start","message":{"content":[],"usage":{"input_tokens":4,"cache_read_input_tokens":16,"cache_creation_input_tokens":3,"output_tokens":1}}}`
)

var answers = map[string]struct {
	format Format
	text   string
	// cut is the result if the client hangs up after text, and ended if the answer ends there.
	cut, ended Result
}{
	"chat":        {JSON, chatAnswer, partial(20, 7, 16), final(20, 7, 16)},
	"chat stream": {Events, events(chunk, `{"choices":[],`+chatUsage+`}`, chunk, "[DONE]"), final(20, 7, 16), final(20, 7, 16)},
	"running totals": {
		Events, events(`{"usage":{"prompt_tokens":5,"completion_tokens":1}}`, `{"usage":{"prompt_tokens":5,"completion_tokens":2}}`), partial(5, 2, 0), final(5, 2, 0),
	},
	"embeddings": {JSON, "{\n \"usage\" : { \"prompt_tokens\" : 9 },\n \"data\":[{\"embedding\":[0.5,-1e-3]}]}", partial(9, 0, 0), final(9, 0, 0)},
	"Responses": {
		Events, "event: response.created\r\ndata:{\"response\":{\"usage\":null}}\r\n\r\n: ping\r\n\r\nevent: response.completed\r\n" +
			`data: {"response":{"usage":{"input_tokens":20,"input_tokens_details":{"cached_tokens":16},` + "\r\ndata: \"output_tokens\":7}}}\r\n\r\n",
		final(20, 7, 16), final(20, 7, 16),
	},
	"Anthropic":              {Events, events(messageStart, `{"usage":{"input_tokens":null,"output_tokens":7}}`), final(23, 7, 16), final(23, 7, 16)},
	"Anthropic, with no end": {Events, events(messageStart, `{"type":"error"}`), partial(23, 1, 16), partial(23, 1, 16)},
	"Ollama":                 {Lines, `{"done":false}` + "\n" + `{"done":true,"prompt_eval_count":20,"eval_count":7}` + "\n", final(20, 7, 0), final(20, 7, 0)},
	"llama.cpp":              {Events, events(chunk, `{"timings":{"cache_n":16,"prompt_n":4,"predicted_n":7}}`, "[DONE]"), final(20, 7, 16), final(20, 7, 16)},
	"usage before timings":   {JSON, `{` + chatUsage + `,"timings":{"cache_n":-1,"prompt_n":1}}`, partial(20, 7, 16), final(20, 7, 16)},
	"Gemini": {
		JSON, `[{"usageMetadata":{"promptTokenCount":20}}` + "\r\n," +
			`{"usageMetadata":{"promptTokenCount":20,"cachedContentTokenCount":16,"candidatesTokenCount":5,"thoughtsTokenCount":2}}]`,
		partial(20, 7, 16), final(20, 7, 16),
	},
	"Gemini's events":        {Events, events(`{"usageMetadata":{"promptTokenCount":20}}`), partial(20, 0, 0), final(20, 0, 0)},
	"after a broken event":   {Events, events(`{"a_n":{"b":"`, `{`+chatUsage+`}`), partial(20, 7, 16), final(20, 7, 16)},
	"more cached than input": {JSON, `{"usage":{"prompt_tokens":0,"prompt_tokens_details":{"cached_tokens":5}}}`, partial(0, 0, 0), final(0, 0, 0)},
	"the largest count":      {JSON, `{"eval_count":999999999}`, final(0, maxCount, 0), final(0, maxCount, 0)},

	"not asked for":      {format: Events, text: events(chunk, chunk, "[DONE]")},
	"in the text":        {format: JSON, text: `{"response":"\\\",\"usage\":{\"prompt_tokens\":1},\"eval_count\":1,\\","a":"\"eval_count\":1}"}`},
	"in a tool's input":  {format: JSON, text: `{"content":[{"input":{` + chatUsage + `}}],"message":{"tool_calls":[{"arguments":{"eval_count":1}}]}}`},
	"in a comment":       {format: Events, text: `: {` + chatUsage + "}\nid: data: {" + chatUsage + "}\n\n"},
	"under a longer key": {format: JSON, text: `{"usage":{"prompt_tokens_":1},"my_usage":{"prompt_tokens":1}}`},
	"negative":           {format: JSON, text: `{"usage":{"prompt_tokens":5,"completion_tokens":-1}}`},
	"fractional":         {format: JSON, text: `{"usage":{"prompt_tokens":5.5}}`},
	"an exponent":        {format: JSON, text: `{"usage":{"prompt_tokens":1e30}}`},
	"huge":               {format: JSON, text: `{"usage":{"prompt_tokens":18446744073709551617}}`},
	"a string":           {format: JSON, text: `{"usage":{"prompt_tokens":"5"}}`},
	"cut in a number":    {format: JSON, text: `{"usage":{"prompt_tokens":12`},
	"unreadable":         {format: Unreadable, text: chatAnswer},
}

// read feeds text in a first piece of one size, and further pieces of another.
func read(format Format, text []byte, first, size int) *Reader {
	r := NewReader(format, 1)
	for n := first; len(text) > 0; n = size {
		n = min(n, len(text))
		r.Feed(text[:n])
		text = text[n:]
	}
	return &r
}

func TestAnswersSplitAtEveryByte(t *testing.T) {
	for name, tc := range answers {
		for first := range len(tc.text) + 1 {
			for _, size := range []int{1, len(tc.text)} {
				r := read(tc.format, []byte(tc.text), first, size)
				require.Equal(t, [2]Result{tc.cut, tc.ended}, [2]Result{r.Result(false), r.Result(true)}, "%s, in pieces of %d and %d", name, first, size)
			}
		}
	}
}

func TestMegabytesTakeNoMemory(t *testing.T) {
	output := `"output":[` + strings.Repeat(`{"text":"a \"usage\": \\","n":[1,2]},`, 50_000) + `"` + strings.Repeat("x", 1<<20) + `"]`
	text := []byte(events(chunk, `{"response":{`+output+`,"usage":{"input_tokens":20,"output_tokens":7},`+output+`}}`))
	var r Reader
	const runs = 5 // The mean is rounded down, which leaves out an allocation by the runtime itself.
	assert.Zero(t, testing.AllocsPerRun(runs, func() {
		r = NewReader(Events, 1)
		for rest := text; len(rest) > 0; rest = rest[min(len(rest), 32<<10):] {
			r.Feed(rest[:min(len(rest), 32<<10)])
		}
	}))
	assert.Equal(t, final(20, 7, 0), r.Result(true))
}

func BenchmarkFeed(b *testing.B) {
	for _, bc := range []struct {
		name   string
		format Format
		text   string
	}{
		{"chunk", Events, events(chunk)},
		{"chunk with usage", Events, events(strings.Replace(chunk, `"usage":null`, chatUsage, 1))},
		{"chat answer", JSON, chatAnswer},
		{"embedding", JSON, `{"data":[{"embedding":[` + strings.Repeat("-0.012345678,", 4096) + `0]}],` + chatUsage + `}`},
	} {
		b.Run(bc.name, func(b *testing.B) {
			r, text := NewReader(bc.format, 1), []byte(bc.text)
			b.SetBytes(int64(len(text)))
			b.ReportAllocs()
			for b.Loop() {
				r.Feed(text)
			}
		})
	}
}

func TestAnswersInPartsAndInOtherForms(t *testing.T) {
	const (
		timings = `"timings":{"cache_n":16,"prompt_n":4,"predicted_n":7}`
		soFar   = `"timings":{"cache_n":16,"prompt_n":4,"predicted_n":6}`
		full    = `{"finish_reason":"length"}`
		running = `{"choices":[{"finish_reason":null}],` + soFar + `}`
		last    = `{"choices":[` + full + `],` + timings + `}`
		own     = `{"choices":[],` + chatUsage + `,` + timings + `}`
		sglang  = `{"meta_info":{"prompt_tokens":20,"completion_tokens":7,"cached_tokens":16}}`
	)
	whole := func(choices ...string) string {
		return `{"choices":[` + strings.Join(choices, ",") + `],` + chatUsage + `,` + timings + `}`
	}
	for name, tc := range map[string]struct {
		format  Format
		choices int
		text    string
		want    Result
	}{
		"timings for each choice": {Events, 3, events(running, last, running, last, last), final(20, 21, 16)},
		"usage for each choice":   {Events, 2, events(running, own, own, "[DONE]"), final(20, 14, 16)},
		"for each prompt":         {Events, 1, events(last, last), final(40, 14, 32)},
		"in llama.cpp's own API":  {Events, 1, events(`{"stop":false,`+soFar+`}`, `{`+timings+`}`), final(20, 7, 16)},
		"in an array":             {JSON, 1, `[{` + timings + `},{` + timings + `}]`, final(40, 14, 32)},
		"for the first choice":    {JSON, 3, whole(full, full, full), final(20, 21, 16)},
		"for an uneven choice":    {JSON, 2, whole(full, `{"finish_reason":"stop"}`), partial(20, 14, 16)},
		"for the first prompt":    {JSON, 1, whole(full, full), partial(40, 14, 32)},
		"vLLM's running totals":   {Events, 2, events(`{`+chatUsage+`}`, `{`+chatUsage+`}`), final(20, 7, 16)},
		"SGLang's stream":         {Events, 1, events(sglang, sglang), final(20, 7, 16)},
		"SGLang's batch":          {JSON, 1, `[` + sglang + `,` + sglang + `]`, final(40, 14, 32)},
		"a ranking":               {JSON, 1, `{"usage":{"total_tokens":9}}`, final(9, 0, 0)},
		"Cohere's":                {JSON, 1, `{"meta":{"billed_units":{"input_tokens":9}}}`, final(9, 0, 0)},
		"Ollama's cache": {
			Lines, 1, `{"prompt_eval_count":20,"prompt_eval_cached_count":16,"eval_count":7}`, final(20, 7, 16),
		},
	} {
		for _, size := range []int{1, len(tc.text)} {
			r := NewReader(tc.format, tc.choices)
			for piece := range slices.Chunk([]byte(tc.text), size) {
				r.Feed(piece)
			}
			assert.Equal(t, tc.want, r.Result(true), "%s, in pieces of %d", name, size)
		}
	}
}

func TestErrorsWithinAStream(t *testing.T) {
	const refusal = `{"error":{"message":"no","code":400}}`
	for name, tc := range map[string]struct {
		format Format
		text   string
		want   Failure
	}{
		"after tokens":     {Events, events(chunk, refusal, "[DONE]"), 502},
		"before any":       {Events, events(refusal, "[DONE]"), 400},
		"after a comment":  {Events, ": ping\n\n" + events(refusal), 400},
		"TGI's":            {Events, events(`{"error":"too long","error_type":"validation"}`), 422},
		"TGI's for chat":   {Events, events(`{"error":{"message":"no","http_status_code":422}}`), 422},
		"TGI's own fault":  {Events, events(`{"error":"no memory","error_type":"generation"}`), 502},
		"with no code":     {Events, events(`{"error":{"message":"no"}}`), 502},
		"Responses' event": {Events, events(chunk, `{"type":"error","code":"server_error"}`), 502},
		"a failed one":     {Events, events(`{"response":{"error":{"code":"server_error"}}}`), 502},
		"Ollama's":         {Lines, "{}\n" + `{"error":"the runner has stopped"}` + "\n", 502},
		"a null":           {Events, events(`{"error":null,"response":{"error":null}}`), NoFailure},
		"in the text":      {Events, events(`{"delta":"error","choices":[{"delta":{"error":{}}}]}`), NoFailure},
		"not a stream":     {JSON, refusal, NoFailure},
	} {
		for first := range len(tc.text) + 1 {
			got := read(tc.format, []byte(tc.text), first, len(tc.text)).Failure()
			require.Equal(t, tc.want, got, "%s, split at %d", name, first)
		}
	}
}
