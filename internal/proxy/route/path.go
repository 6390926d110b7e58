package route

import (
	"net/url"
	"slices"
	"strings"
)

// verbs end the paths of KServe V1, Gemini and Vertex AI: ".../models/NAME:verb".
var verbs = map[string]API{
	"predict": KServe, "explain": KServe,
	"generateContent": Gemini, "streamGenerateContent": Gemini, "countTokens": Gemini, "embedContent": Gemini, "batchEmbedContents": Gemini,
	"rawPredict": Anthropic, "streamRawPredict": Anthropic,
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
	name, _ := cutVerb(p)
	return name
}

// cutVerb returns the parts of a path that ends in "/models/NAME:verb", or nothing.
func cutVerb(p string) (name span, verb string) {
	if _, rest, ok := strings.Cut(p, "/models/"); ok {
		for _, colon := range []string{":", "%3A", "%3a"} {
			if i := strings.LastIndex(rest, colon); i > 0 {
				if _, ok := verbs[rest[i+len(colon):]]; ok {
					return span{len(p) - len(rest), len(p) - len(rest) + i}, rest[i+len(colon):]
				}
			}
		}
	}
	return span{}, ""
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
