package scaledobject

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rouse-scaler/rouse/internal/config/yamlnode"
)

// A cursor is a field of a manifest, which may be absent. Its checks pass over a field
// that is absent or of the wrong type, so that a mistake is reported once.
type cursor struct {
	root *yaml.Node
	path []string
	errs *[]error
}

func (c cursor) at(path ...string) cursor {
	c.path = slices.Concat(c.path, path)
	return c
}

// node returns nil for a null too, since the API server drops those.
func (c cursor) node() *yaml.Node {
	if n, _ := yamlnode.Find(c.root, c.path...); n != nil && n.Tag != "!!null" {
		return n
	}
	return nil
}

func (c cursor) text() string { return yamlnode.Text(c.root, c.path...) }

func (c cursor) items() (items []cursor) {
	if n := c.node(); n != nil && n.Kind == yaml.SequenceNode {
		for i := range n.Content {
			items = append(items, c.at(strconv.Itoa(i)))
		}
	}
	return items
}

// field names an item of a list by the list's key.
func (c cursor) field() yamlnode.Field {
	key := c.path[len(c.path)-1]
	if _, err := strconv.Atoi(key); err == nil {
		key = c.path[len(c.path)-2]
	}
	n, line := yamlnode.Find(c.root, c.path...)
	return yamlnode.Field{Key: key, Line: line, Value: n}
}

func (c cursor) reject(format string, args ...any) {
	f := c.field()
	*c.errs = append(*c.errs, f.Errorf("%s: %s", f.Key, fmt.Sprintf(format, args...)))
}

// decode reads a field that Spec leaves unread, and reports whether its type is right.
func (c cursor) decode(v any) bool {
	if c.node() == nil {
		return true
	}
	err := yamlnode.Decode(c.field(), v)
	*c.errs = append(*c.errs, err)
	return err == nil
}

func (c cursor) integer() (n int, ok bool) {
	if c.node() == nil {
		return 0, false
	}
	err := yamlnode.Decode(c.field(), &n)
	return n, err == nil
}

func (c cursor) atLeast(least int) { c.between(least, math.MaxInt32) }

func (c cursor) between(least, most int) {
	switch n, ok := c.integer(); {
	case !ok:
	case n < least:
		c.reject("%d: want %d or more", n, least)
	case n > most:
		c.reject("%d: want %d or less", n, most)
	}
}

func (c cursor) oneOf(values ...string) {
	if c.node() != nil && !slices.Contains(values, c.text()) {
		c.reject("%q: want %s", c.text(), strings.Join(values, " or "))
	}
}

func (c cursor) require(keys ...string) {
	for _, key := range keys {
		if c.at(key).node() == nil {
			c.reject("needs the key %s", key)
		}
	}
}

// conform applies one of apimachinery's checks to text that is not empty.
func (c cursor) conform(check func(string) []string) {
	if problems := check(c.text()); c.text() != "" && len(problems) > 0 {
		problem, _, _ := strings.Cut(problems[0], " (e.g. ") // The rest is a regular expression.
		c.reject("%q: %s", c.text(), problem)
	}
}
