package main

import (
	"bytes"
	"fmt"
	"strings"
	"time"
)

const (
	modelName = "llama"
	chunkGap  = 20 * time.Millisecond
)

// A work is one kind of request, and the answer that it must get.
type work struct {
	name, title string
	clients     int     // While CPU time is measured.
	rate        int     // Requests a second, while latency is.
	target      float64 // For Rouse's CPU time, as a share of the bare proxy's.
	body        []byte
	// chunks are sent chunkGap apart. A single one is a plain answer.
	chunks [][]byte
}

var works = []*work{
	{
		name: "chat", title: "1 KB chat request, JSON answer", clients: 64, rate: 1000, target: 0.8,
		body: chatBody(1_000, false), chunks: completion(),
	},
	{
		name: "prompt", title: "260 KB prompt with `model` last", clients: 16, rate: 200, target: 0.9,
		body: chatBody(260_000, false), chunks: completion(),
	},
	{
		name: "stream", title: "Stream of 100 chunks 20 ms apart", clients: 200, rate: 100, target: 0.95,
		body: chatBody(1_000, true), chunks: events(100),
	},
}

func (w *work) streams() bool { return len(w.chunks) > 1 }

// chatBody has the escapes of real prose, which a scanner cannot skip as it does plain text.
func chatBody(size int, stream bool) []byte {
	const paragraph = `The harbour master wrote \"all clear\" in the log, and went down to count the boats again. ` +
		`There were nine, as there had been at noon, and the tide had an hour left to run before it turned.\n`
	return fmt.Appendf(nil, `{"messages":[{"role":"user","content":"%s"}],"stream":%t,"model":%q}`,
		strings.Repeat(paragraph, size/len(paragraph)), stream, modelName)
}

func completion() [][]byte {
	return [][]byte{fmt.Appendf(nil, `{"id":"chatcmpl-1","object":"chat.completion","model":%q,`+
		`"choices":[{"index":0,"message":{"role":"assistant","content":%q},"finish_reason":"stop"}],`+
		`"usage":{"prompt_tokens":250,"completion_tokens":60,"total_tokens":310,"prompt_tokens_details":{"cached_tokens":192}}}`, modelName, strings.Repeat("word ", 60))}
}

// events is a stream whose client asked for usage.
func events(n int) [][]byte {
	chunks := make([][]byte, n)
	for i := range n - 1 {
		chunks[i] = fmt.Appendf(nil, `data: {"id":"chatcmpl-1","object":"chat.completion.chunk","model":%q,`+
			`"choices":[{"index":0,"delta":{"content":" %d"},"finish_reason":null}],"usage":null}`+"\n\n", modelName, i)
	}
	chunks[n-1] = fmt.Appendf(nil, `data: {"id":"chatcmpl-1","object":"chat.completion.chunk","model":%q,"choices":[],`+
		`"usage":{"prompt_tokens":250,"completion_tokens":%d,"total_tokens":%d}}`+"\n\ndata: [DONE]\n\n", modelName, n-1, 250+n-1)
	return chunks
}

func (w *work) answer() []byte { return bytes.Join(w.chunks, nil) }

// request returns the bytes that a client sends.
func (w *work) request() []byte {
	return fmt.Appendf(nil, "POST /v1/chat/completions HTTP/1.1\r\nHost: rouse.test\r\nUser-Agent: bench\r\n"+
		"Accept: application/json\r\nAuthorization: Bearer %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s",
		strings.Repeat("x", 48), len(w.body), w.body)
}

// response returns the bytes that the backend sends, one slice for each write.
func (w *work) response() [][]byte {
	const status = "HTTP/1.1 200 OK\r\nDate: Thu, 01 Jan 2026 00:00:00 GMT\r\n"
	if !w.streams() {
		return [][]byte{fmt.Appendf(nil, status+"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", len(w.chunks[0]), w.chunks[0])}
	}
	writes := make([][]byte, len(w.chunks))
	writes[0] = []byte(status + "Content-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n")
	for i, chunk := range w.chunks {
		writes[i] = fmt.Appendf(writes[i], "%x\r\n%s\r\n", len(chunk), chunk)
	}
	last := len(writes) - 1
	writes[last] = append(writes[last], "0\r\n\r\n"...)
	return writes
}
