package route

import (
	"net/http"
	"strings"
)

// UsesTokens reports whether the request has a model compute an answer in tokens.
// Other answers may have counts too, such as a stored response that is fetched again.
func (r *Request) UsesTokens() bool {
	if r.Kind != Work || r.http.Method != http.MethodPost {
		return false
	}
	p := strings.TrimSuffix(r.Path, "/")
	switch p[strings.LastIndexAny(p, "/:")+1:] {
	case "completions", "completion", "infill", "responses", "generate", "generate_stream", "generateContent", "streamGenerateContent",
		"embeddings", "embedding", "embed", "embedContent", "batchEmbedContents", "rerank", "reranking", "score", "classify", "pooling", "invocations":
		return true
	}
	return strings.HasSuffix(p, "/v1/messages") || strings.HasSuffix(p, "/api/chat") || strings.HasSuffix(p, "/responses/compact")
}
