package file

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/model"
)

func TestCommands(t *testing.T) {
	data := []byte(`pools: {main: {devices: [1, GPU-8f3a-01]}}
models:
  - model: text
    command: |
      server --port ${PORT} \
        # A comment, which isn't a quote.
        --kwargs '{"a": "b; c"}' "two words" $HOME ""
    pool: main
  - model: list
    command: [server, 1.10, "a, b | c"]
    env: {HOST: "127.0.0.1:${PORT}", PORT: "${PORT}", DEBUG: 1, EMPTY: }
    maxReplicas: 2
`)
	content, err := Parse(data, DefaultsFor(data, model.StandardDefaults))
	require.NoError(t, err)
	assert.Equal(t, model.Pools{{Name: "main", GPUs: 2000, MaxParked: 4, Devices: []string{"1", "GPU-8f3a-01"}}}, content.Pools)
	text, list := content.Entries[0], content.Entries[1]
	assert.Equal(t, &model.Command{Args: []string{"server", "--port", "${PORT}", "--kwargs", `{"a": "b; c"}`, "two words", "$HOME", ""}}, text.Command)
	assert.Equal(t, &model.Command{
		Args: []string{"server", "1.10", "a, b | c"}, Env: map[string]string{"HOST": "127.0.0.1:${PORT}", "PORT": "${PORT}", "DEBUG": "1", "EMPTY": ""},
	}, list.Command)
	assert.Equal(t, []int{1, 2}, []int{text.Settings.MaxReplicas, list.Settings.MaxReplicas})
}

func TestOnlyServeRunsCommands(t *testing.T) {
	for _, text := range []string{"models:\n- model: a\n  command: x ${PORT}", "models:\n- model: a\n  env: {A: b}", "models: []\npools:\n  p: {devices: [0]}"} {
		_, err := Parse([]byte(text), model.StandardDefaults)
		assert.ErrorContains(t, err, "line 3", text)
		assert.ErrorContains(t, err, `"rouse serve"`, text)
	}
	_, err := model.ParseTrigger(map[string]string{"command": "x"}, model.Target{Name: "a"}, model.StandardDefaults)
	assert.ErrorContains(t, err, `"rouse serve"`)
}

func TestMistakesInCommands(t *testing.T) {
	const start = "pools: {p: {devices: [0, 1]}}\nmodels:\n- model: a\n  "
	for text, want := range map[string]string{
		start + "window: 1":                                  "line 3: the entry needs a command",
		start + "command:":                                   "line 4: command: want a program",
		start + "command: {a: b}":                            "line 4: command: want text or a list",
		start + "command: [x, [secret]]":                     "line 4: command: item 2 is not text",
		start + "command: [x, ${PORT}]":                      "${PORT} needs quotes",
		start + "command: x --key secret":                    "line 4: command: must tell the server its port",
		start + "command: x ${PORT} 'secret":                 "line 4: command: has a quote that is not closed",
		start + "command: x ${PORT} > secret":                "line 4: command: no shell runs",
		start + "command: KEY=secret x ${PORT}":              "line 4: command: no shell runs, so set KEY under env",
		start + "command: x ${PORT} ~/secret":                "line 4: command: no shell runs, so ~",
		start + "command: >\n    x ${PORT}\n    # a\n    -b": "line 4: command: > joins the lines",
		start + "env: {KEY: secret}":                         "line 4: env: has no effect without command",
		start + "env: {DIR: ~/secret}":                       "line 4: env: DIR: no shell runs, so ~",
		start + "env: {PATH: /secret:$PATH}":                 "line 4: env: PATH: no shell runs, so $PATH",
		start + "env: {PATH: '${PATH}:/secret'}":             "line 4: env: PATH: no shell runs, so $PATH",
		start + "env: {KEY=secret}":                          `line 4: env: "KEY": want "NAME: value"`,
		start + "env: [KEY=secret]":                          `line 4: want "key: value"`,
		start + "env:\n    KEY: [secret]":                    "line 5: env: KEY: want text",
		start + "command: x ${PORT}\n  endpoints: h:1":       "line 5: endpoints: has no effect with command",
		start + "endpoints: h:1\n  pool: p":                  "line 5: pool: has no effect without command",
		start + "command: x ${PORT}\n  pool: p\n  gpus: 1.5": `line 6: gpus: "1.5": must be whole or below 1`,

		start + "command: x ${PORT}\n  pool: p\n  env: {CUDA_VISIBLE_DEVICES: 1}": "line 6: env: CUDA_VISIBLE_DEVICES is set from the devices of pool p",

		"models: []\npools: {p: {devices: []}}":                   "want at least one GPU",
		"models: []\npools: {p: {devices: [cuda:0]}}":             "want indexes, or UUIDs",
		"models: []\npools: {p: {devices: [0, 0]}}":               "lists 0 twice",
		"models: []\npools: {p: {devices: 0}, q: {devices: [0]}}": "0 is already in pool p",
		"models: []\npools: {p: {gpus: 2, devices: [0]}}":         `line 2: pool "p": has 2 gpus, but devices lists only 1`,
	} {
		_, err := Parse([]byte(text), model.StandardDefaults.ForServe())
		require.ErrorContains(t, err, want, text)
		assert.NotContains(t, err.Error(), "secret")
	}
}
