// Package engine reads what a model server will do from how it is started. It
// knows the engines of table.go, and does no I/O.
package engine

import (
	"fmt"
	"math"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rouse-scaler/rouse/internal/cli/container"
	"github.com/rouse-scaler/rouse/internal/model"
)

// A Server describes a model server. A field is zero if the arguments do not give it.
type Server struct {
	Engine string
	// Names are those that it serves its model under, and Adapters its LoRAs'.
	Names, Adapters []string
	// Strict is set if it refuses a request for any other name.
	Strict bool
	// MostRequests is set for a server that refuses any beyond so many, where others queue them.
	MostRequests int
	// ContextLength is that of one request, in tokens.
	ContextLength int
	// PrefixCache is set if it reuses the work on a prompt's start.
	PrefixCache bool
	// CanSleep is set for a vLLM that is seen to have all that its sleep mode needs.
	// SleepLacks is what it is seen to lack. If that cannot be seen, both are zero.
	CanSleep   bool
	SleepLacks []string
	// Port is from the arguments. Without one it is DefaultPort, if all its releases have the same.
	Port, DefaultPort int
	// Warnings name what could not be read, or is only a guess.
	Warnings []string

	// client is set for a container that only tells another's Ollama what to pull.
	client bool
}

// A launch is how a container starts its server.
type launch struct {
	command
	image string
	// all has every command of the container, and of its postStart hook.
	all []command
	// unreadEnv is set if it may have variables that could not be read.
	unreadEnv bool
}

// Detect returns nil for a container that runs none of the engines.
func Detect(image string, invocation container.Invocation) *Server {
	commands := command{words: slices.Concat(invocation.Command, invocation.Args), env: invocation.Env, argsOnly: len(invocation.Command) == 0}.commands()
	e, c := identify(image, commands)
	if e == nil {
		return nil
	}
	c.words, c.abbreviated = slices.Concat(strings.Fields(c.env[e.moreArgs]), c.words), e.abbreviates
	all := slices.Concat(commands, command{words: invocation.PostStart, env: invocation.Env}.commands())
	return e.read(launch{c, image, all, invocation.UnreadSources != nil})
}

// identify returns the engine and the command that starts it. It goes by the program. If
// the image's own command or a wrapper starts that, it goes by the image, and then by the flags.
func identify(image string, commands []command) (*engine, command) {
	if len(commands) == 0 {
		return nil, command{}
	}
	// A script's last command is the likeliest to be the server.
	find := func(among []engine, matches func(*engine, command) bool) (*engine, command) {
		for _, c := range slices.Backward(commands) {
			for i := range among {
				if matches(&among[i], c) {
					return &among[i], c
				}
			}
		}
		return nil, command{}
	}
	told := func(e *engine, c command) bool {
		return c.value(e.telltale) != "" || e.name == "llama.cpp" && c.mentions(".gguf")
	}
	if e, c := find(engines, func(e *engine, c command) bool { return e.starts(c) }); e != nil {
		return e, c
	}
	i := slices.IndexFunc(engines, func(e engine) bool {
		return slices.ContainsFunc(e.images, func(part string) bool { return strings.Contains("/"+repository(image)+":", part) })
	})
	if i < 0 {
		return find(engines, told)
	}
	if e, c := find(engines[i:i+1], told); e != nil {
		return e, c
	}
	return &engines[i], commands[len(commands)-1]
}

// repository returns an image's name without its tag and its digest.
func repository(image string) string {
	image, _, _ = strings.Cut(image, "@")
	dir, name := path.Split(image)
	name, _, _ = strings.Cut(name, ":")
	return dir + name
}

func (e *engine) read(l launch) *Server {
	s := &Server{Engine: e.name, Strict: e.strict, DefaultPort: e.defaultPort}
	if names := l.values(e.names); len(names) > 0 {
		s.Names = s.names(e.names.String(), names)
	} else if name := l.model(e.model); name != "" {
		s.Names = s.names("the model", []string{name})
	}
	s.Port = s.number(l, e.port)
	s.ContextLength = s.number(l, e.context)
	cache, err := model.ParseBool(l.value(e.noCache))
	s.PrefixCache = !l.has(e.noCache) && (cache || err != nil)
	e.finish(s, l)
	return s
}

func (s *Server) names(what string, texts []string) []string {
	var names []string
	for _, text := range texts {
		if _, err := model.ParseName(text); err != nil || container.Unresolved(text) || strings.Contains(text, ",") {
			s.warnUnusable(what, text)
		} else if !slices.Contains(names, text) {
			names = append(names, text)
		}
	}
	return names
}

var (
	// vLLM and SGLang take 32k for 32,000, and 32K for 32,768.
	count       = regexp.MustCompile(`^(\d+(?:\.\d+)?)([kKmM]?)$`)
	multipliers = map[string]float64{"": 1, "k": 1e3, "K": 1 << 10, "m": 1e6, "M": 1 << 20}
)

// number returns 0 for an option that is not given, or that lets the server choose.
func (s *Server) number(l launch, o option) int {
	text := strings.TrimSpace(l.value(o))
	if text == "" || text == "-1" || strings.EqualFold(text, "auto") {
		return 0
	}
	if m := count.FindStringSubmatch(text); m != nil {
		if n, _ := strconv.ParseFloat(m[1], 64); n*multipliers[m[2]] <= math.MaxInt32 {
			return int(n * multipliers[m[2]])
		}
	}
	s.warnUnusable(o.String(), text)
	return 0
}

func (s *Server) warnUnusable(what, text string) { s.warnf("cannot use %q as %s", text, what) }

func (s *Server) warnf(format string, args ...any) {
	s.Warnings = append(s.Warnings, fmt.Sprintf(format, args...))
}
