package fakemodel

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"
)

// gemini answers generateContent and streamGenerateContent, the second as events.
func (s *Server) gemini(w http.ResponseWriter, r *http.Request) {
	var req struct {
		Contents         json.RawMessage
		GenerationConfig struct{ MaxOutputTokens int }
	}
	err := readJSON(r, &req)
	tokens := cmp.Or(req.GenerationConfig.MaxOutputTokens, s.defaultTokens())
	if err != nil || tokens < 0 || tokens > maxTokens {
		refusal := object{"code": http.StatusBadRequest, "status": "INVALID_ARGUMENT", "message": "The request is not valid."}
		_ = writeJSON(w, http.StatusBadRequest, object{"error": refusal})
		return
	}
	prompt, generated := promptTokens(req.Contents), 0
	answer := func(text string, more int) object {
		generated += more
		return object{
			"candidates":    []object{{"content": object{"role": "model", "parts": []object{{"text": text}}}}},
			"usageMetadata": object{"promptTokenCount": prompt, "candidatesTokenCount": generated, "totalTokenCount": prompt + generated},
		}
	}
	s.work(r, func() {}, func() error {
		if strings.HasSuffix(r.PathValue("call"), ":streamGenerateContent") {
			w.Header().Set("Content-Type", "text/event-stream")
			write := func(token string) error { return writeEvent(w, answer(token, 1)) }
			return s.stream(r.Context(), w, size{prompt, tokens}, write)
		}
		if err := s.compute(r.Context(), size{prompt, tokens}); err != nil {
			return err
		}
		return writeJSON(w, http.StatusOK, answer(Answer(tokens), tokens))
	})
}
