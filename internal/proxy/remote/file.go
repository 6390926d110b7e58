package remote

import (
	"errors"
	"net/url"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/net/http/httpguts"

	"github.com/rouse-scaler/rouse/internal/config/yamlnode"
	"github.com/rouse-scaler/rouse/internal/model"
)

// A Spec is one entry of the remotes file.
type Spec struct {
	Name string
	// Model is what a request is renamed to.
	Model string

	url            string // It takes the place of /v1, and has no slash at its end.
	apiKey         string
	namespaces     []string // Nil for all.
	maxConcurrency int
}

// Parse reads a remotes file. Its errors quote no value and no unknown key, since any of them may be a secret.
func Parse(data []byte) ([]Spec, error) {
	list, err := entriesOf(data)
	if err != nil {
		return nil, err
	}
	var specs []Spec
	var errs []error
	for _, entry := range list {
		spec, err := parseEntry(entry)
		taken := slices.ContainsFunc(specs, func(s Spec) bool { return s.Name == spec.Name })
		if err == nil && taken {
			err = yamlnode.Errorf(entry.Line, "an earlier remote has the same name")
		}
		specs = append(specs, spec)
		errs = append(errs, err)
	}
	return specs, errors.Join(errs...)
}

func entriesOf(data []byte) ([]*yaml.Node, error) {
	roots, err := yamlnode.Documents(data)
	if err != nil {
		return nil, err
	}
	if len(roots) != 1 {
		return nil, errors.New(`want one document; for no remotes, write "remotes: []"`)
	}
	fields, err := yamlnode.Fields(roots[0])
	if err != nil {
		return nil, err
	}
	if len(fields) != 1 || fields[0].Key != "remotes" || fields[0].Value.Kind != yaml.SequenceNode {
		return nil, yamlnode.Errorf(roots[0].Line, `want only the key "remotes", with a list`)
	}
	return fields[0].Value.Content, nil
}

func parseEntry(entry *yaml.Node) (s Spec, _ error) {
	fields, err := yamlnode.Fields(entry)
	if err != nil {
		return s, err
	}
	for _, f := range fields {
		if err := s.set(f); err != nil {
			return s, err
		}
	}
	if s.Name == "" || s.url == "" || s.Model == "" {
		return s, yamlnode.Errorf(entry.Line, "a remote needs a name, a url and a model")
	}
	return s, nil
}

func (s *Spec) set(f yamlnode.Field) (err error) {
	text := strings.TrimSpace(yamlnode.Text(f.Value))
	switch f.Key {
	case "name":
		s.Name, err = model.ParseLabel(text)
	case "url":
		s.url, err = parseURL(text)
	case "model":
		s.Model, err = model.ParseName(text)
	case "apiKey":
		s.apiKey, err = parseKey(text)
	case "namespaces":
		s.namespaces, err = parseNamespaces(f.Value)
	case "maxConcurrency":
		s.maxConcurrency, err = model.ParseCount(text)
	default:
		return f.Errorf("unknown key; want name, url, model, apiKey, namespaces or maxConcurrency")
	}
	if err != nil {
		return f.Errorf("%s: %w", f.Key, err)
	}
	return nil
}

func parseURL(text string) (string, error) {
	u, err := url.Parse(text)
	switch {
	case err != nil, u.Scheme != "https" && u.Scheme != "http", u.Host == "":
		return "", errors.New("want one such as https://api.example.com/v1")
	case u.User != nil, strings.ContainsAny(text, "?#"):
		return "", errors.New("may have no user, query or fragment; give a key as apiKey")
	}
	return strings.TrimRight(text, "/"), nil
}

func parseKey(text string) (string, error) {
	if text == "" || strings.Contains(text, " ") || !httpguts.ValidHeaderFieldValue(text) {
		return "", errors.New("want the key alone, on one line")
	}
	return text, nil
}

// parseNamespaces refuses an empty list, which could be meant as all or as none.
func parseNamespaces(list *yaml.Node) (namespaces []string, _ error) {
	if list.Kind != yaml.SequenceNode || len(list.Content) == 0 {
		return nil, errors.New("want a list such as [lab]; for all, leave it out")
	}
	for _, item := range list.Content {
		namespace, err := model.ParseLabel(yamlnode.Text(yamlnode.Resolve(item)))
		if err != nil {
			return nil, err
		}
		namespaces = append(namespaces, namespace)
	}
	return namespaces, nil
}
