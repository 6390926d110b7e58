package apikey

import (
	"crypto/sha256"
	"net/http"
	"slices"
	"strings"
)

// headers are where the SDKs of OpenAI, Anthropic, Azure and Gemini put a key.
var headers = []string{"Authorization", "X-Api-Key", "Api-Key", "X-Goog-Api-Key"}

// A browser can set no header on a WebSocket. So OpenAI's SDK offers the key as a subprotocol.
const (
	// ProtocolHeader has the subprotocols that a client offers, or the one that a server picks.
	ProtocolHeader = "Sec-Websocket-Protocol"
	protocolPrefix = "openai-insecure-api-key."
)

// Check reports whether h carries a key, and what the first grants. It takes every
// key out of h: a pod that saw one could use it on other tenants' models.
func (r *Ring) Check(h http.Header) (grant Grant, ok bool) {
	file := r.file.Load()
	if file == nil {
		return Grant{}, false
	}
	take := func(offered string) bool {
		found, known := file.grants[sha256.Sum256([]byte(offered))]
		if known && !ok {
			grant, ok = found, true
		}
		return known
	}
	for _, name := range headers {
		if offered := keyIn(h, name); offered != "" && take(offered) {
			h.Del(name)
		}
	}
	takeFromProtocols(h, take)
	return grant, ok
}

func keyIn(h http.Header, name string) string {
	value := h.Get(name)
	if name != "Authorization" {
		return value
	}
	scheme, token, _ := strings.Cut(value, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

func takeFromProtocols(h http.Header, take func(key string) bool) {
	offered := protocols(h)
	kept := slices.DeleteFunc(slices.Clone(offered), func(protocol string) bool {
		key, isKey := strings.CutPrefix(protocol, protocolPrefix)
		return isKey && take(key)
	})
	switch len(kept) {
	case len(offered):
	case 0:
		h.Del(ProtocolHeader)
	default:
		h.Set(ProtocolHeader, strings.Join(kept, ", "))
	}
}

// Protocol returns the subprotocol in h that has the form of a key, or "".
func Protocol(h http.Header) string {
	for _, protocol := range protocols(h) {
		if strings.HasPrefix(protocol, protocolPrefix) {
			return protocol
		}
	}
	return ""
}

func protocols(h http.Header) (all []string) {
	for _, list := range h[ProtocolHeader] {
		for protocol := range strings.SplitSeq(list, ",") {
			all = append(all, strings.TrimSpace(protocol))
		}
	}
	return all
}
