// Package engine reads what a model server will do from how it is started. It
// knows vLLM, llama.cpp and Ollama, and does no I/O.
package engine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"path"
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
	Strict      bool
	Concurrency int
	// Port is from the arguments. Without one it is UsualPort.
	Port, DefaultPort int
	// Warnings name the arguments that could not be read.
	Warnings []string
}

// Detect returns nil for a container that runs none of the engines.
func Detect(image string, invocation container.Invocation) *Server {
	commands := command{slices.Concat(invocation.Command, invocation.Args), invocation.Env, len(invocation.Command) == 0}.commands()
	// A script's last command is the likeliest to be the server.
	for _, c := range slices.Backward(commands) {
		switch {
		case c.startsVLLM():
			return readVLLM(c)
		case c.runs("llama-server"):
			return readLlama(c)
		case c.runs("ollama") || imageName(image) == "ollama":
			return readOllama(c, slices.Concat(commands, command{words: invocation.PostStart, env: invocation.Env}.commands()))
		}
	}
	// The image's own command or a wrapper starts it, so go by the flags, and then by the image.
	for _, c := range slices.Backward(commands) {
		switch {
		case c.values("--served-model-name", "--max-num-seqs") != nil:
			return readVLLM(c)
		case c.values("--n-gpu-layers", "-ngl", "-hf", "--ctx-size") != nil || c.mentions(".gguf") && !strings.Contains(image, "vllm"):
			return readLlama(c)
		}
	}
	if len(commands) == 0 {
		return nil
	}
	switch c := commands[len(commands)-1]; {
	case strings.Contains(image, "vllm"):
		return readVLLM(c)
	case strings.Contains(image, "llama.cpp") || strings.Contains(image, "llama-cpp") || c.env["LLAMA_ARG_MODEL"]+c.env["LLAMA_ARG_ALIAS"] != "":
		return readLlama(c)
	}
	return nil
}

func (c command) startsVLLM() bool {
	return c.runs("vllm") && slices.Contains(c.words, "serve") || c.mentions("vllm.entrypoints.")
}

func (c command) runs(program string) bool {
	return slices.ContainsFunc(c.words, func(word string) bool { return path.Base(word) == program })
}

func (c command) mentions(text string) bool {
	return slices.ContainsFunc(c.words, func(word string) bool { return strings.Contains(word, text) })
}

// values returns what follows the last use of a flag, in any of its spellings.
func (c command) values(spellings ...string) []string {
	var values []string
	for i, word := range c.words {
		flag, value, joined := strings.Cut(word, "=")
		switch {
		case !slices.Contains(spellings, strings.ReplaceAll(flag, "_", "-")):
		case joined:
			values = []string{value}
		default:
			values = c.words[i+1:]
			if end := slices.IndexFunc(values, isFlag); end >= 0 {
				values = values[:end]
			}
			// A variable after the first value more likely holds further flags.
			for len(values) > 1 && container.Unresolved(values[len(values)-1]) {
				values = values[:len(values)-1]
			}
		}
	}
	return values
}

// value returns a flag's one value, or else a variable's.
func (c command) value(variable string, spellings ...string) string {
	if values := c.values(spellings...); len(values) > 0 {
		return values[0]
	}
	return c.env[variable]
}

func isFlag(word string) bool { return strings.HasPrefix(word, "-") }

func readVLLM(c command) *Server {
	s := &Server{Engine: "vLLM", Strict: true, DefaultPort: 8000}
	if names := c.values("--served-model-name"); len(names) > 0 {
		s.Names = s.names("--served-model-name", names)
	} else if name := cmp.Or(c.value("", "--model"), c.positionalModel()); name != "" {
		s.Names = s.names("the model", []string{name})
	}
	var adapters []string
	for _, module := range c.values("--lora-modules") {
		var described struct{ Name string }
		if json.Unmarshal([]byte(module), &described) != nil {
			described.Name, _, _ = strings.Cut(module, "=")
		}
		adapters = append(adapters, described.Name)
	}
	s.Adapters = s.names("--lora-modules", adapters)
	// The limit is for each data-parallel rank, and one port serves them all.
	ranks := s.number("--data-parallel-size", c.value("", "--data-parallel-size", "-dp"))
	s.Concurrency = s.number("--max-num-seqs", c.value("", "--max-num-seqs")) * max(ranks, 1)
	s.Port = s.number("--port", c.value("", "--port"))
	if file := c.value("", "--config"); file != "" {
		s.Warnings = append(s.Warnings, fmt.Sprintf("%s may hold more of vLLM's arguments", file))
	}
	return s
}

// positionalModel reads "vllm serve MODEL". The words "vllm serve" may be in the
// image's entrypoint.
func (c command) positionalModel() string {
	at := slices.Index(c.words, "serve") + 1
	if at < len(c.words) && !isFlag(c.words[at]) && (at > 0 || c.argsOnly) {
		return c.words[at]
	}
	return ""
}

func readLlama(c command) *Server {
	s := &Server{Engine: "llama.cpp", DefaultPort: 8080}
	s.Names = s.names("--alias", model.ParseList(c.value("LLAMA_ARG_ALIAS", "--alias", "-a")))
	s.Concurrency = s.number("--parallel", c.value("LLAMA_ARG_N_PARALLEL", "--parallel", "-np"))
	s.Port = s.number("--port", c.value("LLAMA_ARG_PORT", "--port"))
	return s
}

// readOllama takes the models from the commands that pull or create them, since
// "ollama serve" names none.
func readOllama(server command, all []command) *Server {
	s := &Server{Engine: "Ollama", Strict: true, DefaultPort: 11434}
	var names []string
	for _, c := range all {
		at := slices.IndexFunc(c.words, func(word string) bool { return path.Base(word) == "ollama" })
		if rest := c.words[at+1:]; at >= 0 && len(rest) > 1 && slices.Contains([]string{"pull", "run", "create"}, rest[0]) && !isFlag(rest[1]) {
			names = append(names, rest[1])
		}
	}
	s.Names = s.names("the model", names)
	s.Concurrency = s.number("OLLAMA_NUM_PARALLEL", server.env["OLLAMA_NUM_PARALLEL"])
	host := server.env["OLLAMA_HOST"]
	if _, port, err := net.SplitHostPort(strings.TrimPrefix(host, "http://")); err == nil {
		s.Port = s.number("the port of OLLAMA_HOST", port)
	}
	return s
}

// imageName returns the last part of an image's path, without its tag and its digest.
func imageName(image string) string {
	image, _, _ = strings.Cut(image, "@")
	name, _, _ := strings.Cut(path.Base(image), ":")
	return name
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

func (s *Server) number(what, text string) int {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil && text != "" {
		s.warnUnusable(what, text)
		return 0
	}
	return max(int(n), 0) // A negative value lets the server choose.
}

func (s *Server) warnUnusable(what, text string) {
	s.Warnings = append(s.Warnings, fmt.Sprintf("cannot use %q as %s", text, what))
}
