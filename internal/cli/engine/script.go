package engine

import (
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

const (
	// unknown stands for text that only running the script would give.
	unknown = "$(...)"
	// maxWords bounds what one command may expand to.
	maxWords = 4096
)

var assignment = regexp.MustCompile(`^[A-Za-z_]\w*=`)

// A script is a start-up script that is being read. Nothing is run, and every branch
// counts as taken.
type script struct {
	env   map[string]string
	args  []string // From $0.
	found []command
}

// readScript returns the commands in a script, in order.
func readScript(text string, args []string, env map[string]string) ([]command, error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return nil, err
	}
	s := &script{env: maps.Collect(maps.All(env)), args: args}
	syntax.Walk(file, keepUnsetNames)
	syntax.Walk(file, s.visit)
	return s.found, nil
}

// keepUnsetNames has a variable that is not known expand to its own name, unless it has a default.
func keepUnsetNames(node syntax.Node) bool {
	p, ok := node.(*syntax.ParamExp)
	if !ok || p.Param == nil || p.Param.Value == "@" || p.Param.Value == "*" {
		return true
	}
	if p.Exp == nil || p.Exp.Op == syntax.ErrorUnset || p.Exp.Op == syntax.ErrorUnsetOrNull {
		name := &syntax.Word{Parts: []syntax.WordPart{&syntax.SglQuoted{Value: "$" + p.Param.Value}}}
		p.Exp = &syntax.Expansion{Op: syntax.DefaultUnset, Word: name}
	}
	return true
}

func (s *script) visit(node syntax.Node) (deeper bool) {
	switch node := node.(type) {
	case *syntax.DeclClause:
		s.assign(node.Args)
		return false
	case *syntax.CallExpr:
		s.assign(node.Assigns)
		s.call(s.fields(node.Args))
		return false
	}
	return true
}

func (s *script) assign(assigns []*syntax.Assign) {
	for _, a := range assigns {
		if a.Name == nil || a.Naked {
			continue
		}
		value, err := expand.Literal(s.config(), a.Value)
		if err != nil || a.Array != nil {
			value = unknown
		}
		if a.Append {
			value = s.env[a.Name.Value] + value
		}
		s.env[a.Name.Value] = value
	}
}

// call notes a command, less the words that only lead up to its program.
func (s *script) call(words []string) {
	for len(words) > 0 && (words[0] == "exec" || words[0] == "env" || assignment.MatchString(words[0])) {
		if name, value, assigns := strings.Cut(words[0], "="); assigns {
			s.env[name] = value
		}
		words = words[1:]
	}
	if len(words) > 0 {
		s.found = append(s.found, command{words: words, env: maps.Clone(s.env)})
	}
}

func (s *script) fields(words []*syntax.Word) (fields []string) {
	for field, err := range expand.FieldsSeq(s.config(), words...) {
		if err != nil || len(fields) == maxWords {
			return append(fields, unknown)
		}
		fields = append(fields, field)
	}
	return fields
}

func (s *script) config() *expand.Config {
	return &expand.Config{
		Env: s,
		CmdSubst: func(w io.Writer, _ *syntax.CmdSubst) error {
			_, err := io.WriteString(w, unknown)
			return err
		},
		ProcSubst: func(*syntax.ProcSubst) (string, error) { return unknown, nil },
	}
}

// Get implements expand.Environ.
func (s *script) Get(name string) expand.Variable {
	if name == "@" || name == "*" {
		return expand.Variable{Set: true, Kind: expand.Indexed, List: slices.Clone(s.args[min(1, len(s.args)):])}
	}
	value, set := s.env[name]
	if n, err := strconv.Atoi(name); err == nil && n >= 0 && n < len(s.args) {
		value, set = s.args[n], true
	}
	if !set {
		return expand.Variable{}
	}
	return expand.Variable{Set: true, Kind: expand.String, Str: value}
}

// Each implements expand.Environ. No start-up script needs to list its variables.
func (*script) Each(func(string, expand.Variable) bool) {}

// Set implements expand.WriteEnviron, for ${NAME:=value}.
func (s *script) Set(name string, v expand.Variable) error {
	s.env[name] = v.String()
	return nil
}
