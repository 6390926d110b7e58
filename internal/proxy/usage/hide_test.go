package usage

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestHiderLeavesOutOnlyTheEventOfUsage(t *testing.T) {
	const (
		finish  = `{"choices":[{"finish_reason":"stop"}]}`
		counts  = `{"choices": [], ` + chatUsage + `}`
		timings = `"timings":{"prompt_n":4}`
	)
	long := `{"choices":[{"delta":{"content":"` + strings.Repeat("x", 3*maxHidden) + `"}}]}`
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	for name, tc := range map[string]struct{ sent, want string }{
		"vLLM":         {events(chunk, finish, counts, "[DONE]"), events(chunk, finish, "[DONE]")},
		"CRLF":         {crlf(events(chunk, counts, "[DONE]")), crlf(events(chunk, "[DONE]"))},
		"a long event": {events(long, counts), events(long)},
		"two choices":  {events(finish, chunk, finish, counts), events(finish, chunk, finish)},
		"a comment":    {": ping\n\n" + events(counts) + "data: cut", ": ping\n\ndata: cut"},
		"with a token": {events(`{"choices":[{}],` + chatUsage + `}`), events(`{"choices":[{}],` + chatUsage + `}`)},
		"Ollama": {
			events(`{"choices":[{}],"usage":{"total_tokens":0}}`, counts),
			events(`{"choices":[{}]}`),
		},
		"llama.cpp": {
			events(finish, `{"choices":[],`+chatUsage+`,`+timings+`}`),
			events(`{"choices":[{"finish_reason":"stop"}],` + timings + `}`),
		},
	} {
		byteByByte := iotest.OneByteReader(strings.NewReader(tc.sent))
		for _, source := range []io.Reader{strings.NewReader(tc.sent), byteByByte} {
			counted := NewReader(Events, 1)
			got, err := io.ReadAll(Hide(source, &counted))
			require.NoError(t, err)
			assert.Equal(t, tc.want, string(got), name)
			assert.Equal(t, final(20, 7, 16), counted.Result(true), name)
		}
	}
}

func TestHiderPassesATokenWithoutWaitingForMore(t *testing.T) {
	for _, text := range []string{events(chunk), ": ping\n"} {
		source := io.MultiReader(strings.NewReader(text), iotest.ErrReader(io.ErrNoProgress))
		got := make([]byte, 1<<10)
		n, err := Hide(source, new(Reader)).Read(got)
		require.NoError(t, err, "it has read on")
		assert.Equal(t, text, string(got[:n]))
	}
}
