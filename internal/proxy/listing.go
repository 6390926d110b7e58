package proxy

import (
	"cmp"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/activator"
	"github.com/rouse-scaler/rouse/internal/activator/serverinfo"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/model/wait"
	"github.com/rouse-scaler/rouse/internal/proxy/route"
)

// A listed is one name of a model.
type listed struct {
	name  string
	spec  *catalog.Model
	model *activator.Model
}

// listed returns false for a model that has just been removed.
func (x *exchange) listed(name string, spec *catalog.Model) (_ listed, ok bool) {
	m := x.Activator.Model(spec.Key)
	if m == nil {
		return listed{}, false
	}
	return listed{name, spec, m}, true
}

func (l listed) card() serverinfo.Card { return l.model.Card(l.name) }

// created is the start of the epoch for a model from a file, which has no date.
func (l listed) created() time.Time { return time.Unix(max(l.spec.Created.Unix(), 0), 0).UTC() }

// list answers for all the models in scope, since a pod would know only of its
// own. Under one model's pathPrefix a pod that is up answers, unless the settings
// give the model a name or a length that the pod does not know.
func (x *exchange) list(s scope) error {
	if x.routed != nil && podKnowsAll(x.routed.Settings) && x.resolveChecked(s) == nil && x.passOn() {
		return nil
	}
	if x.route.Kind == route.ShowModel {
		return x.showModel(s)
	}
	all, err := x.listAll(s)
	switch {
	case err != nil:
		return err
	case x.route.Kind == route.OllamaRunning:
		all = slices.DeleteFunc(all, func(l listed) bool { return !l.model.Serving() })
		return reply(x, modelList[serverinfo.OllamaEntry]{each(all, ollamaLoaded)})
	case x.route.API == route.Ollama:
		return reply(x, modelList[serverinfo.OllamaEntry]{each(all, ollamaStored)})
	case x.route.API == route.Gemini:
		return reply(x, modelList[geminiCard]{each(all, geminiCardOf)})
	}
	return reply(x, struct {
		Object  string      `json:"object"`
		Data    []modelCard `json:"data"`
		HasMore bool        `json:"has_more"` // Anthropic's.
	}{Object: "list", Data: each(all, x.cardOf)})
}

func podKnowsAll(s *model.Settings) bool {
	return s.ServedName == "" && len(s.RenamedAliases) == 0 && s.ContextLength == 0
}

// listAll returns the names that the request may see, in order.
func (x *exchange) listAll(s scope) (all []listed, _ error) {
	for name, m := range s.names(x.Catalog.Table()) {
		if x.routed != nil && x.routed.Key != m.Key {
			continue
		}
		if l, ok := x.listed(name, m); ok {
			all = append(all, l)
		}
	}
	for _, l := range all {
		if err := l.model.AwaitState(x.ctx); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(all, func(a, b listed) int { return cmp.Compare(a.name, b.name) })
	return all, nil
}

// A modelList is the form of Ollama's and Gemini's lists.
type modelList[T any] struct {
	Models []T `json:"models"`
}

func each[T any](all []listed, card func(listed) T) []T {
	cards := make([]T, len(all))
	for i, l := range all {
		cards[i] = card(l)
	}
	return cards
}

// showModel also answers KServe's readiness check, which shares OpenAI's path.
func (x *exchange) showModel(s scope) error {
	table, name := x.Catalog.Table(), x.route.Subject
	m := x.routed
	if m == nil {
		m = s.findTagged(table, name)
	}
	if m == nil || !m.Live() {
		return x.notFound(s, table, name)
	}
	spelt := m.Settings.Spelling(name)
	if x.routed != nil && name != m.Settings.ServedName && !m.Settings.HasName(spelt) {
		return x.notFound(s, table, name)
	}
	l, ok := x.listed(spelt, m)
	if !ok {
		return x.notFound(s, table, name)
	}
	if err := l.model.AwaitState(x.ctx); err != nil {
		return err
	}
	if x.route.API == route.Gemini {
		return reply(x, geminiCardOf(l))
	}
	return reply(x, struct {
		modelCard
		readiness
	}{x.cardOf(l), readiness{name, true}})
}

// A modelCard has the fields of OpenAI and of Anthropic, which share a path.
type modelCard struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Created int64  `json:"created"`
	OwnedBy string `json:"owned_by"`

	Type           string    `json:"type"`
	DisplayName    string    `json:"display_name"`
	CreatedAt      time.Time `json:"created_at"`
	MaxInputTokens int       `json:"max_input_tokens,omitempty"`

	// Agents look for the context length where OpenRouter, vLLM or llama.cpp has it.
	ContextLength int `json:"context_length,omitempty"`
	MaxModelLen   int `json:"max_model_len,omitempty"`
	Meta          struct {
		NCtx int `json:"n_ctx"`
	} `json:"meta,omitzero"`

	// These are Rouse's own. A mirror, which knows of no pods, has none.
	State   catalog.State `json:"state,omitempty"`
	Cause   wait.Cause    `json:"cause,omitempty"`
	Message string        `json:"message,omitempty"`
}

func (x *exchange) cardOf(l listed) modelCard {
	length := l.card().ContextLength
	card := modelCard{
		ID: l.name, Object: "model", Created: l.created().Unix(), OwnedBy: l.spec.Key.Namespace,
		Type: "model", DisplayName: l.name, CreatedAt: l.created(),
		MaxInputTokens: length, ContextLength: length, MaxModelLen: length,
	}
	card.Meta.NCtx = length
	if l.spec.Settings.CountOnly {
		return card
	}
	now := time.Now()
	traffic := l.model.Traffic(now)
	why := l.spec.Explain(traffic, now)
	if card.State, card.Cause = traffic.State(why), why.Cause; why.Cause != "" {
		card.Message = why.Message()
	}
	return card
}

type geminiCard struct {
	Name            string   `json:"name"`
	DisplayName     string   `json:"displayName"`
	InputTokenLimit int      `json:"inputTokenLimit,omitempty"`
	Methods         []string `json:"supportedGenerationMethods"`
}

func geminiCardOf(l listed) geminiCard {
	// Clients leave out a model that lacks this method.
	return geminiCard{"models/" + l.name, l.name, l.card().ContextLength, []string{"generateContent"}}
}
