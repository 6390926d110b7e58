package engine

import (
	"path"
	"slices"
	"strings"

	"github.com/rouse-scaler/rouse/internal/cli/container"
)

// An option is one value of a server. A flag overrules the variables, of which the
// first that is set counts.
type option struct{ flags, variables []string }

func flags(spellings ...string) option { return option{flags: spellings} }

func variables(names ...string) option { return option{variables: names} }

func (o option) or(variables ...string) option { return option{o.flags, variables} }

func (o option) String() string { return strings.Join(slices.Concat(o.flags, o.variables), " or ") }

func (c command) runs(program string) bool {
	return slices.ContainsFunc(c.words, func(word string) bool { return path.Base(word) == program })
}

func (c command) serves(program string) bool {
	return c.runs(program) && slices.Contains(c.words, "serve")
}

func (c command) mentions(text string) bool {
	return slices.ContainsFunc(c.words, func(word string) bool { return strings.Contains(word, text) })
}

// spells reports whether a word is one of an option's flags. An abbreviation needs no
// check against the server's other flags, since it does not start with an ambiguous one.
func (c command) spells(word string, o option) bool {
	word, _, _ = strings.Cut(strings.ReplaceAll(word, "_", "-"), "=")
	return slices.ContainsFunc(o.flags, func(flag string) bool {
		return word == flag || c.abbreviated && len(word) > 2 && strings.HasPrefix(word, "--") && strings.HasPrefix(flag, word)
	})
}

func (c command) has(o option) bool {
	return slices.ContainsFunc(c.words, func(word string) bool { return c.spells(word, o) })
}

// values returns what follows the last use of an option's flag, or else its variable.
func (c command) values(o option) []string {
	for i, word := range slices.Backward(c.words) {
		if !c.spells(word, o) {
			continue
		}
		if _, value, joined := strings.Cut(word, "="); joined {
			return []string{value}
		}
		values := c.words[i+1:]
		if end := slices.IndexFunc(values, isFlag); end >= 0 {
			values = values[:end]
		}
		// A variable after the first value more likely holds further flags.
		for len(values) > 1 && container.Unresolved(values[len(values)-1]) {
			values = values[:len(values)-1]
		}
		return values
	}
	for _, name := range o.variables {
		if c.env[name] != "" {
			return []string{c.env[name]}
		}
	}
	return nil
}

func (c command) value(o option) string {
	if values := c.values(o); len(values) > 0 {
		return values[0]
	}
	return ""
}

// model also reads "serve MODEL", for an engine that has a flag for its model. The word
// "serve" may be in the image's entrypoint.
func (c command) model(o option) string {
	if name := c.value(o); name != "" || o.flags == nil {
		return name
	}
	at := slices.Index(c.words, "serve") + 1
	if at < len(c.words) && !isFlag(c.words[at]) && (at > 0 || c.argsOnly) && !strings.HasPrefix(path.Base(c.words[at]), "python") {
		return c.words[at]
	}
	return ""
}

func isFlag(word string) bool { return strings.HasPrefix(word, "-") }
