package file

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

func TestParse(t *testing.T) {
	content, err := Parse([]byte("\uFEFF---\r\n"+`models:
  - &base
    model: org/llama:8b
    endpoints: [127.0.0.1:8001, "[::1]:8001"]
    window: 90
    aliases: a, b
  - <<: *base
    model: 1.10
    name: second
    namespace: team
    endpoints:
    aliases: [no]
pools:
  main: 2.5
  own: {gpus: 1, maxParked: 7, namespaces: [team]}
---
`), model.StandardDefaults)
	require.NoError(t, err)
	specs := content.Entries
	require.Len(t, specs, 2)
	assert.Equal(t, model.Pools{{Name: "main", GPUs: 2500, MaxParked: 4}, {Name: "own", GPUs: 1000, MaxParked: 7, Namespaces: []string{"team"}}}, content.Pools)

	assert.Equal(t, model.Ref{Namespace: "default", Name: "org/llama:8b"}, specs[0].Ref)
	assert.Equal(t, []catalog.Pod{
		{Name: "127.0.0.1:8001", Addr: "127.0.0.1:8001", State: catalog.Ready}, {Name: "[::1]:8001", Addr: "[::1]:8001", State: catalog.Ready},
	}, specs[0].Status.Pods)
	assert.Equal(t, []string{"a", "b"}, specs[0].Settings.Aliases)

	assert.Equal(t, model.Ref{Namespace: "team", Name: "second"}, specs[1].Ref)
	assert.Equal(t, "1.10", specs[1].Settings.Model, "a name is text, whatever YAML takes it for")
	assert.Equal(t, []string{"no"}, specs[1].Settings.Aliases)
	assert.Equal(t, 90*time.Second, specs[1].Settings.Window)
	assert.Empty(t, specs[1].Status.Pods)
}

func TestMistakesNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"":                               "line 1: the file is empty",
		"model: []":                      "line 1: model: unknown key; did you mean models?",
		"models:\n  model: a":            "line 2: models: want a list",
		"pools: {a: 1}":                  "line 1: the file has no models",
		"pools: {a: none}\nmodels: []":   `line 1: pool "a": gpus: "none"`,
		"models:\n- {model: a, pool: b}": `line 2: pool: "b": no such pool`,
		"pools: {p: 1}\nmodels:\n- {model: a, pool: p, gpus: 2}":                           `line 3: gpus: "2": is more than the 1 of pool p`,
		"pools: {p: {gpus: 1, namespaces: x}}\nmodels:\n- {model: a, pool: p}":             "is not open to the namespace default",
		"pools: {p: 1}\nmodels:\n- {model: a, pool: p}\n- {model: b, pool: p, follows: a}": "one replica of a with its roles needs more",
		"models:\n- llama":                                            `line 2: want "key: value" pairs`,
		"models:\n- window: 1":                                        "line 2: the entry needs a model",
		"models:\n- model: a\n  endpoint: x":                          `line 3: endpoint: "x": unknown key; did you mean endpoints?`,
		"models:\n- model: a\n  endpoints: x":                         `line 3: endpoints: "x": want host:port`,
		"models:\n- model: a\n  window: [1]":                          "line 3: window: \"\": want a single value",
		"models:\n- model: a\n  maxHeld:":                             `line 3: maxHeld: "": want a whole number`,
		"models:\n- model: a\n  via: service":                         `line 3: via: "service": has no effect in a file`,
		"models:\n- model: a\n  model: b":                             "line 3: model: is already set on line 2",
		"models:\n- model: a\n- model: a":                             `line 3: "a" is already defined on line 2`,
		"models:\n- name: a\n- {name: a, model: b}":                   `line 3: "a" is already defined on line 2`,
		"models:\n- {model: a, follows: b}":                           `line 2: follows: "b": no object named "b"`,
		"models:\n- {model: a, follows: b}\n- {model: b, follows: a}": `line 2: follows: "b": makes a cycle: a → b → a`,
		"models:\n\t- model: a":                                       "not tabs",
		"models:\n- model: caf\xe9":                                   "line 2:",
		"models: []\n---\nmodels: []":                                 "line 3: a second YAML document",
		"models:\n- &a\n  <<: *a":                                     "line 3: an anchor is merged into itself",
	} {
		_, err := Parse([]byte(text), model.StandardDefaults)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestModelIsSharedInOneWay(t *testing.T) {
	for entries, want := range map[string]string{
		"{model: a, cost: 1}, {model: a, name: b}":                   "set cost or trafficWeight on both",
		"{model: a, cost: 1}, {model: a, name: b, trafficWeight: 1}": "cost, which cannot be mixed with trafficWeight",
		"{model: a, cost: 1, trafficWeight: 1}":                      `trafficWeight: "1": cannot be mixed with cost`,
		"{model: a, trafficWeight: 10%}":                             "want a number of zero or more",
	} {
		_, err := Parse([]byte("models: ["+entries+"]"), model.StandardDefaults)
		assert.ErrorContains(t, err, want, entries)
	}
}
