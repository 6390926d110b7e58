package proxy

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/rouse-scaler/rouse/internal/activator/serverinfo"
)

// This file has what Rouse says in Ollama's place.

// ollamaAPIVersion is the release whose API Rouse follows. It is given until a
// server has named its own, since clients refuse to work with no version.
const ollamaAPIVersion = "0.24.0"

// ollamaEntry returns what the server said, or else the least that clients need.
func ollamaEntry(l listed, said *serverinfo.OllamaEntry, contextLength int) serverinfo.OllamaEntry {
	var e serverinfo.OllamaEntry
	if said != nil {
		e = *said
	}
	e.Name, e.Model, e.ContextLength = l.name, l.name, contextLength
	if len(e.Digest) < sha256.Size { // Ollama's command line would crash.
		e.Digest = fmt.Sprintf("%x", sha256.Sum256([]byte(l.spec.Key.String())))
	}
	if e.Details == nil {
		e.Details = json.RawMessage(`{"format":"","family":"","families":[],"parameter_size":"","quantization_level":""}`)
	}
	return e
}

func ollamaStored(l listed) serverinfo.OllamaEntry {
	card := l.card()
	e := ollamaEntry(l, card.Stored, card.ContextLength)
	e.ModifiedAt = cmp.Or(e.ModifiedAt, l.spec.Created)
	return e
}

func ollamaLoaded(l listed) serverinfo.OllamaEntry {
	card := l.card()
	e := ollamaEntry(l, cmp.Or(card.Loaded, card.Stored), card.ContextLength)
	e.ModifiedAt, e.ExpiresAt = time.Time{}, time.Now().Add(l.spec.Settings.IdleTimeout)
	if e.SizeVRAM == nil {
		// More than the size reads as "Unknown" in "ollama ps", and none as "100% CPU".
		e.SizeVRAM = new(e.Size + 1)
	}
	return e
}

func (x *exchange) ollamaShow() error {
	card := x.model.Card(x.asked)
	if card.Show != nil {
		return reply(x, card.Show)
	}
	var show struct {
		Details      struct{} `json:"details"`
		Capabilities []string `json:"capabilities"`
		Info         struct {
			Architecture  string `json:"general.architecture"`
			ContextLength int    `json:"unknown.context_length,omitempty"`
		} `json:"model_info"`
	}
	show.Capabilities = []string{"completion"}
	show.Info.Architecture, show.Info.ContextLength = "unknown", card.ContextLength
	return reply(x, show)
}

// ollamaUnloaded is in the form of both /api/generate and /api/chat.
func (x *exchange) ollamaUnloaded() error {
	return reply(x, map[string]any{
		"model": cmp.Or(x.route.Name, x.spec.Settings.Model), "created_at": time.Now().UTC(),
		"done": true, "done_reason": "unload",
		"response": "", "message": map[string]string{"role": "assistant", "content": ""},
	})
}

// ollamaVersion names no model as a rule, so any Ollama in scope may answer.
func (x *exchange) ollamaVersion(s scope) error {
	version := ollamaAPIVersion
	if x.resolveChecked(s) == nil {
		if x.passOn() {
			return nil
		}
		version = cmp.Or(x.model.Server.Info().OllamaVersion, version)
	} else {
		for name, m := range s.names(x.Catalog.Table()) {
			if l, ok := x.listed(name, m); ok && l.model.Server.Info().OllamaVersion != "" {
				if version = l.model.Server.Info().OllamaVersion; l.model.Serving() {
					break
				}
			}
		}
	}
	return reply(x, struct {
		Version string `json:"version"`
	}{version})
}
