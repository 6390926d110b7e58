package serverinfo

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
)

// A listed is a model in /v1/models. Each server has its own field for the context length.
type listed struct {
	ID            string `json:"id"`
	OwnedBy       string `json:"owned_by"`
	MaxModelLen   int    `json:"max_model_len"` // vLLM and SGLang
	ContextLength int    `json:"context_length"`
	Meta          struct {
		NCtx int `json:"n_ctx"` // llama.cpp
	} `json:"meta"`
}

func (l listed) contextLength() int { return cmp.Or(l.MaxModelLen, l.ContextLength, l.Meta.NCtx) }

// inquire returns what a server says now. Its list of models shows which server
// it is, so that none gets calls that are meant for another.
func (c *Client) inquire(ctx context.Context, s Server, before *Info) (_ *Info, ok bool) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	q := &inquiry{Server: s, ctx: ctx, pods: c.pods}
	list := call[struct {
		Object string
		Data   []listed
	}](q, "/v1/models", nil)
	info := &Info{Cards: map[string]Card{}}
	for name := range s.Settings.Names() {
		// A LoRA adapter has the length of its base, which is listed first.
		var length int
		if i := slices.IndexFunc(list.Data, func(l listed) bool { return l.ID == q.served(name) }); i >= 0 {
			length = list.Data[i].contextLength()
		}
		if length == 0 && len(list.Data) > 0 {
			length = list.Data[0].contextLength()
		}
		info.Cards[name] = Card{ContextLength: max(length, 0)}
	}
	switch {
	case len(list.Data) > 0 && list.Data[0].OwnedBy == "llamacpp":
		props := call[json.RawMessage](q, "/props", nil)
		info.Props = kept(props)
		info.Slots = slotsIn(props)
	case len(list.Data) > 0 && list.Data[0].OwnedBy == "vllm":
		info.VLLMVersion = call[struct{ Version string }](q, "/version", nil).Version
	case list.Object == "list" && !slices.ContainsFunc(list.Data, func(l listed) bool { return !strings.Contains(l.ID, ":") }):
		// Each of Ollama's names has a tag.
		if info.OllamaVersion = call[struct{ Version string }](q, "/api/version", nil).Version; info.OllamaVersion != "" {
			q.addOllama(info, before)
		}
	}
	return info, !q.failed
}

func slotsIn(props json.RawMessage) int {
	var stated struct {
		Slots uint16 `json:"total_slots"`
	}
	_ = json.Unmarshal(props, &stated) // What is missing or of another form stays zero.
	return int(stated.Slots)
}

// served returns the server's name for one that clients send.
func (q *inquiry) served(name string) string {
	if name == q.Settings.Model || q.Settings.IsRenamedAlias(name) {
		return cmp.Or(q.Settings.ServedName, q.Settings.Model)
	}
	return name
}

func (q *inquiry) addOllama(info, before *Info) {
	type list struct{ Models []*OllamaEntry }
	stored, loaded := call[list](q, "/api/tags", nil), call[list](q, "/api/ps", nil)
	for name := range info.Cards {
		find := func(l list) *OllamaEntry {
			for _, e := range l.Models {
				if e != nil && len(e.Details) < maxKept && (strings.EqualFold(e.Name, q.served(name)) || strings.EqualFold(e.Name, q.served(name)+":latest")) {
					return e
				}
			}
			return nil
		}
		card := Card{Stored: find(stored), Loaded: find(loaded)}
		if card.Stored == nil {
			continue
		}
		if old := before.Cards[name].Loaded; card.Loaded == nil && old != nil && old.Digest == card.Stored.Digest {
			card.Loaded = old
		}
		card.Show, card.ContextLength = q.show(card.Stored.Name)
		// Ollama runs a model with less context than it was trained for, and cuts longer prompts.
		if card.Loaded != nil && card.Loaded.ContextLength > 0 {
			card.ContextLength = card.Loaded.ContextLength
		}
		info.Cards[name] = card
	}
}

// show returns Ollama's description of a model, and the context length in that.
func (q *inquiry) show(name string) (_ json.RawMessage, contextLength int) {
	request, _ := json.Marshal(map[string]string{"model": name}) // Strings always encode.
	fields := call[map[string]json.RawMessage](q, "/api/show", request)
	if fields == nil {
		return nil, 0
	}
	var facts map[string]json.RawMessage
	var architecture string
	// What is missing or of another form stays zero.
	_ = json.Unmarshal(fields["model_info"], &facts)
	_ = json.Unmarshal(facts["general.architecture"], &architecture)
	_ = json.Unmarshal(facts[architecture+".context_length"], &contextLength)

	delete(fields, "tensors")              // Most of its size, and of no use to a client.
	description, _ := json.Marshal(fields) // It has just been decoded.
	return kept(description), contextLength
}

func kept(document json.RawMessage) json.RawMessage {
	if len(document) > maxKept {
		return nil
	}
	return document
}
