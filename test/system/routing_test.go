package system

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"strings"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

func squeeze[W io.WriteCloser](writer func(io.Writer) W) func(string) string {
	return func(text string) string {
		var buf bytes.Buffer
		w := writer(&buf)
		_, _ = io.WriteString(w, text)
		_ = w.Close()
		return buf.String()
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func unbrotli(text string) string {
	return string(must(io.ReadAll(brotli.NewReader(strings.NewReader(text)))))
}

var gzipped = squeeze(gzip.NewWriter)

func form(name string) string {
	var buf bytes.Buffer
	w := multipart.NewWriter(&buf)
	_ = w.SetBoundary("b0undary")
	_, _ = io.WriteString(must(w.CreateFormFile("model", "a file")), "RIFF\r\n--b0undaryish\r\nContent-Disposition: form-data; name=\"model\"\r\n\r\nother")
	_ = w.WriteField("model", name)
	_ = w.WriteField("language", "en")
	_ = w.Close()
	return buf.String()
}

// A way is one way to name a model. Every NAME in it stands for the name.
type way struct {
	method, target, body string
	headers              []string
	wrap                 func(string) string // Applied to the body.
}

var ways = map[string]way{
	"last":          {body: `{"messages":[{"content":"\"model\":\"other\\"}],"model":"NAME"}`},
	"beside nested": {body: `{"tools":[{"model":"other"}],"model" : "NAME" ,"metadata":{"model":"other"},"Model":"other"}`},
	"duplicate":     {body: `{"model":"other","model":"NAME"}`},
	"escaped key":   {body: "\n\t {\"\\u006dodel\":\"NAME\",\"x\":NaN}\n"},
	"wrongly typed": {body: chat("NAME"), headers: []string{"Content-Type", "multipart/form-data; boundary=x"}},
	"BOM":           {body: "\uFEFF" + chat("NAME")},
	"UTF-16": {body: chat("NAME"), wrap: func(s string) string {
		return must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s))
	}},
	"UTF-32": {body: chat("NAME"), wrap: func(s string) string {
		return must(utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM).NewEncoder().String(s))
	}},
	"gzip":    {body: chat("NAME"), wrap: gzipped, headers: []string{"Content-Encoding", "GZip"}},
	"deflate": {body: chat("NAME"), wrap: squeeze(zlib.NewWriter), headers: []string{"Content-Encoding", "deflate"}},
	"brotli": {body: chat("NAME"), headers: []string{"Content-Encoding", "br"},
		wrap: squeeze(func(w io.Writer) *brotli.Writer { return brotli.NewWriterLevel(w, brotli.BestSpeed) })},
	"zstd": {body: chat("NAME"), headers: []string{"Content-Encoding", "zstd"},
		wrap: squeeze(func(w io.Writer) *zstd.Encoder { return must(zstd.NewWriter(w, zstd.WithEncoderConcurrency(1))) })},
	"form": {
		target: "/v1/audio/transcriptions", body: form("NAME"),
		headers: []string{"Content-Type", "multipart/form-data; boundary=b0undary"},
	},
	"Anthropic":       {target: "/v1/messages?beta=true", body: `{"max_tokens":1,"messages":[],"model":"NAME"}`},
	"Ollama":          {target: "/api/show", body: `{"name":"NAME"}`},
	"vLLM":            {target: "/tokenize", body: `{"prompt":"","model":"NAME"}`},
	"KServe V1":       {target: "/v1/models/NAME:predict", body: chat("other")},
	"KServe V2":       {target: "/v2/models/NAME/versions/3/infer", body: "{}\x00\x01"},
	"KServe metadata": {method: http.MethodGet, target: "/v2/models/NAME"},
	"Gemini":          {target: "/v1beta/models/NAME:streamGenerateContent?alt=sse", body: "{}"},
	"Vertex":          {target: "/v1/projects/p/locations/l/publishers/google/models/NAME:countTokens", body: "{}"},
	"Azure":           {target: "/openai/deployments/NAME/chat/completions?api-version=1", body: chat("other")},
	"query": {
		target: "/predict?a=;&model=NAME&b", body: "\xff\xfbaudio", headers: []string{"model", "other"},
	},
	"Azure's query":    {method: http.MethodGet, target: "/openai/realtime?deployment=NAME"},
	"body over query":  {target: chatPath + "?model=other", body: chat("NAME")},
	"gateway's header": {body: `{"model":null}`, headers: []string{"X-Gateway-Model-Name", "NAME", "model", "other"}},
	"AIBrix's header":  {method: http.MethodGet, target: "/v1/responses/r1", headers: []string{"model", "NAME"}},
}

func (y way) named(name string) way {
	replace := strings.NewReplacer("NAME", name).Replace
	out := way{method: y.method, target: replace(y.target), body: replace(y.body)}
	if out.method == "" {
		out.method = http.MethodPost
	}
	if out.target == "" {
		out.target = chatPath
	}
	for _, h := range y.headers {
		out.headers = append(out.headers, replace(h))
	}
	if y.wrap != nil {
		out.body = y.wrap(out.body)
	}
	return out
}

func TestEveryWayToNameAModel(t *testing.T) {
	w := onLoopback(t)
	pod := w.pod(nil)
	w.models(`model: other, holdTimeout: 0.01`, pod.entry("plain"), pod.entry("public", "servedName: secret", "aliases: [lora]"))
	a := w.activator()

	for name, way := range ways {
		for sent, received := range map[string]string{"plain": "plain", "public": "secret", "lora": "lora"} {
			for _, chunked := range []bool{false, true} {
				t.Run(fmt.Sprintf("%s/%s/chunked=%t", name, sent, chunked), func(t *testing.T) {
					in, want := way.named(sent), way.named(received)
					var body io.Reader = strings.NewReader(in.body)
					if chunked {
						body = io.MultiReader(body)
					}
					require.Equal(t, "200", a.do(t.Context(), in.method, in.target, body, in.headers...).outcome())
					got := pod.last()
					assert.Equal(t, want.target, got.RequestURI)
					if got.Header.Get("Content-Encoding") == "br" { // Its bytes depend on the size of each write.
						want.body, got.body = unbrotli(want.body), unbrotli(got.body)
					}
					assert.Equal(t, want.body, got.body)
					for i := 0; i < len(want.headers); i += 2 {
						assert.Equal(t, want.headers[i+1], got.Header.Get(want.headers[i]))
					}
				})
			}
		}
	}
}

func TestRenamedAliases(t *testing.T) {
	w := onLoopback(t)
	pod := w.pod(nil)
	w.models(pod.entry("chat:3b", "renamedAliases: [hosted]", "aliases: [lora]"),
		pod.entry("public", "renamedAliases: [other]", "servedName: secret"),
		pod.entry("routed", "renamedAliases: [behind]", "pathPrefix: /r", "stripPrefix: true"))
	a := w.activator()
	for _, tc := range []struct{ path, sent, received string }{
		{chatPath, "hosted", "chat:3b"},
		{"/api/chat", "hosted:latest", "chat:3b"},
		{chatPath, "lora", "lora"},
		{chatPath, "other", "secret"},
		{"/r" + chatPath, "behind", "routed"},
		{"/r" + chatPath, "unknown", "unknown"},
	} {
		require.Equal(t, "200", a.post(tc.path, fmt.Sprintf(`{"model":%q}`, tc.sent)).outcome(), tc)
		assert.JSONEq(t, fmt.Sprintf(`{"model":%q}`, tc.received), pod.last().body)
	}
	assert.Equal(t, []string{"lora", "hosted"}, a.status().Models[0].Aliases, "the page finds a model by these")
}

func TestLooserSpellings(t *testing.T) {
	w := onLoopback(t)
	pod := w.pod(nil)
	w.models(pod.entry("org/Name:Q4"), pod.entry("llama:latest"))
	a := w.activator()
	raw := squeeze(func(w io.Writer) *flate.Writer { return must(flate.NewWriter(w, 1)) })
	for _, got := range []reply{
		a.post(chatPath, `{"model":"org\/N\u0061me:Q4"}`),
		a.post("/v1beta/models/org/Name:Q4:generateContent", "{}"),
		a.post("/v2/models/org%2FName%3AQ4/infer", "{}"),
		a.get("/v1/models/org/Name:Q4"),
		a.post(chatPath, raw(chat("org/Name:Q4")), "Content-Encoding", "deflate"),
		a.post("/api/chat", chat("llama")),
	} {
		assert.Equal(t, "200", got.outcome())
	}
}

func TestModelAfterALargeImage(t *testing.T) {
	w := onLoopback(t)
	pod := w.pod(nil)
	w.models(pod.entry("m"), `model: other`)
	body := `{"messages":[{"image":"` + strings.Repeat("QUJD", 5<<20) + `"}],"model":"m"}`
	require.Equal(t, "200", w.activator().post(chatPath, body).outcome())
	assert.True(t, pod.last().body == body, "the pod got other bytes")
}

func TestThePodSeesTheSameBytes(t *testing.T) {
	w := onLoopback(t)
	pod := w.pod(nil)
	w.models(pod.entry("org/Name:Q4", anyRoute))
	a := w.activator()
	body := `{"tools":[` + strings.Repeat(`{"z":1.0e0,"unknown":"<\u00e9é>",  "a":[]},`, 28) + `{}],"model":"org/Name:Q4"}`
	for _, target := range []string{"/a%2Fb/%7e", "//a//b/", "/a/../b/./c", `/a|b"c`, "/a?", "/a?x=%zz&y;z=+%20&&=", "/a;v=1?b=c?d"} {
		got := a.raw(fmt.Sprintf("POST %s HTTP/1.1\r\nHost: llm.example\r\nContent-Length: %d\r\n\r\n%s", target, len(body), body))
		require.Equal(t, "200", got.outcome(), target)
		assert.Equal(t, target, pod.last().RequestURI)
		assert.Equal(t, body, pod.last().body)
		assert.Equal(t, "llm.example", pod.last().Host)
	}
}

func TestRequestsThatNameNoUsableModel(t *testing.T) {
	w := onLoopback(t)
	pod := w.pod(nil)
	w.models(pod.entry("llama-3"), pod.entry("whisper"), pod.entry("solo", "namespace: team"))
	a := w.activator()
	for body, want := range map[string]string{
		``:                               "400 model_required",
		`{"model":""}`:                   "400 model_required",
		`{"a":{"model":"x"}}`:            "400 model_required",
		`{"model":7}`:                    "400 invalid_body",
		`{"model":"whisper"`:             "400 invalid_body",
		`["whisper"]`:                    "400 invalid_body",
		`hello`:                          "400 invalid_body",
		`{"model":"Whisper"}`:            "404 model_not_found",
		chat("x\r\n<b>"):                 "404 model_not_found",
		chat(strings.Repeat("x", 1<<20)): "404 model_not_found",
	} {
		got := a.post(chatPath, body)
		assert.Equal(t, want, got.outcome(), "%.40s", body)
		assert.Less(t, len(got.body), 500)
	}
	assert.Equal(t, "400 invalid_body", a.post(chatPath, chat("whisper"), "Content-Encoding", "gzip").outcome())
	assert.JSONEq(t, `{"error":{"type":"invalid_request_error","param":"model","code":"model_not_found",
		"message":"The model \"llama3\" does not exist. Did you mean \"llama-3\"? GET /v1/models lists the models."}}`, a.ask("llama3").body)
	assert.Empty(t, pod.requests())

	assert.Equal(t, "200", a.post("/namespaces/team"+chatPath, `{}`).outcome(), "a POST goes to the only model")
	assert.Equal(t, "200", a.get("/namespaces/team/v1/files").outcome(), "and so does a GET")
	assert.Equal(t, "400 model_required", a.get("/v1/files").outcome())
}
