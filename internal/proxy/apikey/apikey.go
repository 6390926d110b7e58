// Package apikey checks requests against a file of keys.
package apikey

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/rouse-scaler/rouse/internal/config/yamlnode"
	"github.com/rouse-scaler/rouse/internal/model"
)

var errNoKey = errors.New("holds no key, so every request would be refused")

// A Ring is the set of keys in a file. Until Load succeeds it admits no one.
type Ring struct {
	Path string
	// OnLoad, if set, is given the tenants of each file that is loaded.
	OnLoad func(model.Tenants)
	file   atomic.Pointer[keyFile]
}

// A keyFile has its keys by their digests. So the time of a lookup tells nothing of any key.
type keyFile struct {
	grants       map[digest]Grant
	namesTenants bool
}

type digest = [sha256.Size]byte

// A Grant is what a key's line says of its holder.
type Grant struct {
	Namespaces []string // Nil for all.
	Tenant     string
}

// Load reads the file. On an error the keys stay as they were.
func (r *Ring) Load() error {
	data, err := os.ReadFile(r.Path)
	if err != nil {
		return fmt.Errorf("API keys: %w", err)
	}
	file, tenants, err := parse(string(data))
	if err != nil {
		return fmt.Errorf("%s: %w", r.Path, yamlnode.Split(err)[0])
	}
	// Later, an empty file is how the last key is revoked.
	if len(file.grants) == 0 && r.file.Load() == nil {
		return fmt.Errorf("%s: %w", r.Path, errNoKey)
	}
	if r.OnLoad != nil {
		r.OnLoad(tenants)
	}
	r.file.Store(file)
	return nil
}

// Validate returns a *yamlnode.Error for each line of a key file that Load would refuse.
func Validate(data []byte) error {
	file, _, err := parse(string(data))
	if err == nil && len(file.grants) == 0 {
		return errNoKey
	}
	return err
}

// parse reads a key file. Its errors never quote it, since any part of a bad line may be a key.
func parse(text string) (*keyFile, model.Tenants, error) {
	file := &keyFile{grants: map[digest]Grant{}}
	stated := map[string]statements{}
	var errs []error
	lineOf := map[digest]int{}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\t", " ", "\uFEFF", "").Replace(text)
	for i, line := range strings.Split(text, "\n") {
		number := i + 1
		k, err := parseLine(line)
		if err == nil && k == nil {
			continue
		}
		if err == nil {
			said := stated[k.Tenant]
			err = said.add(k.terms, number)
			stated[k.Tenant] = said
		}
		if err == nil && lineOf[k.id] > 0 {
			err = fmt.Errorf("repeats the key of line %d; list its namespaces on one line", lineOf[k.id])
		}
		if err != nil {
			errs = append(errs, yamlnode.Errorf(number, "%w", err))
			continue
		}
		lineOf[k.id] = number
		file.grants[k.id] = k.Grant
		file.namesTenants = file.namesTenants || k.Tenant != model.DefaultTenant
	}

	tenants := model.Tenants{}
	for name, said := range stated {
		tenants[name] = said.tenant()
	}
	return file, tenants, errors.Join(errs...)
}

// A key is what one line says.
type key struct {
	Grant
	id    digest
	terms terms
}

// parseLine reads "KEY [NAMESPACE,...] [FIELD=VALUE ...] [# comment]". It returns nil if there is no key.
func parseLine(line string) (*key, error) {
	line, _, _ = strings.Cut(" "+line, " #")
	secret, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
	if secret == "" {
		return nil, nil
	}
	unfit := func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`,"'`, r) }
	if strings.ContainsFunc(secret, unfit) {
		return nil, errors.New("a key is printable ASCII without commas or quotes, in a UTF-8 file")
	}
	scope, fields := cutFields(rest)
	if fields != nil && isField(secret) { // Or that field would become a key, which anyone could guess.
		return nil, errors.New("has fields but no key; put them on their key's line")
	}
	stated, err := parseFields(fields)
	if err != nil {
		return nil, err
	}
	namespaces := model.ParseList(scope)
	if scope != "" && namespaces == nil || slices.ContainsFunc(namespaces, badNamespace) {
		return nil, errors.New(
			"after the key, want namespaces separated by commas, and then any fields, such as tenant=NAME")
	}
	return &key{Grant{namespaces, stated.tenant}, sha256.Sum256([]byte(secret)), stated}, nil
}

func badNamespace(text string) bool {
	_, err := model.ParseLabel(text)
	return err != nil
}

// NamesTenants reports whether any key is of a tenant other than the default.
func (r *Ring) NamesTenants() bool {
	file := r.file.Load()
	return file != nil && file.namesTenants
}
