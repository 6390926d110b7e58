package engine

import (
	"cmp"
	"encoding/json"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/rouse-scaler/rouse/internal/model"
)

func finishVLLM(s *Server, l launch) {
	s.Adapters = s.adapters(l, flags("--lora-modules"))
	s.warnOfConfig(l)
	s.readSleepMode(l)
}

func finishSGLang(s *Server, l launch) {
	// Clients ask for an adapter as MODEL:ADAPTER.
	for _, name := range s.adapters(l, flags("--lora-paths")) {
		if len(s.Names) > 0 {
			s.Adapters = append(s.Adapters, s.Names[0]+":"+name)
		}
	}
	s.warnOfConfig(l)
}

// adapters reads a list of NAME=PATH, or of JSON objects.
func (s *Server) adapters(l launch, o option) []string {
	var names []string
	for _, text := range l.values(o) {
		var described struct {
			Name     string `json:"name"`
			LoRAName string `json:"lora_name"`
		}
		if json.Unmarshal([]byte(text), &described) != nil {
			described.Name, _, _ = strings.Cut(text, "=")
		}
		names = append(names, cmp.Or(described.Name, described.LoRAName))
	}
	return s.names(o.String(), names)
}

func (s *Server) warnOfConfig(l launch) {
	if file := l.value(flags("--config")); file != "" {
		s.warnf("%s may hold more of %s's arguments", file, s.Engine)
	}
}

func finishTGI(s *Server, l launch) {
	o := flags("--lora-adapters").or("LORA_ADAPTERS")
	adapters := model.ParseList(l.value(o))
	for i, text := range adapters { // ID, ID=PATH or ID@REVISION.
		text, _, _ = strings.Cut(text, "=")
		adapters[i], _, _ = strings.Cut(text, "@")
	}
	s.Adapters = s.names(o.String(), adapters)
	s.MostRequests = s.number(l, flags("--max-concurrent-requests").or("MAX_CONCURRENT_REQUESTS"))
}

const nimRegistry = "/nim/"

// finishNIM takes the name from the image, if that holds the model: PUBLISHER/MODEL.
func finishNIM(s *Server, l launch) {
	_, name, _ := strings.Cut(repository(l.image), nimRegistry)
	other := l.value(flags("--served-model-name").or("NIM_SERVED_MODEL_NAME", "NIM_MODEL_NAME", "NIM_MODEL_PATH"))
	if other == "" && strings.Count(name, "/") == 1 {
		s.Names = s.names("the model", []string{name})
		s.warnf("the name %q is taken from the image; set NIM_SERVED_MODEL_NAME to be sure of it", name)
	}
}

func finishLlama(s *Server, l launch) {
	alias := flags("--alias", "-a").or("LLAMA_ARG_ALIAS")
	s.Names = s.names(alias.String(), model.ParseList(l.value(alias)))
	// A stated number of slots divide the context, unless they share one cache.
	unified, _ := model.ParseBool(l.env["LLAMA_ARG_KV_UNIFIED"])
	parallel := flags("--parallel", "-np").or("LLAMA_ARG_N_PARALLEL")
	stated := l.value(parallel) != "" && l.value(parallel) != "-1"
	if !stated || unified || l.has(flags("--kv-unified", "-kvu")) {
		return
	}
	if slots := s.number(l, parallel); slots > 0 {
		s.ContextLength /= slots
	} else {
		s.ContextLength = 0
	}
}

const ollama = "Ollama"

// finishOllama takes the models from the commands that fetch or make them, since
// "ollama serve" names none.
func finishOllama(s *Server, l launch) {
	var names []string
	for _, c := range l.all {
		at := slices.IndexFunc(c.words, func(word string) bool { return path.Base(word) == "ollama" })
		rest := slices.DeleteFunc(slices.Clone(c.words[at+1:]), func(word string) bool { return word == "--insecure" })
		switch {
		case at < 0 && !c.argsOnly, len(rest) < 2 || isFlag(rest[1]):
		case slices.Contains([]string{"pull", "run", "create"}, rest[0]):
			names = append(names, rest[1])
		case rest[0] == "cp" && len(rest) > 2:
			names = append(names, rest[2])
		}
	}
	s.Names = s.names("the model", names)
	s.client = names != nil && len(l.words) > 0 && !slices.ContainsFunc(l.all, func(c command) bool { return slices.Contains(c.words, "serve") })

	host := l.env["OLLAMA_HOST"]
	if !strings.Contains(host, "://") {
		host = "//" + host
	}
	if u, err := url.Parse(host); err != nil {
		s.warnUnusable("OLLAMA_HOST", l.env["OLLAMA_HOST"])
	} else if s.Port, _ = strconv.Atoi(u.Port()); s.Port == 0 && u.Scheme == "http" {
		s.Port = 80
	}
}
