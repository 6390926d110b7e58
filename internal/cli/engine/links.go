package engine

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Kubernetes gives each new pod a variable for each Service of its namespace, such as
// VLLM_PORT=tcp://10.96.0.7:80. A server that reads its own port from one does not start.

// portVariables has the engine that reads each of those.
var portVariables = map[string]string{
	"VLLM_PORT":           "vLLM",
	"VLLM_DP_MASTER_PORT": "vLLM",
	"SGLANG_PORT":         "SGLang",
	"LLAMA_ARG_PORT":      "llama.cpp",
	"NIM_SERVER_PORT":     "NIM",
	"NIM_HTTP_API_PORT":   "NIM",
	"PROMETHEUS_PORT":     "TGI",
	"MASTER_PORT":         "TGI",
}

// PortVariable returns the variable that a Service of this name sets.
func PortVariable(service string) string {
	return strings.ToUpper(strings.ReplaceAll(service, "-", "_")) + "_PORT"
}

// ReadsPortOf reports whether any known server would misread the variable of a Service of this name.
func ReadsPortOf(service string) bool { return portVariables[PortVariable(service)] != "" }

// ClashesWith reports whether a Service keeps the server from starting in a pod.
func (s *Server) ClashesWith(service *corev1.Service, pod *corev1.PodSpec) bool {
	variable := PortVariable(service.Name)
	linksOff := pod.EnableServiceLinks != nil && !*pod.EnableServiceLinks
	if s.Engine == "" || portVariables[variable] != s.Engine || linksOff {
		return false
	}
	overridden := slices.ContainsFunc(pod.Containers, func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == variable })
	})
	return !overridden && service.Spec.ClusterIP != corev1.ClusterIPNone
}
