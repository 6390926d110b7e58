package model

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
)

// managementRoutes change or expose a model server itself. They stay closed when a
// model's routes cover them, so that only the operator of Rouse can open one.
var managementRoutes = []string{
	// vLLM
	"/sleep", "/wake_up", "/pause", "/resume", "/collective_rpc", "/checkpoint", "/server_info",
	"/update_weight*", "/init_weight*", "/start_weight_update", "/finish_weight_update", "/weight_checker",
	"/reset_*", "/release_kv_cache_memory", "/start_profile", "/stop_profile", "/scale_elastic_ep",
	"/abort_request*", "/inference/v1/abort_requests", "/fault_tolerance",
	"/v1/load_lora_adapter", "/v1/unload_lora_adapter", "/adapters", "/v1/omni/sleep", "/v1/omni/wake*",
	"/vllm.control",
	// SGLang
	"/flush_cache", "/release_memory_occupation", "/resume_memory_occupation", "/pause_generation",
	"/continue_generation", "/load_lora_adapter*", "/unload_lora_adapter", "/v1/set_lora",
	"/get_server_info", "/set_internal_state", "/configure_logging", "/slow_down", "/hicache",
	"/get_weights_by_name", "/send_weights_to_remote_instance", "/destroy_weights_update_group", "/weights_checker",
	// Ollama
	"/api/pull", "/api/push", "/api/create", "/api/copy", "/api/delete", "/api/blobs",
	"/api/me", "/api/signout", "/api/user/keys", "/api/codex",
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

// IsManagementRoute reports whether a path, in lower case, is known to manage a server.
func IsManagementRoute(p string) bool {
	tracesModel := strings.HasPrefix(p, "/v2/models/") && strings.HasSuffix(p, "/trace/setting")
	return tracesModel || len(p) > 1 && AnyCovers(managementByInitial[p[1]], p)
}

// AnyCovers reports whether a path is one of routes, or lies below one. A route
// that ends in * covers every path that starts so.
func AnyCovers(routes []string, p string) bool {
	return slices.ContainsFunc(routes, func(route string) bool {
		if start, open := strings.CutSuffix(route, "*"); open {
			return strings.HasPrefix(p, start)
		}
		return Under(p, route)
	})
}

// parseRoutes reads the setting routes. Paths are compared in lower case.
func parseRoutes(text string) ([]string, error) {
	routes := ParseList(strings.ToLower(text))
	for i, route := range routes {
		if route == "*" {
			continue
		}
		route = strings.TrimSuffix(route, "/")
		plain := strings.HasPrefix(route, "/") && path.Clean(route) == route && !strings.ContainsAny(route, "?#*%; ")
		if !plain {
			return nil, errors.New("want paths such as /v1/custom, with no method, query or wildcard; or * for all")
		}
		if IsManagementRoute(route) {
			return nil, fmt.Errorf("%s manages the server, so only Rouse's --allow-routes can open it", route)
		}
		routes[i] = route
	}
	slices.Sort(routes)
	return slices.Compact(routes), nil
}
