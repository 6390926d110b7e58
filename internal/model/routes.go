package model

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
)

// apiRoots are the paths under which clients call models, or Rouse itself.
var apiRoots = []string{
	"/v1", "/v2", "/v1beta", "/v1beta1", "/v1alpha", "/openai", "/deployments", "/inference.GRPCInferenceService",
	"/api/generate", "/api/chat", "/api/embed", "/api/embeddings", "/api/show",
	"/tokenize", "/detokenize", "/pooling", "/classify", "/score", "/rerank", "/invocations", "/generate",
	"/chat/completions", "/completions", "/completion", "/embeddings", "/infill",
	"/namespaces", "/health", "/healthz", "/readyz", "/metrics",
}

// Under reports whether a path is prefix or lies below it. The empty prefix
// covers every path.
func Under(p, prefix string) bool {
	rest, ok := strings.CutPrefix(p, prefix)
	return ok && (rest == "" || rest[0] == '/')
}

// IsAPIPath reports whether a path belongs to the model APIs.
func IsAPIPath(p string) bool {
	return slices.ContainsFunc(apiRoots, func(root string) bool { return Under(p, root) })
}

// checkBarePrefix rejects a prefix that, with no hosts, would take requests
// from other models.
func checkBarePrefix(prefix string) error {
	for _, root := range apiRoots {
		if Under(prefix, root) || Under(root, prefix) {
			return fmt.Errorf("overlaps %s of the model APIs; choose another prefix, or set hosts", root)
		}
	}
	return nil
}

// parsePrefix drops a final slash, so "/" gives "".
func parsePrefix(text string) (string, error) {
	if _, err := parsePath(text); err != nil {
		return "", err
	}
	if prefix := strings.TrimSuffix(text, "/"); !strings.ContainsAny(text, "?#*") && (prefix == "" || path.Clean(text) == prefix) {
		return prefix, nil
	}
	return "", errors.New("want a plain path such as /app, with no wildcard, query or dot segment")
}

// PlainHost returns a Host header's name, in lower case and without its port.
func PlainHost(host string) string {
	if i := strings.LastIndexByte(host, ':'); i > strings.LastIndexByte(host, ']') {
		host = host[:i]
	}
	return strings.ToLower(strings.TrimSuffix(host, "."))
}

func parseHosts(text string) ([]string, error) {
	hosts := ParseList(text)
	for i, host := range hosts {
		hosts[i] = PlainHost(host)
		name := strings.TrimPrefix(hosts[i], "*.")
		if host != "*" && (name == "" || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-._") != "" || strings.Contains(host, "/")) {
			return nil, errors.New("want names such as app.example.com, *.example.com or *")
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts), nil
}

// ParseBool reads true or false.
func ParseBool(text string) (bool, error) {
	b, err := strconv.ParseBool(text)
	if err != nil {
		return false, errors.New("want true or false")
	}
	return b, nil
}
