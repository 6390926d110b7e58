package engine

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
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
	assignment = regexp.MustCompile(`^[A-Za-z_]\w*=`)
	parameter  = regexp.MustCompile(`^\$(?:([A-Za-z_]\w*|[\d@*])|\{(\w+|[@*])(?:(:?[-=?])([^{}]*))?\})`)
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
	s := script{env: maps.Collect(maps.All(c.env)), args: rest[1:]}
	s.scan(rest[0])
	return s.found
}

// A script splits shell text into commands, as far as start-up scripts need:
// quotes, comments, assignments and variables. It runs nothing, and leaves as
// written what it cannot know.
type script struct {
	env  map[string]string
	args []string // From $0.

	found  []command
	words  []string
	word   []byte
	inWord bool
}

func (s *script) scan(text string) {
	var quote byte
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == quote:
			quote = 0
		case quote == '\'':
			s.add(text[i : i+1])
		case c == '\\' && i+1 < len(text):
			if i++; text[i] != '\n' {
				s.add(text[i : i+1])
			}
		case c == '$':
			i += s.expand(text[i:], quote != 0) - 1
		case quote != 0:
			s.add(text[i : i+1])
		case c == '"' || c == '\'':
			quote, s.inWord = c, true
		case c == '#' && !s.inWord:
			comment, _, _ := strings.Cut(text[i:], "\n")
			i += len(comment) - 1
		case strings.IndexByte("\n;&|<>()", c) >= 0:
			if c == '>' && string(s.word) == "2" {
				s.word, s.inWord = nil, false
			}
			s.endCommand()
		case c == ' ' || c == '\t' || c == '\r':
			s.endWord()
		default:
			s.add(text[i : i+1])
		}
	}
	s.endCommand()
}

// expand adds the value of what text starts with, and returns how long that is.
func (s *script) expand(text string, quoted bool) int {
	m := parameter.FindStringSubmatch(text)
	if m == nil {
		n := 1
		if strings.HasPrefix(text, "$(") {
			n = max(strings.IndexByte(text, ')')+1, 2)
		}
		s.add(text[:n])
		return n
	}
	name, operator := m[1]+m[2], m[3]
	value, set := s.env[name]
	if n, err := strconv.Atoi(name); err == nil && n < len(s.args) {
		value, set = s.args[n], true
	}
	values := []string{value}
	switch {
	case name == "@" || name == "*":
		values = s.args[min(1, len(s.args)):]
	case strings.ContainsAny(operator, "-=") && (!set || value == "" && operator[0] == ':'):
		values[0] = strings.Trim(m[4], `"'`)
	case !set:
		values[0] = "$" + name
	case !quoted && !assignment.Match(s.word):
		values = strings.Fields(value)
	}
	for i, value := range values {
		if i > 0 {
			s.endWord()
		}
		s.add(value)
	}
	return len(m[0])
}

func (s *script) add(text string) { s.word, s.inWord = append(s.word, text...), true }

func (s *script) endWord() {
	word := string(s.word)
	switch {
	case !s.inWord:
	case len(s.words) == 0 && (word == "export" || word == "exec" || word == "env"):
	case len(s.words) == 0 && assignment.MatchString(word):
		name, value, _ := strings.Cut(word, "=")
		s.env[name] = value
	default:
		s.words = append(s.words, word)
	}
	s.word, s.inWord = nil, false
}

func (s *script) endCommand() {
	if s.endWord(); len(s.words) > 0 {
		s.found = append(s.found, command{words: s.words, env: maps.Clone(s.env)})
	}
	s.words = nil
}
