// Package yamlnode reads YAML as nodes, so that each error can name its line.
package yamlnode

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/rouse-scaler/rouse/internal/model"
)

// An Error is a mistake on one line.
type Error struct {
	Line int
	Err  error
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }

func (e *Error) Unwrap() error { return e.Err }

// Errorf returns an *Error.
func Errorf(line int, format string, args ...any) error {
	return &Error{line, fmt.Errorf(format, args...)}
}

// Split undoes errors.Join. An error that has no line gets line 0.
func Split(err error) []*Error {
	switch err := err.(type) { //nolint:errorlint // This is the walk that errors.As would do.
	case nil:
		return nil
	case *Error:
		return []*Error{err}
	case interface{ Unwrap() []error }:
		var all []*Error
		for _, part := range err.Unwrap() {
			all = append(all, Split(part)...)
		}
		return all
	}
	return []*Error{{Err: err}}
}

// Documents returns the root of each document that is not empty, up to the
// first error.
func Documents(data []byte) ([]*yaml.Node, error) {
	var roots []*yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var doc yaml.Node
		switch err := decoder.Decode(&doc); {
		case errors.Is(err, io.EOF):
			return roots, nil
		case err != nil:
			return roots, syntaxError(err, data)
		case doc.Content[0].Tag != "!!null":
			roots = append(roots, doc.Content[0])
		}
	}
}

// syntaxError finds the line of an error that the parser gives only as text.
func syntaxError(err error, data []byte) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	switch nbsp := bytes.Index(data, []byte(":\u00a0")); {
	case nbsp >= 0:
		return Errorf(1+bytes.Count(data[:nbsp], []byte("\n")), "a colon is followed by a no-break space; use an ordinary one")
	case bytes.HasPrefix(data, []byte("```")):
		return Errorf(1, "this is Markdown's fence; remove the lines that start with ```")
	case strings.HasSuffix(message, "cannot start any token"):
		message += "; indent with spaces, not tabs, and quote a value that starts with @ or `"
	case strings.Contains(message, "expected ','") && bytes.Contains(data, []byte(model.PortVariable)):
		message += "; inside [ ] or { }, a value with " + model.PortVariable + " needs quotes"
	}
	var line int
	if _, err := fmt.Sscanf(message, "line %d:", &line); err == nil {
		_, message, _ = strings.Cut(message, ": ")
		return Errorf(line, "%s", message)
	}
	for i, line := range bytes.Split(data, []byte("\n")) {
		if !utf8.Valid(line) {
			return Errorf(i+1, "%s; save the file as UTF-8", message)
		}
	}
	return Errorf(1, "%s", message)
}

// Resolve returns the node that an alias stands for, or n.
func Resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// A Field is one key of a mapping.
type Field struct {
	Key   string
	Line  int
	Value *yaml.Node
}

// Errorf returns an *Error on the key's line.
func (f Field) Errorf(format string, args ...any) error { return Errorf(f.Line, format, args...) }

// Fields returns the fields of a mapping, including those that "<<" merges in.
func Fields(n *yaml.Node) ([]Field, error) { return mergedFields(n, nil) }

func mergedFields(n *yaml.Node, merging []*yaml.Node) ([]Field, error) {
	line := n.Line
	if n = Resolve(n); n.Kind != yaml.MappingNode {
		return nil, Errorf(line, `want "key: value" pairs here, with an ordinary space after the colon`)
	}
	if slices.Contains(merging, n) {
		return nil, Errorf(line, "an anchor is merged into itself")
	}
	var fields []Field
	var bases []*yaml.Node
	for pair := range slices.Chunk(n.Content, 2) {
		f := Field{pair[0].Value, pair[0].Line, Resolve(pair[1])}
		switch i := index(fields, f.Key); {
		case pair[0].Tag == "!!merge" && f.Value.Kind == yaml.SequenceNode:
			bases = append(bases, f.Value.Content...)
		case pair[0].Tag == "!!merge":
			bases = append(bases, pair[1])
		case i >= 0:
			return nil, f.Errorf("%s: is already set on line %d", f.Key, fields[i].Line)
		default:
			fields = append(fields, f)
		}
	}
	for _, base := range bases {
		inherited, err := mergedFields(base, append(merging, n))
		if err != nil {
			return nil, err
		}
		for _, f := range inherited {
			if index(fields, f.Key) < 0 {
				fields = append(fields, f)
			}
		}
	}
	return fields, nil
}

func index(fields []Field, key string) int {
	return slices.IndexFunc(fields, func(f Field) bool { return f.Key == key })
}

// Find follows a path of keys and list indexes. If a step is missing, it returns nil
// and the line of the last node that it found.
func Find(n *yaml.Node, path ...string) (found *yaml.Node, line int) {
	line = n.Line
	for _, step := range path {
		if i, err := strconv.Atoi(step); err == nil && n.Kind == yaml.SequenceNode && i >= 0 && i < len(n.Content) {
			n, line = Resolve(n.Content[i]), n.Content[i].Line
			continue
		}
		fields, _ := Fields(n) // A node that is not a mapping has no keys.
		i := index(fields, step)
		if i < 0 {
			return nil, line
		}
		n, line = fields[i].Value, fields[i].Line
	}
	return n, line
}

// Text returns the scalar at a path, or "".
func Text(n *yaml.Node, path ...string) string {
	if n, _ = Find(n, path...); n == nil || n.Tag == "!!null" {
		return ""
	}
	return n.Value
}
