package fakemodel

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

func (s *Server) addOllamaRoutes(mux *http.ServeMux) {
	entry := func() object {
		return object{"name": s.taggedName(), "model": s.taggedName(), "digest": strings.Repeat("f", 64), "size": 1 << 30}
	}
	mux.HandleFunc("GET /api/version", func(w http.ResponseWriter, _ *http.Request) {
		_ = writeJSON(w, http.StatusOK, object{"version": OllamaVersion})
	})
	mux.HandleFunc("GET /api/tags", func(w http.ResponseWriter, _ *http.Request) {
		_ = writeJSON(w, http.StatusOK, object{"models": []object{entry()}})
	})
	mux.HandleFunc("GET /api/ps", func(w http.ResponseWriter, _ *http.Request) {
		loaded := []object{}
		if s.Stats().Started > 0 { // Ollama loads a model at its first request.
			loaded = append(loaded, entry())
			loaded[0]["context_length"], loaded[0]["size_vram"] = s.cfg.ContextLength, 1<<30
		}
		_ = writeJSON(w, http.StatusOK, object{"models": loaded})
	})
	mux.HandleFunc("POST /api/show", func(w http.ResponseWriter, r *http.Request) {
		if _, ok := s.readOllama(w, r); ok {
			info := object{"general.architecture": "fake", "fake.context_length": maxTokens}
			_ = writeJSON(w, http.StatusOK, object{"model_info": info, "capabilities": []string{"completion", "tools"}, "tensors": []object{{}}})
		}
	})
	mux.HandleFunc("POST /api/chat", s.ollamaChat)
	mux.HandleFunc("DELETE /api/delete", s.manage)
}

func (s *Server) taggedName() string { return withTag(s.cfg.Model) }

func withTag(name string) string {
	if strings.Contains(name, ":") {
		return name
	}
	return name + ":latest"
}

// readOllama reports whether the request is for the server's model, and otherwise answers it.
func (s *Server) readOllama(w http.ResponseWriter, r *http.Request) (prompt int, ok bool) {
	var req struct {
		Model, Name string
		Messages    json.RawMessage
	}
	if err := readJSON(r, &req); err != nil {
		_ = writeJSON(w, http.StatusBadRequest, object{"error": err.Error()})
		return 0, false
	}
	if name := cmp.Or(req.Model, req.Name); withTag(name) != s.taggedName() {
		_ = writeJSON(w, http.StatusNotFound, object{"error": fmt.Sprintf("model '%s' not found", name)})
		return 0, false
	}
	return promptTokens(req.Messages), true
}

func (s *Server) ollamaChat(w http.ResponseWriter, r *http.Request) {
	prompt, ok := s.readOllama(w, r)
	if !ok {
		return
	}
	send := func(text string, done bool) error {
		line := object{"model": s.cfg.Model, "message": message{Role: "assistant", Content: text}, "done": done}
		if done {
			line["prompt_eval_count"], line["eval_count"] = prompt, s.defaultTokens()
		}
		return json.NewEncoder(w).Encode(line)
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	s.work(r, func() {}, func() error {
		write := func(token string) error { return send(token, false) }
		if err := s.stream(r.Context(), w, size{prompt, s.defaultTokens()}, write); err != nil {
			return err
		}
		return send("", true)
	})
}
