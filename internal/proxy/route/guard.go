package route

import (
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/rouse-scaler/rouse/internal/model"
)

// managementRoutes change or expose a model server itself. Each covers the
// paths below it too, and one that ends in * all that start so.
var managementRoutes = []string{
	// vLLM
	"/sleep", "/wake_up", "/pause", "/resume", "/collective_rpc", "/update_weights*", "/init_weight*",
	"/start_weight_update", "/finish_weight_update", "/reset_*", "/start_profile", "/stop_profile", "/scale_elastic_ep",
	"/server_info", "/abort_request*", "/inference/v1/abort_requests", "/fault_tolerance",
	"/v1/load_lora_adapter", "/v1/unload_lora_adapter", "/adapters",
	// SGLang
	"/flush_cache", "/release_memory_occupation", "/resume_memory_occupation", "/pause_generation",
	"/continue_generation", "/load_lora_adapter*", "/unload_lora_adapter", "/get_server_info", "/set_internal_state",
	"/get_weights_by_name", "/send_weights_to_remote_instance", "/update_weight_version", "/destroy_weights_update_group",
	"/configure_logging", "/slow_down", "/hicache",
	// Ollama
	"/api/pull", "/api/push", "/api/create", "/api/copy", "/api/delete", "/api/blobs", "/api/signout", "/api/user/keys",
	// llama.cpp
	"/slots", "/lora-adapters", "/models/load", "/models/unload", "/tools", "/cors-proxy",
	// KServe and Triton
	"/v2/repository", "/v2/systemsharedmemory", "/v2/cudasharedmemory", "/v2/logging", "/v2/trace/setting",
	"/inference.grpcinferenceservice/repository*", "/inference.grpcinferenceservice/systemsharedmemory*",
	"/inference.grpcinferenceservice/cudasharedmemory*", "/inference.grpcinferenceservice/tracesetting",
	"/inference.grpcinferenceservice/logsettings",
}

// managementByInitial files the routes by their first letter, since every request is held against them.
var managementByInitial = func() (index [256][]string) {
	for _, route := range managementRoutes {
		index[route[1]] = append(index[route[1]], route)
	}
	return index
}()

// isManagement takes a path in lower case.
func isManagement(method, p string) bool {
	switch p = strings.TrimSuffix(p, "/"); {
	case p == "/props" || p == "/models": // llama.cpp's can be read, and written.
		return method != http.MethodGet && method != http.MethodHead
	case strings.HasPrefix(p, "/v2/models/") && strings.HasSuffix(p, "/trace/setting"):
		return true
	}
	return len(p) > 1 && slices.ContainsFunc(managementByInitial[p[1]], func(route string) bool { return covers(route, p) })
}

// covers reports whether a path is route or lies below it. A route that ends
// in * covers every path that starts so.
func covers(route, p string) bool {
	route, open := strings.CutSuffix(route, "*")
	rest, ok := strings.CutPrefix(p, route)
	return ok && (open || rest == "" || rest[0] == '/')
}

// Manages reports whether a server could take the request for a management
// route that is not among the allowed ones. The server may have its routes
// under a prefix.
func (r *Request) Manages(prefix string, allowed []string) bool {
	prefix = strings.ToLower(prefix)
	forbidden := func(p string) bool {
		// A prefix such as /tools/chat does not make management of the API below it.
		// That part of the path is judged by itself.
		if rest, under := strings.CutPrefix(p, prefix); under && isManagement(r.http.Method, prefix) && model.IsAPIPath(rest) {
			return false
		}
		return isManagement(r.http.Method, p) && !slices.ContainsFunc(allowed, func(route string) bool { return covers(route, p) })
	}
	p := strings.ToLower(r.Path)
	if prefix == "" && hasOneReading(p) {
		return forbidden(p)
	}
	all, complete := readings(p, prefix)
	return slices.ContainsFunc(all, forbidden) || !complete && !slices.Contains(allowed, "*")
}

func hasOneReading(p string) bool {
	odd := func(c rune) bool { return endsPath(c) || c == '%' || c == '#' || c == '?' || c == ';' || c == '\\' }
	return !strings.ContainsFunc(p, odd) && !strings.Contains(p, "//") && !strings.Contains(p, "/.")
}

// endsPath is true of what may end a C string, or be trimmed. In Python, a
// pattern that ends in $ also matches before a line break.
func endsPath(c rune) bool { return unicode.IsControl(c) || unicode.IsSpace(c) }

var (
	escape     = regexp.MustCompile(`%[0-9a-f]{2}`)
	parameters = regexp.MustCompile(`;[^/]*`)
	authority  = regexp.MustCompile(`^//[^/]*/`)
)

// rewrites are what servers and proxies do to a path before they match it.
var rewrites = []func(string) string{
	path.Clean,
	func(p string) string { return strings.ToLower(escape.ReplaceAllStringFunc(p, unescapePath)) },
	func(p string) string { return cutAt(p, strings.IndexByte(p, '#')) },
	func(p string) string { return cutAt(p, strings.IndexByte(p, '?')) },
	func(p string) string { return cutAt(p, strings.IndexFunc(p, endsPath)) },
	func(p string) string { return parameters.ReplaceAllString(p, "") },
	func(p string) string { return authority.ReplaceAllString(p, "/") },
	func(p string) string { return strings.ReplaceAll(p, `\`, "/") },
}

func cutAt(p string, i int) string {
	if i < 0 {
		return p
	}
	return p[:i]
}

// The limits on the readings of one path, far above those of any honest one.
const (
	maxReadings     = 64
	maxReadingBytes = 128 << 10
)

// readings returns all that any chain of rewrites can make of a path, unless
// that is too much to work out.
func readings(p, prefix string) (all []string, complete bool) {
	all, size := []string{p}, len(p)
	add := func(p string) {
		if !slices.Contains(all, p) {
			all, size = append(all, p), size+len(p)
		}
	}
	for i := 0; i < len(all); i++ { //nolint:intrange // It grows.
		if len(all) > maxReadings || size > maxReadingBytes {
			return all, false
		}
		add(strings.TrimPrefix(all[i], prefix))
		if !hasOneReading(all[i]) {
			for _, rewrite := range rewrites {
				add(rewrite(all[i]))
			}
		}
	}
	return all, true
}
