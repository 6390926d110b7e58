// Package apikey checks requests against a file of keys.
package apikey

import (
	"cmp"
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
	// OnLoad, if set, is given the tenants of each file that is loaded.
	OnLoad func(model.Tenants)
	keys   atomic.Pointer[[]key]
}

// A Grant is what a key's line says of its holder.
type Grant struct {
	Namespaces []string // Nil for all.
	Tenant     string
}

type key struct {
	Grant
	digest [sha256.Size]byte
}

// Load reads the file. On an error the keys stay as they were.
func (r *Ring) Load() error {
	data, err := os.ReadFile(r.Path)
	if err != nil {
		return fmt.Errorf("API keys: %w", err)
	}
	keys, tenants, err := parse(string(data))
	if err != nil {
		return fmt.Errorf("%s: %w", r.Path, err)
	}
	// Later, an empty file is how the last key is revoked.
	if len(keys) == 0 && r.keys.Load() == nil {
		return fmt.Errorf("%s: holds no key, so every request would be refused", r.Path)
	}
	if r.OnLoad != nil {
		r.OnLoad(tenants)
	}
	r.keys.Store(&keys)
	return nil
}

// parse reads lines of "KEY [NAMESPACE,...] [FIELD=VALUE ...] [# comment]". Its
// errors never quote the file, since any part of a bad line may be a key.
func parse(text string) ([]key, model.Tenants, error) {
	var keys []key
	tenants, stated := model.Tenants{}, map[string]statements{}
	lines := map[[sha256.Size]byte]int{}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\t", " ", "\uFEFF", "").Replace(text)
	for i, line := range strings.Split(text, "\n") {
		line, _, _ = strings.Cut(" "+line, " #")
		secret, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		if secret == "" {
			continue
		}
		if strings.ContainsFunc(secret, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`,"'`, r) }) {
			return nil, nil, fmt.Errorf("line %d: a key is printable ASCII without commas or quotes, in a UTF-8 file", i+1)
		}
		scope, fields := cutFields(rest)
		if fields != nil && isField(secret) { // Or that field would become a key, which anyone could guess.
			return nil, nil, fmt.Errorf("line %d: has fields but no key; put them on their key's line", i+1)
		}
		tenant, terms, err := parseFields(fields)
		said := stated[tenant]
		if err = cmp.Or(err, said.add(terms, i+1)); err != nil {
			return nil, nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		stated[tenant], tenants[tenant] = said, model.Tenant{Weight: said.weight.value, MaxConcurrency: said.limit.value}
		k := key{Grant{model.ParseList(scope), tenant}, sha256.Sum256([]byte(secret))}
		if scope != "" && k.Namespaces == nil || slices.ContainsFunc(k.Namespaces, badNamespace) {
			return nil, nil, fmt.Errorf("line %d: after the key, want namespaces separated by commas, and then any fields, such as tenant=NAME", i+1)
		}
		if earlier := lines[k.digest]; earlier > 0 {
			return nil, nil, fmt.Errorf("line %d: repeats the key of line %d; list its namespaces on one line", i+1, earlier)
		}
		lines[k.digest] = i + 1
		keys = append(keys, k)
	}
	return keys, tenants, nil
}

func badNamespace(text string) bool {
	_, err := model.ParseLabel(text)
	return err != nil
}

// Check reports whether h carries a key, and what that key grants. It takes the
// key out of h: a pod that saw it could use it on other tenants' models.
func (r *Ring) Check(h http.Header) (grant Grant, ok bool) {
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
					grant, ok = k.Grant, true
				}
			}
		}
	}
	return grant, ok
}
