package usage

import (
	"bytes"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// paths says again where the counts are, so that the reader's own table is checked too.
var paths = func() map[string]field {
	paths := map[string]field{
		"/prompt_eval_count": promptEvalCount, "/eval_count": evalCount, "/prompt_eval_cached_count": cachedTokens,
		"/timings/prompt_n": promptN, "/timings/cache_n": cacheN, "/timings/predicted_n": predictedN,
		"/meta_info/prompt_tokens": promptTokens, "/meta_info/completion_tokens": completionTokens,
		"/meta_info/cached_tokens": cachedTokens, "/meta/billed_units/input_tokens": totalTokens,
		"/error/code": errorCode,
	}
	for _, in := range []string{"/usage/", "/response/usage/", "/message/usage/"} {
		maps.Copy(paths, map[string]field{
			in + "prompt_tokens": promptTokens, in + "completion_tokens": completionTokens, in + "prompt_tokens_details/cached_tokens": cachedTokens,
			in + "input_tokens": inputTokens, in + "output_tokens": outputTokens, in + "input_tokens_details/cached_tokens": cachedTokens,
			in + "cache_read_input_tokens": cacheRead, in + "cache_creation_input_tokens": cacheCreation,
			in + "total_tokens": totalTokens,
		})
	}
	paths["/message/usage/output_tokens"] = outputAtStart
	for _, in := range []string{"/usageMetadata/"} {
		maps.Copy(paths, map[string]field{
			in + "promptTokenCount": promptTokenCount, in + "cachedContentTokenCount": cachedContentTokenCount,
			in + "candidatesTokenCount": candidatesTokenCount, in + "thoughtsTokenCount": thoughtsTokenCount,
		})
	}
	for path, f := range maps.Clone(paths) {
		paths["[]"+path] = f
	}
	return paths
}()

// decode notes the counts that encoding/json finds in the next value of text.
func decode(t *testing.T, d *json.Decoder, text, path string, into *values) {
	token, err := d.Token()
	require.NoError(t, err)
	if f, ok := paths[path]; ok && token != nil {
		number, _ := token.(json.Number)
		into[f] = invalid
		if n, err := strconv.ParseUint(string(number), 10, 64); err == nil && n <= maxCount {
			into[f] = count(n + 1)
		}
	}
	open, nests := token.(json.Delim)
	if !nests {
		return
	}
	for d.More() {
		step := "[]"
		if open == '{' {
			start := d.InputOffset()
			key, err := d.Token()
			require.NoError(t, err)
			// The reader takes a key as it is written.
			if step = "/" + key.(string); strings.ContainsAny(text[start:d.InputOffset()], `\/[`) {
				step = "/?"
			}
		}
		decode(t, d, text, path+step, into)
	}
	_, err = d.Token()
	require.NoError(t, err)
}

// check frames JSON values in each format, and compares the reader with encoding/json.
func check(t *testing.T, texts []string, first, size int) {
	var want values
	var lines, stream bytes.Buffer
	for _, value := range texts {
		d := json.NewDecoder(strings.NewReader(value))
		d.UseNumber()
		decode(t, d, value, "", &want)
		lines.WriteString(strings.ReplaceAll(value, "\n", " ") + "\n")
		stream.WriteString("event: e\ndata:" + strings.ReplaceAll(value, "\n", "\ndata: ") + "\n\n")
	}
	for _, framed := range []struct {
		format Format
		text   []byte
	}{
		{JSON, []byte(strings.Join(texts, "\n"))},
		{Lines, lines.Bytes()},
		{Events, stream.Bytes()},
		{Events, bytes.ReplaceAll(stream.Bytes(), []byte("\n"), []byte("\r\n"))},
	} {
		got := read(framed.format, framed.text, first, size).counts.latest
		require.Equal(t, want, got, "%q in pieces of %d and %d", framed.text, first, size)
	}
}

// randomValue is made of the keys that matter, in places where they do and do not.
func randomValue(r *rand.Rand, known []string, depth int) string {
	leaves := []string{
		"0", "7", "4096", "12345", "999999999", "1000000000", "-1", "1.5", "2e1", "null", "true", `""`, `"\\"`, `"\\\""`, `"\"eval_count\":1,"`, `"}]"`, `"[DONE]"`,
	}
	if depth == 0 || r.IntN(4) == 0 {
		return leaves[r.IntN(len(leaves))]
	}
	members := make([]string, r.IntN(4))
	for i := range members {
		keys := strings.Split(known[r.IntN(len(known))], "/")[1:]
		if r.IntN(4) == 0 {
			keys = keys[r.IntN(len(keys)):]
		}
		members[i] = `"` + strings.Join(keys, `": {"`) + `":` + randomValue(r, known, r.IntN(depth)) + strings.Repeat("}", len(keys)-1)
	}
	value := "{" + strings.Join(members, []string{",", " ,\n"}[r.IntN(2)]) + "}"
	if r.IntN(4) == 0 {
		return "[" + randomValue(r, known, depth-1) + "," + value + "]"
	}
	return value
}

func FuzzGeneratedAnswers(f *testing.F) {
	known := slices.Sorted(maps.Keys(paths))
	for seed := range uint64(300) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		r := rand.New(rand.NewPCG(seed, 0))
		values := make([]string, 1+r.IntN(4))
		for i := range values {
			values[i] = randomValue(r, known, 3)
		}
		for _, size := range []int{1, 1 + r.IntN(100), 1 << 20} {
			check(t, values, r.IntN(200), size)
		}
	})
}

func FuzzAnyBytes(f *testing.F) {
	for _, tc := range answers {
		f.Add(tc.text, uint16(len(tc.text)/2), uint8(7))
	}
	for path := range paths {
		keys := strings.Split(path, "/")[1:]
		f.Add(`{"`+strings.Join(keys, `":{"`)+`":1`+strings.Repeat("}", len(keys)), uint16(1000), uint8(0))
	}
	f.Fuzz(func(t *testing.T, text string, first uint16, size uint8) {
		if json.Valid([]byte(text)) {
			check(t, []string{text}, int(first), int(size)+1)
		}
		// Whatever the text, its splits do not matter.
		for _, format := range []Format{JSON, Lines, Events} {
			want := read(format, []byte(text), 1, 1).counts
			require.Equal(t, want, read(format, []byte(text), int(first), int(size)+1).counts)
			require.Equal(t, want, read(format, []byte(text), len(text), 1).counts)
		}
	})
}
