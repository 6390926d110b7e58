package file

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// A field is one key of a YAML mapping.
type field struct {
	key   string
	line  int
	value *yaml.Node
}

func errorAt(line int, format string, args ...any) error {
	return fmt.Errorf("line %d: %w", line, fmt.Errorf(format, args...))
}

func (f field) errorf(format string, args ...any) error { return errorAt(f.line, format, args...) }

// syntaxError adds the line to those of the parser's errors that lack one.
func syntaxError(err error, data []byte) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	if strings.HasSuffix(message, "cannot start any token") {
		message += "; indent with spaces, not tabs, and quote a value that starts with @ or `"
	}
	if strings.HasPrefix(message, "line ") {
		return errors.New(message)
	}
	for i, line := range bytes.Split(data, []byte("\n")) {
		if !utf8.Valid(line) {
			return errorAt(i+1, "%s; save the file as UTF-8", message)
		}
	}
	return errorAt(1, "%s", message)
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// mapping returns a node's fields, with those that "<<" merges in.
func mapping(n *yaml.Node) ([]field, error) { return mergedMapping(n, nil) }

func mergedMapping(n *yaml.Node, merging []*yaml.Node) ([]field, error) {
	line := n.Line
	if n = resolve(n); n.Kind != yaml.MappingNode {
		return nil, errorAt(line, `want "key: value" pairs here, with an ordinary space after the colon`)
	}
	if slices.Contains(merging, n) {
		return nil, errorAt(line, "an anchor is merged into itself")
	}
	var fields []field
	var bases []*yaml.Node
	index := func(key string) int { return slices.IndexFunc(fields, func(f field) bool { return f.key == key }) }
	for pair := range slices.Chunk(n.Content, 2) {
		f := field{pair[0].Value, pair[0].Line, resolve(pair[1])}
		switch i := index(f.key); {
		case pair[0].Tag == "!!merge" && f.value.Kind == yaml.SequenceNode:
			bases = append(bases, f.value.Content...)
		case pair[0].Tag == "!!merge":
			bases = append(bases, pair[1])
		case i >= 0:
			return nil, f.errorf("%s: is already set on line %d", f.key, fields[i].line)
		default:
			fields = append(fields, f)
		}
	}
	for _, base := range bases {
		inherited, err := mergedMapping(base, append(merging, n))
		if err != nil {
			return nil, err
		}
		for _, f := range inherited {
			if index(f.key) < 0 {
				fields = append(fields, f)
			}
		}
	}
	return fields, nil
}

// text returns the value as a trigger's metadata would spell it.
func (f field) text(list bool) (string, error) {
	switch {
	case f.value.Tag == "!!null":
		return "", nil
	case f.value.Kind == yaml.ScalarNode:
		return strings.TrimSpace(f.value.Value), nil
	case f.value.Kind != yaml.SequenceNode || !list:
		return "", errors.New("want a single value")
	}
	items := make([]string, len(f.value.Content))
	for i, item := range f.value.Content {
		if item = resolve(item); item.Kind != yaml.ScalarNode || strings.Contains(item.Value, ",") {
			return "", fmt.Errorf("item %d is not a plain value without commas", i+1)
		}
		items[i] = item.Value
	}
	return strings.Join(items, ","), nil
}
