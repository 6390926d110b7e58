package route

import (
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
)

// verbs end the paths of KServe V1 and Gemini: ".../models/NAME:verb".
var verbs = []string{
	"predict", "explain", "generateContent", "streamGenerateContent", "countTokens",
	"embedContent", "batchEmbedContents", "rawPredict", "streamRawPredict",
}

// v2Actions end the paths of KServe V2: "/v2/models/NAME[/versions/V]/action".
var v2Actions = []string{"infer", "generate", "generate_stream", "ready", "config", "stats", "load", "unload"}

// nameInPath returns where an escaped path names a model, if it does.
func nameInPath(p string) span {
	for _, prefix := range []string{"/v2/models/", "/v2/repository/models/"} {
		if name, ok := strings.CutPrefix(p, prefix); ok {
			if i := strings.LastIndexByte(name, '/'); i >= 0 && slices.Contains(v2Actions, name[i+1:]) {
				name = name[:i]
			}
			name, _, _ = strings.Cut(name, "/versions/")
			return span{len(prefix), len(prefix) + len(name)}
		}
	}
	for _, prefix := range []string{"/openai/deployments/", "/deployments/"} {
		if rest, ok := strings.CutPrefix(p, prefix); ok {
			name, _, _ := strings.Cut(rest, "/")
			return span{len(prefix), len(prefix) + len(name)}
		}
	}
	if _, rest, ok := strings.Cut(p, "/models/"); ok {
		for _, colon := range []string{":", "%3A", "%3a"} {
			if i := strings.LastIndex(rest, colon); i > 0 && slices.Contains(verbs, rest[i+len(colon):]) {
				return span{len(p) - len(rest), len(p) - len(rest) + i}
			}
		}
	}
	return span{}
}

// nameInQuery returns where the last parameter of that key has its value.
func nameInQuery(query, key string) span {
	var found span
	for start := 0; start < len(query); {
		pair, _, _ := strings.Cut(query[start:], "&")
		if k, value, ok := strings.Cut(pair, "="); ok && k == key {
			found = span{start + len(k) + 1, start + len(k) + 1 + len(value)}
		}
		start += len(pair) + 1
	}
	return found
}

func unescapePath(p string) string {
	if plain, err := url.PathUnescape(p); err == nil {
		return plain
	}
	return p
}

// A Kind is what a request asks of Rouse.
type Kind int

// The kinds of request. Only Work counts as demand.
const (
	Work       Kind = iota
	ListModels      // GET /v1/models
	ShowModel       // GET /v1/models/{name}
	Passive         // A health check, a scrape or OPTIONS.
)

// classify also returns the name that a ShowModel asks about.
func classify(method, p string) (Kind, string) {
	if method == http.MethodOptions {
		return Passive, ""
	}
	if method != http.MethodGet && method != http.MethodHead {
		return Work, ""
	}
	p = strings.TrimSuffix(p, "/")
	if rest, ok := strings.CutPrefix(strings.TrimPrefix(p, "/openai"), "/v1/models"); ok {
		if rest == "" {
			return ListModels, ""
		} else if rest[0] == '/' {
			return ShowModel, unescapePath(rest[1:])
		}
	}
	if p == "/health" || p == "/healthz" || p == "/readyz" || p == "/metrics" || strings.HasPrefix(p, "/v2/health/") ||
		strings.HasPrefix(p, "/v2/models/") && strings.HasSuffix(p, "/ready") {
		return Passive, ""
	}
	return Work, ""
}

// managementRoutes change or expose a model server itself. Each covers the
// paths below it too, and one that ends in * all that start so.
var managementRoutes = []string{
	// vLLM
	"/sleep", "/wake_up", "/pause", "/resume", "/collective_rpc", "/update_weights*", "/init_weight*",
	"/reset_*", "/start_profile", "/stop_profile", "/scale_elastic_ep", "/server_info", "/abort_request*",
	"/v1/load_lora_adapter", "/v1/unload_lora_adapter",
	// SGLang
	"/flush_cache", "/release_memory_occupation", "/resume_memory_occupation", "/pause_generation",
	"/continue_generation", "/load_lora_adapter", "/unload_lora_adapter", "/get_server_info", "/set_internal_state",
	// Ollama
	"/api/pull", "/api/push", "/api/create", "/api/copy", "/api/delete", "/api/blobs",
	// llama.cpp
	"/slots", "/lora-adapters", "/models/load", "/models/unload",
	// KServe and Triton
	"/v2/repository", "/inference.grpcinferenceservice/repository*",
}

// Management returns the request's path in its plainest form, if a server
// could take it for a management route.
func (r *Request) Management() (plain string, ok bool) {
	plain = strings.ToLower(path.Clean(unescapePath(r.Path)))
	return plain, slices.ContainsFunc(managementRoutes, func(route string) bool { return Covers(route, plain) })
}

// Covers reports whether a path is route or lies below it. A route that ends
// in * covers every path that starts so.
func Covers(route, p string) bool {
	route, open := strings.CutSuffix(route, "*")
	rest, ok := strings.CutPrefix(p, route)
	return ok && (open || rest == "" || rest[0] == '/')
}
