package route

import (
	"net/http"
	"slices"
	"strings"

	"github.com/rouse-scaler/rouse/internal/model"
)

// An API is the protocol that a client speaks. It decides the form of what
// Rouse answers by itself.
type API int

// The APIs. OpenAI's stands for any that is not recognised.
const (
	OpenAI API = iota
	Responses
	Anthropic
	Gemini
	Ollama
	KServe
)

// ollamaCalls follow /api/ in the paths of Ollama's own API.
var ollamaCalls = []string{
	"chat", "generate", "embed", "embeddings", "show", "tags", "ps", "version", "status",
	"pull", "push", "create", "copy", "delete", "blobs", "me", "signout", "experimental",
}

// apiOf goes by the path, and by the headers where APIs share one.
func apiOf(p string, h http.Header) API {
	if rest, ok := strings.CutPrefix(p, "/api/"); ok {
		if call, _, _ := strings.Cut(rest, "/"); slices.Contains(ollamaCalls, call) {
			return Ollama
		}
	}
	google := (strings.HasPrefix(p, "/v1beta") || strings.HasPrefix(p, "/v1alpha") || h["X-Goog-Api-Client"] != nil || h["X-Goog-Api-Key"] != nil) &&
		!strings.Contains(p, "/openai/") && !strings.Contains(p, "/openapi/") // Google has OpenAI's API there.
	switch _, verb := cutVerb(p); {
	case verb != "" && (verbs[verb] != KServe || !google):
		return verbs[verb]
	case google:
		return Gemini
	case h["Anthropic-Version"] != nil || strings.HasSuffix(strings.TrimSuffix(p, "/count_tokens"), "/v1/messages"):
		return Anthropic
	case strings.HasSuffix(p, "/responses"):
		return Responses
	case model.Under(p, "/v2/models") || model.Under(p, "/v2/repository"):
		return KServe
	}
	return OpenAI
}
