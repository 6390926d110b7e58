package engine

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// A command is one program's words and environment.
type command struct {
	words []string
	env   map[string]string
	// argsOnly is set if the image names the program, and words are its arguments.
	argsOnly bool
	// abbreviated is set if the program takes the start of a flag for the whole.
	abbreviated bool
}

var (
	shells     = []string{"sh", "bash", "ash", "dash", "zsh"}
	scriptFlag = regexp.MustCompile(`^-[a-z]*c[a-z]*$`)
)

// commands returns c, or if it runs a script, the commands in that.
func (c command) commands() []command {
	shell := slices.IndexFunc(c.words, func(word string) bool { return slices.Contains(shells, path.Base(word)) })
	if shell < 0 {
		return []command{c}
	}
	rest := c.words[shell+1:]
	flag := slices.IndexFunc(rest, scriptFlag.MatchString)
	if flag < 0 {
		return []command{c}
	}
	for rest = rest[flag+1:]; len(rest) > 1 && strings.HasPrefix(rest[0], "-"); {
		rest = rest[1:]
	}
	if len(rest) == 0 {
		return []command{c}
	}
	found, err := readScript(rest[0], rest[1:], c.env)
	if err != nil {
		return []command{c}
	}
	return found
}
