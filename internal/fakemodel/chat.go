package fakemodel

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// maxTokens stands in for the context length, and bounds what one request can allocate.
const maxTokens = 1 << 20

// deadEngineEvents are how vLLM ends a stream when its engine dies. The code is wrong there too.
const deadEngineEvents = `data: {"error":{"message":"The engine is dead.","type":"BadRequestError","code":400}}` +
	"\n\ndata: [DONE]\n\n"

// Answer returns the whole text of an answer of the given length. Every token
// is different, so a lost, repeated or misplaced one shows in a comparison.
func Answer(tokens int) string {
	var text strings.Builder
	for i := range tokens {
		text.WriteString(token(i))
	}
	return text.String()
}

func token(i int) string {
	if i == 0 {
		return "1"
	}
	return " " + strconv.Itoa(i+1)
}

// promptTokens takes four bytes of a request's messages for a token.
func promptTokens(messages json.RawMessage) int { return (len(messages) + 3) / 4 }

type chatRequest struct {
	Messages            json.RawMessage `json:"messages"`
	Model               string          `json:"model"`
	Stream              bool            `json:"stream"`
	MaxTokens           int             `json:"max_tokens"`
	MaxCompletionTokens int             `json:"max_completion_tokens"`
	StreamOptions       struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
}

// A completion is a whole answer or one chunk of a stream.
type completion struct {
	ID      string   `json:"id"`
	Object  string   `json:"object"`
	Created int64    `json:"created"`
	Model   string   `json:"model"`
	Choices []choice `json:"choices"`
	Usage   *usage   `json:"usage,omitempty"`
}

type choice struct {
	Index        int      `json:"index"`
	Message      *message `json:"message,omitempty"`
	Delta        *message `json:"delta,omitempty"`
	FinishReason *string  `json:"finish_reason"`
}

type message struct {
	Role    string `json:"role,omitempty"`
	Content string `json:"content,omitempty"`
}

type usage struct {
	PromptTokens     int `json:"prompt_tokens"`
	CompletionTokens int `json:"completion_tokens"`
	TotalTokens      int `json:"total_tokens"`
}

func (s *Server) chat(w http.ResponseWriter, r *http.Request) {
	var req chatRequest
	if err := readJSON(r, &req); err != nil {
		status := http.StatusBadRequest
		if s.cfg.Engine == LlamaCpp {
			status = http.StatusInternalServerError
		}
		writeError(w, status, "invalid_body", "The body is not a chat request: "+err.Error())
		return
	}
	model := cmp.Or(req.Model, s.cfg.Model)
	if s.cfg.Model != "" && model != s.cfg.Model {
		writeError(w, http.StatusNotFound, "model_not_found", fmt.Sprintf("This server has %q, not %q.", s.cfg.Model, model))
		return
	}
	tokens := cmp.Or(req.MaxCompletionTokens, req.MaxTokens, s.defaultTokens())
	if tokens < 0 || tokens > maxTokens {
		writeError(w, http.StatusBadRequest, "invalid_value", fmt.Sprintf("An answer has 1 to %d tokens, not %d.", maxTokens, tokens))
		return
	}

	now := time.Now()
	reply := completion{ID: fmt.Sprintf("chatcmpl-%x", now.UnixNano()), Created: now.Unix(), Model: model}
	prompt := promptTokens(req.Messages)
	if !req.Stream || req.StreamOptions.IncludeUsage {
		reply.Usage = &usage{PromptTokens: prompt, CompletionTokens: tokens, TotalTokens: prompt + tokens}
	}
	respond := s.respondWhole
	if req.Stream {
		respond = s.respondStream
		w.Header().Set("Content-Type", "text/event-stream")
		w.Header().Set("Cache-Control", "no-cache")
	}
	accepted := func() {
		if req.Stream && s.cfg.Engine == VLLM {
			_ = http.NewResponseController(w).Flush() // A client that has left is noticed later.
		}
	}
	s.work(r, accepted, func() error { return respond(r.Context(), w, reply, size{prompt, tokens}) })
	if req.Stream && s.cfg.Engine == LlamaCpp {
		connOf(r).closeSoon()
	}
}

func (s *Server) respondWhole(ctx context.Context, w http.ResponseWriter, reply completion, tokens size) error {
	if err := s.compute(ctx, tokens); err != nil {
		return err
	}
	reply.Object = "chat.completion"
	text := Answer(tokens.answer)
	reply.Choices = []choice{{Message: &message{Role: "assistant", Content: text}, FinishReason: new("stop")}}
	return writeJSON(w, http.StatusOK, reply)
}

func (s *Server) respondStream(ctx context.Context, w http.ResponseWriter, chunk completion, tokens size) error {
	chunk.Object = "chat.completion.chunk"
	last := chunk
	send := func(c choice) error {
		chunk.Choices, chunk.Usage = []choice{c}, nil
		return writeEvent(w, chunk)
	}

	begun := false
	err := s.stream(ctx, w, tokens, func(token string) error {
		if !begun { // The first event comes only with the first token.
			begun = true
			if err := send(choice{Delta: &message{Role: "assistant"}}); err != nil {
				return err
			}
		}
		return send(choice{Delta: &message{Content: token}})
	})
	if err != nil && s.engineDead() {
		_, err = io.WriteString(w, deadEngineEvents)
		return err
	}
	if err != nil {
		return err
	}
	if err := send(choice{Delta: &message{}, FinishReason: new("stop")}); err != nil {
		return err
	}
	if last.Choices = []choice{}; last.Usage != nil {
		if err := writeEvent(w, last); err != nil {
			return err
		}
	}
	// This is not flushed, so a client reads it only after Stats counts the request as completed.
	_, err = io.WriteString(w, "data: [DONE]\n\n")
	return err
}

// readJSON reads to the body's end, as only then does net/http notice a departed client.
func readJSON[T any](r *http.Request, into *T) error {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	return json.Unmarshal(body, into)
}

func writeEvent[T any](w io.Writer, event T) error {
	data, err := json.Marshal(event)
	if err == nil {
		_, err = fmt.Fprintf(w, "data: %s\n\n", data)
	}
	return err
}

func writeError(w http.ResponseWriter, status int, code, message string) {
	kind := "invalid_request_error"
	if status >= http.StatusInternalServerError {
		kind = "server_error"
	}
	_ = writeJSON(w, status, object{
		"error": object{"message": message, "type": kind, "param": nil, "code": code},
	})
}

func writeJSON(w http.ResponseWriter, status int, body any) error {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	return json.NewEncoder(w).Encode(body)
}
