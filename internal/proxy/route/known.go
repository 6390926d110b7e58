package route

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// knownRoutes are the calls that use a model, or ask about it, and leave its server as it was.
// The lookups of purpose.go count too.
//
// Each has its methods, and then its path. There, * stands for text within one
// segment, and ** for any text. A path that ends in /... also covers those below it.
var knownRoutes = []string{
	// OpenAI, less its administration and the deletion of models.
	"GET POST /v1/chat/completions",
	"GET POST DELETE /v1/chat/completions/*",
	"GET /v1/chat/completions/*/messages",
	"POST /v1/completions",
	"POST /v1/embeddings",
	"POST /v1/moderations",
	"POST /v1/decisions",
	"POST /v1/content_provenance_checks",
	"GET POST /v1/responses",
	"GET DELETE /v1/responses/*",
	"GET /v1/responses/*/input_items",
	"POST /v1/responses/*/cancel",
	"POST /v1/responses/compact",
	"POST /v1/responses/input_tokens",
	"POST /v1/audio/speech",
	"POST /v1/audio/transcriptions",
	"POST /v1/audio/translations",
	"GET POST DELETE /v1/audio/voices/...",
	"GET POST DELETE /v1/audio/voice_consents/...",
	"POST /v1/images/generations",
	"POST /v1/images/edits",
	"POST /v1/images/variations",
	"GET POST DELETE /v1/agents/...",
	"GET POST DELETE /v1/assistants/...",
	"GET POST DELETE /v1/batches/...",
	"GET POST DELETE /v1/chatkit/...",
	"GET POST DELETE /v1/containers/...",
	"GET POST DELETE /v1/conversations/...",
	"GET POST DELETE /v1/evals/...",
	"GET POST DELETE /v1/files/...",
	"GET POST DELETE /v1/fine_tuning/...",
	"GET POST DELETE /v1/realtime/...",
	"GET POST DELETE /v1/safety/...",
	"GET POST DELETE /v1/skills/...",
	"GET POST DELETE /v1/threads/...",
	"GET POST DELETE /v1/uploads/...",
	"GET POST DELETE /v1/vaults/...",
	"GET POST DELETE /v1/vector_stores/...",
	"GET POST DELETE /v1/videos/...",

	// Anthropic
	"POST /v1/messages",
	"POST /v1/messages/count_tokens",
	"GET POST DELETE /v1/messages/batches/...",
	"POST /v1/complete",

	// Gemini, Vertex AI, and KServe's first protocol
	"POST **/models/**:generateContent",
	"POST **/models/**:streamGenerateContent",
	"POST **/models/**:countTokens",
	"POST **/models/**:embedContent",
	"POST **/models/**:batchEmbedContents",
	"POST **/models/**:rawPredict",
	"POST **/models/**:streamRawPredict",
	"POST **/models/**:predict",
	"POST **/models/**:explain",

	// Triton, and KServe's second protocol
	"POST /v2/models/**/infer",
	"POST /v2/models/**/generate",
	"POST /v2/models/**/generate_stream",
	"GET /v2/models/...",
	"POST /inference.GRPCInferenceService/ModelInfer",
	"POST /inference.GRPCInferenceService/ModelStreamInfer",
	"POST /inference.GRPCInferenceService/ModelMetadata",
	"POST /inference.GRPCInferenceService/ModelConfig",
	"POST /inference.GRPCInferenceService/ModelStatistics",
	"POST /inference.GRPCInferenceService/ModelReady",
	"POST /inference.GRPCInferenceService/ServerMetadata",
	"POST /inference.GRPCInferenceService/ServerLive",
	"POST /inference.GRPCInferenceService/ServerReady",

	// Any gRPC server
	"POST /grpc.health.v1.Health/*",
	"POST /grpc.reflection.v1*.ServerReflection/*",

	// vLLM
	"POST /invocations",
	"POST /inference/v1/generate",
	"POST /pooling",
	"POST /classify",
	"POST /score",
	"POST /v1/score",
	"POST /generative_scoring",
	"POST /rerank",
	"POST /v1/rerank",
	"POST /v2/rerank",
	"POST /v2/embed",
	"POST /cohere/v2/chat",
	"POST /v1/systemone",
	"POST /v1/*/render",
	"POST /v1/*/derender",
	"POST /tokenize",
	"POST /detokenize",
	"POST /v1/audio/speech/batch",
	"POST /vllm.Inference/Generate*",
	"POST /vllm.grpc.engine.VllmEngine/Generate",
	"POST /vllm.grpc.engine.VllmEngine/Embed",

	// SGLang
	"POST PUT /generate",
	"POST PUT /encode",
	"POST /v1/classify",
	"POST /v1/tokenize",
	"POST /v1/detokenize",
	"POST /vertex_generate",
	"POST /separate_reasoning",
	"POST /parse_function_call",
	"POST /sglang.*/Generate",
	"POST /sglang.*/Embed",

	// Ollama
	"POST /api/chat",
	"POST /api/generate",
	"POST /api/embed",
	"POST /api/embeddings",

	// llama.cpp
	"POST /chat/completions",
	"POST /chat/completions/input_tokens",
	"POST /completion",
	"POST /completions",
	"POST /responses",
	"POST /responses/input_tokens",
	"POST /infill",
	"POST /embedding",
	"POST /embeddings",
	"POST /reranking",
	"POST /v1/reranking",
	"POST /audio/transcriptions",
	"POST /apply-template",
	"GET DELETE /v1/stream/...",
	"POST /v1/streams/lookup",

	// TGI and TEI
	"POST /",
	"POST /generate_stream",
	"POST /chat_tokenize",
	"POST /vertex",
	"POST /embed",
	"POST /embed_all",
	"POST /embed_sparse",
	"POST /predict",
	"POST /predict_tokens",
	"POST /similarity",
	"POST /decode",
	"POST /tei.v1.*/*",

	// NIM
	"POST /v1/ranking",
	"POST /v1/infer",
}

// openAIBase matches what others put in place of OpenAI's /v1.
var openAIBase = regexp.MustCompile("^(" + strings.Join([]string{
	`/api/v1`,
	`/openai/v1`, `(/openai)?/deployments/[^/]+`, `/openai`, `/models`, // Azure
	`/v1beta/openai`, `/v1[^/]*/projects/.+/endpoints/[^/]+`, // Google
}, "|") + ")/")

// A pattern is a known route that has a wildcard.
type pattern struct {
	methods []string
	path    *regexp.Regexp
}

// Nearly every request is found among the exact routes, which have their methods by path.
var exactRoutes, routePatterns = indexRoutes(knownRoutes)

func indexRoutes(routes []string) (exact map[string][]string, patterns []pattern) {
	wildcards := strings.NewReplacer(`/\.\.\.`, `(/.+)?`, `\*\*`, `.*`, `\*`, `[^/]*`)
	exact = map[string][]string{}
	for _, route := range routes {
		words := strings.Fields(route)
		methods := words[:len(words)-1]
		p := strings.TrimSuffix(strings.ToLower(words[len(words)-1]), "/")
		if !strings.Contains(p, "*") && !strings.HasSuffix(p, "...") {
			exact[p] = methods
			continue
		}
		expression := "^" + wildcards.Replace(regexp.QuoteMeta(p)) + "$"
		patterns = append(patterns, pattern{methods, regexp.MustCompile(expression)})
	}
	return exact, patterns
}

// isKnown takes a path in lower case.
func isKnown(method, p string) bool {
	p = strings.TrimSuffix(p, "/")
	if isListed(method, p) {
		return true
	}
	if isLookup(method, p) {
		return true
	}
	// Clients escape the colon of a verb, and servers decode it.
	plain := strings.ReplaceAll(openAIBase.ReplaceAllLiteralString(p, "/v1/"), "%3a", ":")
	return plain != p && isListed(method, plain)
}

func isListed(method, p string) bool {
	if takes(exactRoutes[p], method) {
		return true
	}
	return slices.ContainsFunc(routePatterns, func(known pattern) bool {
		return takes(known.methods, method) && known.path.MatchString(p)
	})
}

func takes(methods []string, method string) bool {
	switch method {
	case http.MethodOptions: // A browser asks so before it makes any of the calls.
		return len(methods) > 0
	case http.MethodHead:
		method = http.MethodGet
	}
	return slices.Contains(methods, method)
}

func isLookup(method, p string) bool {
	if method == http.MethodOptions {
		return isLookup(http.MethodGet, p) || isLookup(http.MethodPost, p)
	}
	return purposeOf(method, p).Kind != Work
}
