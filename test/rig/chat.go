package rig

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"strings"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/rouse-scaler/rouse/internal/fakemodel"
)

// Endless is a number of tokens that takes hours.
const Endless = 1 << 20

// A Request asks a model for a streamed answer.
type Request struct {
	Model  string
	Prompt string
	Tokens int // zero means 5
	// Real is set if a real server answers, with the tiny model.
	Real bool
	// Begun, if set, is called at the first token.
	Begun func()
}

// A Call is a Request that has ended.
type Call struct {
	// Err is nil only if the whole answer came, and was right.
	Err                     error
	Sent, FirstToken, Ended time.Time
	Header                  http.Header // of the response, if there was one
	Activator               *Process    // nil if none took the connection
}

// chatClient makes a connection for each request, so that the Service spreads
// even light load over all activators, those that have just restarted too.
var chatClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// Chat sends a request through OpenAI's own SDK, with its retries off.
func (in *Install) Chat(ctx context.Context, req Request) Call {
	var clientAddr string
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(info httptrace.GotConnInfo) { clientAddr = info.Conn.LocalAddr().String() },
	})
	call := Call{Sent: time.Now()}
	if err := in.stream(ctx, req, &call); err != nil {
		call.Err = fmt.Errorf("chat with %s: %w", req.Model, err)
	}
	call.Ended = time.Now()
	backend := in.traffic.BackendOf(clientAddr)
	for _, p := range in.Activators {
		if p.Addr == backend {
			call.Activator = p
		}
	}
	return call
}

func (in *Install) stream(ctx context.Context, req Request, call *Call) error {
	tokens := cmp.Or(req.Tokens, 5)
	// Heartbeats would keep a request that is never served open for wakeTimeout.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	impatience := time.AfterFunc(Patience, func() { cancel(fmt.Errorf("no token within %v", Patience)) })
	defer impatience.Stop()

	var resp *http.Response
	// Unlike a whole client, a service reads no keys from the environment.
	service := openai.NewChatCompletionService(
		option.WithBaseURL(in.URL()+"/v1"), option.WithHTTPClient(chatClient), option.WithMaxRetries(0), option.WithResponseInto(&resp))
	stream := service.NewStreaming(ctx, openai.ChatCompletionNewParams{
		Model:               req.Model,
		Messages:            []openai.ChatCompletionMessageParamUnion{openai.UserMessage(cmp.Or(req.Prompt, "Count."))},
		MaxCompletionTokens: openai.Int(int64(tokens)),
		StreamOptions:       openai.ChatCompletionStreamOptionsParam{IncludeUsage: openai.Bool(true)},
	})
	defer func() { _ = stream.Close() }()
	if resp != nil {
		call.Header = resp.Header
	}

	var text strings.Builder
	var finish string
	for stream.Next() {
		for _, choice := range stream.Current().Choices {
			if text.Len() == 0 && choice.Delta.Content != "" {
				call.FirstToken = time.Now()
				impatience.Stop()
				if req.Begun != nil {
					req.Begun()
				}
			}
			text.WriteString(choice.Delta.Content)
			finish = cmp.Or(choice.FinishReason, finish)
		}
	}
	if err := stream.Err(); err != nil {
		return err
	}
	whole := finish == "stop" && text.String() == fakemodel.Answer(tokens)
	if req.Real { // Each token is a random letter, and only the limit ends them.
		whole = finish == "length" && text.Len() == tokens
	}
	if !whole {
		return fmt.Errorf("want %d tokens and an end, got %.200q and %q", tokens, &text, finish)
	}
	return nil
}
