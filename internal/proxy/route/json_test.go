package route

import (
	"bytes"
	"encoding/json"
	"io"
	"math/rand/v2"
	"mime/multipart"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func FuzzScanJSON(f *testing.F) {
	for _, seed := range []string{
		`{}`, `{"model":"a"}`, ` { "x" : [ {"model":1}, "]" ] , "model" : "b\"\\" } `, `{"model":"a","model":null}`,
		`{"\u006dodel":"\ud83d\ude00","stream":true}`, `{"a":-1.5e3,"Model":"x","name":"n"}`, `{"model":{"a":"}"}}`,
		`{"model":"a`, `{"model"}`, `{"a":1,}`, `[1]`, `{"":"\\\\"}`, "{\"model\":\"\xff\"}", `{"`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := scanJSON(data, 0)
		var want map[string]json.RawMessage
		if json.Unmarshal(data, &want) != nil || want == nil {
			if json.Valid(data) {
				require.Error(t, err, "it is valid JSON, but no object")
			}
			return
		}
		require.NoError(t, err)
		require.Equal(t, string(want["model"]), string(got.model.of(data)))
		require.Equal(t, string(want["stream"]), string(got.stream.of(data)))
		require.Equal(t, string(want["name"]), string(got.name.of(data)))
		if want["model"] == nil {
			return
		}

		c := content{data: data, fields: got}
		var renamed map[string]json.RawMessage
		pieces := c.edited(edit{got.model, encodeString(`a"b`)})
		require.NoError(t, json.Unmarshal(bytes.Join(pieces, nil), &renamed))
		want["model"] = json.RawMessage(`"a\"b"`)
		require.Equal(t, want, renamed)
	})
}

func TestStringsDenseWithEscapesEndWhereTheyShould(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{`\"`, `\"`, `\"`, `\"`, `\\`, "a", "key", "é"}
	for range 5000 {
		text := `"`
		for range random.IntN(120) {
			text += pieces[random.IntN(len(pieces))]
		}
		text += `"`
		require.Equal(t, len(text), skipString([]byte(text+`,"next":"\"x\""}`), 0), text)
		require.Equal(t, len(text), skipString([]byte(text), 0), text)

		// Each version may stop up to one block short of the first quote that could end the string.
		harmless := 0
		for i := 2; i < len(text) && (text[i] != '"' || text[i-1] == '\\' && text[i-2] != '\\'); i++ {
			harmless++
		}
		require.Equal(t, harmless/8*8, skipEscapedQuotesGeneric([]byte(text)), text)
		require.Contains(t, []int{harmless / 8 * 8, harmless / 16 * 16}, skipEscapedQuotes([]byte(text)), text)
	}
}

func FuzzScanMultipart(f *testing.F) {
	f.Add([]byte("RIFF"), "whisper")
	f.Add([]byte("\r\n--edgeless\r\n\r\n"), "")
	f.Add([]byte("--ed"), "a\r")
	f.Fuzz(func(t *testing.T, file []byte, name string) {
		_, _ = scanMultipart(file, "edge") // Whatever it is, it must not panic.

		var form bytes.Buffer
		w := multipart.NewWriter(&form)
		require.NoError(t, w.SetBoundary("edge"))
		part, _ := w.CreateFormFile("file", "a.wav")
		_, _ = part.Write(file)
		require.NoError(t, w.WriteField("model", name))
		require.NoError(t, w.Close())
		if bytes.Contains(bytes.ReplaceAll(file, []byte("--edgeless"), nil), []byte("--edge")) || strings.Contains(name, "--edge") {
			return // No client would choose this boundary for this content.
		}
		got, err := scanMultipart(form.Bytes(), "edge")
		require.NoError(t, err)
		require.Equal(t, name, string(got.model.of(form.Bytes())))
	})
}

// prompt is a chat request of a mebibyte or so, with the model last.
func prompt(text string) []byte {
	var buf bytes.Buffer
	_, _ = io.WriteString(&buf, `{"messages":[{"role":"user","content":`)
	buf.Write(encodeString(strings.Repeat(text, 1<<20/len(text))))
	_, _ = io.WriteString(&buf, `}],"model":"llama"}`)
	return buf.Bytes()
}

const prose = "It was late in the evening when the travellers reached the inn, and the rain had not let up since noon.\n" +
	"The keeper looked them over, took a lamp from its hook, and led the way up a narrow stair to the loft.\n" +
	"\"You may have the room until morning,\" she said, and left them to dry their coats by the chimney.\n"

func TestScanDoesNotAllocate(t *testing.T) {
	data := prompt(prose)
	assert.Zero(t, testing.AllocsPerRun(3, func() { _, _ = scanJSON(data, 0) }))
}

func BenchmarkScanJSON(b *testing.B) {
	for name, text := range map[string]string{"prose": prose, "base64": "QUJD", "quoted JSON": `{"key":"value"},`} {
		b.Run(name, func(b *testing.B) {
			data := prompt(text)
			b.SetBytes(int64(len(data)))
			b.ReportAllocs()
			for b.Loop() {
				if f, err := scanJSON(data, 0); err != nil || string(f.model.of(data)) != `"llama"` {
					b.Fatal("the model was not found")
				}
			}
		})
	}
}

func FuzzIDOfResponse(f *testing.F) {
	f.Add([]byte(`data: {"type":"a","response":{"output":[{"id":"b"}], "id" : "c\"d"}}`))
	f.Fuzz(func(t *testing.T, answer []byte) {
		whole := IDOfResponse(answer)
		for n := range answer {
			if id := IDOfResponse(answer[:n]); id != "" && id != whole && json.Valid(answer[max(bytes.IndexByte(answer, '{'), 0):]) {
				t.Fatalf("the first %d bytes give %q, and all give %q", n, id, whole)
			}
		}
	})
}
