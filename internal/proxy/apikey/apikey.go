// Package apikey checks requests against a file of keys.
package apikey

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/rouse-scaler/rouse/internal/model"
)

// headers are where the SDKs of OpenAI, Anthropic, Azure and Gemini put a key.
var headers = []string{"Authorization", "X-Api-Key", "Api-Key", "X-Goog-Api-Key"}

// A Ring is the set of keys in a file. Until Load succeeds it admits no one.
type Ring struct {
	Path string
	keys atomic.Pointer[[]key]
}

type key struct {
	digest     [sha256.Size]byte
	namespaces []string
}

// Load reads the file. On an error the keys stay as they were.
func (r *Ring) Load() error {
	data, err := os.ReadFile(r.Path)
	if err != nil {
		return fmt.Errorf("API keys: %w", err)
	}
	keys, err := parse(string(data))
	if err != nil {
		return fmt.Errorf("%s: %w", r.Path, err)
	}
	// Later, an empty file is how the last key is revoked.
	if len(keys) == 0 && r.keys.Load() == nil {
		return fmt.Errorf("%s: holds no key, so every request would be refused", r.Path)
	}
	r.keys.Store(&keys)
	return nil
}

// parse reads lines of "KEY [NAMESPACE,...] [# comment]". Its errors never
// quote the file, since any part of a bad line may be a key.
func parse(text string) ([]key, error) {
	var keys []key
	lines := map[[sha256.Size]byte]int{}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\t", " ", "\uFEFF", "").Replace(text)
	for i, line := range strings.Split(text, "\n") {
		line, _, _ = strings.Cut(" "+line, " #")
		secret, scope, _ := strings.Cut(strings.TrimSpace(line), " ")
		if secret == "" {
			continue
		}
		if strings.ContainsFunc(secret, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`,"'`, r) }) {
			return nil, fmt.Errorf("line %d: a key is printable ASCII without commas or quotes, in a UTF-8 file", i+1)
		}
		k := key{digest: sha256.Sum256([]byte(secret)), namespaces: model.ParseList(scope)}
		if scope != "" && k.namespaces == nil || slices.ContainsFunc(k.namespaces, badNamespace) {
			return nil, fmt.Errorf("line %d: after the key, want namespaces separated by commas", i+1)
		}
		if earlier := lines[k.digest]; earlier > 0 {
			return nil, fmt.Errorf("line %d: repeats the key of line %d; list its namespaces on one line", i+1, earlier)
		}
		lines[k.digest] = i + 1
		keys = append(keys, k)
	}
	return keys, nil
}

func badNamespace(text string) bool {
	_, err := model.ParseLabel(text)
	return err != nil
}

// Check reports whether h carries a key, and the namespaces that the key is
// limited to; nil for all. It takes the key out of h: a pod that saw it could
// use it on other tenants' models.
func (r *Ring) Check(h http.Header) (namespaces []string, ok bool) {
	keys := r.keys.Load()
	for _, name := range headers {
		offered := h.Get(name)
		if name == "Authorization" {
			scheme, token, _ := strings.Cut(offered, " ")
			if offered = strings.TrimSpace(token); !strings.EqualFold(scheme, "Bearer") {
				continue
			}
		}
		if offered == "" || keys == nil {
			continue
		}
		// Digests have one length, and no match ends the loop early.
		digest := sha256.Sum256([]byte(offered))
		for _, k := range *keys {
			if subtle.ConstantTimeCompare(digest[:], k.digest[:]) == 1 {
				h.Del(name)
				if !ok {
					namespaces, ok = k.namespaces, true
				}
			}
		}
	}
	return namespaces, ok
}
