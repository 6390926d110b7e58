package route

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"
)

// This file has what the counting of tokens needs of a request.

const (
	optionsKey    = "stream_options"
	optionsMember = `,"` + optionsKey + `":`
	includeUsage  = "include_usage"
	// maxOptions is far more than any server's stream_options take.
	maxOptions = 4 << 10
)

// errOptionsTooLong refuses a request that could otherwise keep its tokens from being counted.
var errOptionsTooLong = errors.New("its stream_options are too long")

// counting is what a search of the body has found.
type counting struct {
	choices int
	streams bool
	// streamsByDefault is set if it leaves that to the server.
	streamsByDefault bool
	// options are the client's stream_options, and nil if Rouse can add its own beside any.
	options []byte
	tooLong bool
	asked   bool // The body has Rouse's options in their place.
}

func (r *Request) noteCounting(c *content) {
	f := &c.fields
	r.counting = counting{streams: f.streams, streamsByDefault: f.stream == span{}}
	if n := f.choices.of(c.data); len(n) > 0 && len(n) < 10 {
		r.counting.choices, _ = strconv.Atoi(string(n)) // Anything else is for the server to judge.
	}
	if options := f.options.of(c.data); len(options) > maxOptions {
		r.counting.tooLong = true
	} else if f.optionsExact {
		r.counting.options = bytes.Clone(options)
	}
}

// SkipsQueue reports whether servers answer the request without the model, however full they are.
func (r *Request) SkipsQueue() bool {
	switch lastWord(r.plainPath()) {
	case "tokenize", "detokenize", "chat_tokenize", "count_tokens", "countTokens", "input_tokens", "apply-template":
		return true
	default:
		return r.http.Method != http.MethodPost
	}
}

// UsesTokens reports whether the request has a model compute an answer in tokens.
// Other answers may have counts too, such as a stored response that is fetched again.
func (r *Request) UsesTokens() bool {
	if r.Kind != Work || r.http.Method != http.MethodPost {
		return false
	}
	switch p := r.plainPath(); lastWord(p) {
	case "completions", "completion", "infill", "responses", "compact", "batch", "chat", "invocations",
		"generate", "generate_stream", "generateContent", "streamGenerateContent",
		"embeddings", "embedding", "embed", "embedContent", "batchEmbedContents", "encode", "pooling",
		"rerank", "reranking", "ranking", "score", "generative_scoring", "classify", "decisions", "systemone":
		return true
	default:
		return strings.HasSuffix(p, "/v1/messages")
	}
}

// StreamsTokens reports whether the request is known to ask for its tokens as they are made.
func (r *Request) StreamsTokens() bool {
	if !r.UsesTokens() {
		return false
	}
	switch lastWord(r.plainPath()) {
	case "generate_stream", "streamGenerateContent":
		return r.API != Gemini || strings.Contains(r.Query, "alt=sse")
	case "chat", "generate":
		return r.counting.streams || r.API == Ollama && r.counting.streamsByDefault
	}
	return r.counting.streams
}

// plainPath returns the path as a server reads it, so that no spelling escapes the count.
func (r *Request) plainPath() string {
	p := unescapePath(r.Path)
	if end := strings.IndexAny(p, "#;\n"); end >= 0 {
		p = p[:end]
	}
	return strings.TrimRight(p, "/")
}

func lastWord(p string) string { return p[strings.LastIndexAny(p, "/:")+1:] }

// Choices returns how many answers the request wants to each prompt, if its body has been searched.
func (r *Request) Choices() int { return max(r.counting.choices, 1) }

// SearchForCounting reads the body of a call whose stream has usage only on request.
func (r *Request) SearchForCounting() error {
	if !r.takesOptions() {
		return nil
	}
	var err error
	if !r.searched {
		_, err = r.search()
	}
	if _, unreadable := errors.AsType[*BodyError](err); err != nil && !unreadable {
		return err
	}
	if r.counting.streams && r.counting.tooLong {
		return &BodyError{Err: errOptionsTooLong}
	}
	return nil
}

func (r *Request) takesOptions() bool {
	p := r.plainPath()
	word := lastWord(p)
	return r.UsesTokens() && (word == "completions" || word == "invocations" || p == "/inference/v1/generate")
}

// AskForUsage adds include_usage to a stream that lacks it. It reports whether the
// body now differs from the client's in that.
func (r *Request) AskForUsage() (asked bool, err error) {
	c := &r.counting
	if c.asked || !c.streams || !r.takesOptions() {
		return c.asked, nil
	}
	options, differ := withUsage(c.options)
	if !differ {
		return false, nil
	}
	err = r.editBody(func(body *content) edit {
		if c.options != nil {
			return edit{body.fields.options, options}
		}
		end := body.fields.end
		return edit{span{end, end}, append([]byte(optionsMember), options...)}
	})
	c.asked = err == nil
	return c.asked, err
}

// UnaskForUsage undoes AskForUsage for good.
func (r *Request) UnaskForUsage() error {
	options := r.counting.options
	r.counting.asked, r.counting.streams = false, false
	return r.editBody(func(body *content) edit {
		at := body.fields.options
		if options == nil {
			at.start -= len(optionsMember)
		}
		return edit{at, options}
	})
}

// withUsage returns stream_options that ask for usage once, at the end of the stream.
func withUsage(original []byte) (_ []byte, differ bool) {
	options := map[string]json.RawMessage{}
	var stated map[string]json.RawMessage
	_ = json.Unmarshal(original, &stated) // What is no object is replaced.
	for key, value := range stated {
		if !strings.EqualFold(key, includeUsage) {
			options[key] = value
		}
	}
	if string(stated[includeUsage]) == "true" && len(options) == len(stated)-1 {
		return original, false
	}
	// With include_usage, this would have vLLM put counts into every event.
	delete(options, "continuous_usage_stats")
	options[includeUsage] = json.RawMessage("true")
	text, _ := json.Marshal(options) // Its values have been parsed.
	return text, true
}
