package file

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/rouse-scaler/rouse/internal/catalog"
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
	words := []string{"server", "--port", "${PORT}", "--kwargs", `{"a": "b; c"}`, "two words", "$HOME", ""}
	assert.Equal(t, &model.Command{Args: words, StopTimeout: 30 * time.Second}, text.Command)
	assert.Equal(t, []string{"server", "1.10", "a, b | c"}, list.Command.Args)
	env := map[string]string{"HOST": "127.0.0.1:${PORT}", "PORT": "${PORT}", "DEBUG": "1", "EMPTY": ""}
	assert.Equal(t, env, list.Command.Env)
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

func parseForServe(text string) (catalog.Content, error) {
	return Parse([]byte(text), model.StandardDefaults.ForServe())
}

func TestCommandsShareTheirWords(t *testing.T) {
	content, err := parseForServe(`
x-llama: &llama [llama-server, --port, "${PORT}"]
x-gpu: &gpu [*llama, -ngl, 99]
x-entry: &entry {stopCommand: "kill ${NAME}", stopTimeout: 2m, minReplicas: 2}
models: [{<<: *entry, model: a, command: [*gpu, -m, a.gguf]}]`)
	require.NoError(t, err)
	a := content.Entries[0]
	assert.Equal(t, &model.Command{
		Args:        []string{"llama-server", "--port", "${PORT}", "-ngl", "99", "-m", "a.gguf"},
		Stop:        []string{"kill", "${NAME}"},
		StopTimeout: 2 * time.Minute,
	}, a.Command)
	assert.Equal(t, 2, a.Settings.MaxReplicas)
}

func TestMistakesInHowAServerIsKeptAndStopped(t *testing.T) {
	const start = "pools: {p: 1}\nmodels:\n- model: a\n  "
	const runs = start + "command: x ${PORT}\n  "
	for _, tc := range [][2]string{
		{start + "command: docker run -itd -p ${PORT}:80 x", "line 4: command: would detach"},
		{start + "command: x ${PORT} ${DEVICES}", "line 4: command: ${DEVICES} needs a pool that lists its devices"},
		{start + "command: &self [x, *self]", "line 4: command: item 2 is not text"},
		{start + "endpoints: h:1\n  stopCommand: x", "line 5: stopCommand: has no effect without command"},
		{start + "endpoints: h:1\n  minReplicas: 1", "line 5: minReplicas: has no effect without command"},
		{runs + "stopComand: x secret", "line 5: stopComand: unknown key; did you mean stopCommand?"},
		{runs + "stopCommand: x; secret", "line 5: stopCommand: no shell runs"},
		{runs + "stopTimeout: soon", "line 5: stopTimeout: want"},
		{runs + "minReplicas: -1", "want a whole number of 0 or more"},
		{runs + "minReplicas: 2\n  maxReplicas: 1", "line 5: minReplicas: is above the maxReplicas of 1"},
		{runs + "minReplicas: 2\n  pool: p", "the pool p has 1 GPUs, and its models would keep 2"},
		{"healthCheckTimeout: 9\nmodels:\n  a: {cmd: x secret}", "line 2: this is a file of llama-swap"},
	} {
		_, err := parseForServe(tc[0])
		require.ErrorContains(t, err, tc[1], tc[0])
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestVariableOfEnvIsLeftToTheShell(t *testing.T) {
	_, err := parseForServe(`models: [{model: a, command: "sh -c 'x ${PORT} ${DEVICES}'", env: {DEVICES: 1}}]`)
	assert.NoError(t, err)
}

func TestNoBreakSpaceBesideAFlag(t *testing.T) {
	for command, refused := range map[string]bool{
		"server\u00a0--port ${PORT}":             true,
		"server --port\u00a0${PORT}":             true,
		"server --port ${PORT} -m my\u00a0model": false,
	} {
		_, err := parseArgs(&yaml.Node{Kind: yaml.ScalarNode, Value: command})
		assert.Equal(t, refused, err != nil, command)
	}
}

func TestStopCommandHasNoPID(t *testing.T) {
	data := []byte("models:\n- model: a\n  command: server ${PORT}\n  stopCommand: kill -INT ${PID}")
	_, err := Parse(data, DefaultsFor(data, model.Defaults{}))
	assert.ErrorContains(t, err, "there is no ${PID}")
}
