package local_test

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/model/wait"
)

func (a answer) env(name string) string {
	if i := slices.IndexFunc(a.Env, func(pair string) bool { return strings.HasPrefix(pair, name+"=") }); i >= 0 {
		return a.Env[i][len(name)+1:]
	}
	return ""
}

func TestARequestStartsAServerAndIdlenessStopsIt(t *testing.T) {
	m := serve(t, `
models:
  - model: a
    command: SERVER 'two words' $HOME
    env: {ADDR: "127.0.0.1:${PORT}"}
    idleTimeout: 100ms`)
	resp := m.call(http.MethodGet, m.addr+"/v1/models", "", "")
	assert.NoError(t, resp.Body.Close())
	assert.Zero(t, m.awaitModel("a", func(s status.Model) bool { return s.State == status.Asleep }).Replicas)

	a := m.ask("a")
	assert.Equal(t, []string{"two words", "$HOME"}, a.Args)
	assert.Equal(t, a.env("ADDR"), a.Host, "Ollama refuses the client's Host")
	assert.Equal(t, os.Getenv("PATH"), a.env("PATH"))
	assert.Empty(t, a.env("ROUSE_SECRET"))
	m.awaitExit(a)
	assert.NotEqual(t, a.PID, m.ask("a").PID)
}

func TestAProgramIsSoughtInThePathOfItsEnv(t *testing.T) {
	m := serve(t, "models:\n  - model: a\n    command: sh server ${PORT}\n    env: {PATH: /nowhere:DIR}")
	self, err := os.Executable()
	require.NoError(t, err)
	require.NoError(t, os.Symlink(self, m.path("sh"))) // Rouse's own PATH has another of that name.
	m.ask("a")
}

func TestRoomIsFreeOnlyWhenTheWholeGroupHasGone(t *testing.T) {
	m := serve(t, `
pools: {main: 1}
models:
  - model: a
    command: sh -c 'trap "" TERM; (until [ -e DIR/free ]; do sleep 0.01; done) & trap - TERM; exec SERVER'
    pool: main
    minStay: 0
  - model: b
    command: sh -c '[ -e DIR/free ] && exec SERVER'
    pool: main
    maxWait: 0`)
	a, finish := m.stream("a")
	b := m.askLater("b")
	m.awaitModel("a", func(s status.Model) bool { return s.State == status.Draining })
	finish()
	m.awaitExit(a)
	m.awaitModel("b", func(s status.Model) bool { return s.State == status.Queued })
	assert.Equal(t, 1, m.logs.FilterMessage("started a server").Len())
	m.write("free", "")
	assert.NotZero(t, (<-b).PID)
}

func TestEachReplicaGetsItsDevices(t *testing.T) {
	m := serve(t, `
pools: {main: {devices: [3, GPU-ab]}}
models:
  - &first
    model: a
    command: SERVER
    pool: main
    gpus: 0.6
    minStay: 0
  - {<<: *first, model: b}
  - {<<: *first, model: c}
  - {<<: *first, model: small, gpus: 0.4}
  - {<<: *first, model: large, gpus: 2}`)
	const devices = "CUDA_VISIBLE_DEVICES"
	a, finishA := m.stream("a")
	small, finishSmall := m.stream("small")
	b := m.ask("b")
	assert.Equal(t, []string{"3", "3", "GPU-ab"}, []string{a.env(devices), small.env(devices), b.env(devices)})
	finishSmall()

	// Without small the numbers would leave room for c, but on no one card.
	c := m.ask("c")
	assert.Equal(t, "GPU-ab", c.env(devices))
	assert.Equal(t, []bool{true, true, false}, []bool{exists(a.PID), exists(small.PID), exists(b.PID)})

	finishA()
	assert.Equal(t, "3,GPU-ab", m.ask("large").env(devices))
	assert.False(t, exists(a.PID) || exists(small.PID) || exists(c.PID))
}

func TestAFailureIsForOperatorsAlone(t *testing.T) {
	for name, tc := range map[string]struct {
		entry, note, message string
		exitCode             *int
		output               []string
	}{
		"missing": {"command: /no/secret ${PORT}", "could not be started", "/no/secret", nil, nil},
		"exits": {
			`command: sh -c 'printf "\033[2J<b>secret\n" >&2; exit 3' ${PORT}`,
			"exited", "exit status 3", new(3), []string{"<b>secret"},
		},
		"detaches":    {`command: sh -c 'sleep 1000 &' ${PORT} secret`, "exited", "in the foreground", new(0), nil},
		"killed":      {`command: sh -c 'kill -9 $$' ${PORT} secret`, "exited", "signal: killed", nil, nil},
		"never ready": {"command: sh -c 'exec sleep 1000' ${PORT} secret\n    wakeTimeout: 100ms", "not ready within wakeTimeout", "did not answer /health", nil, nil},
	} {
		t.Run(name, func(t *testing.T) {
			m := serve(t, "pools: {main: 1}\nmodels:\n  - model: good\n    command: SERVER\n    pool: main\n  - model: bad\n    pool: main\n    "+tc.entry)
			code, body := m.post(chat, "bad")
			assert.Equal(t, http.StatusServiceUnavailable, code)
			assert.Contains(t, body, tc.note)
			assert.Contains(t, body, wait.CrashLoop)
			assert.NotContains(t, body, "secret")

			f := m.awaitModel("bad", func(s status.Model) bool { return s.Failure != nil }).Failure
			assert.Contains(t, f.Message, tc.message)
			assert.Equal(t, tc.exitCode, f.ExitCode)
			assert.Equal(t, tc.output, f.Output)
			for _, shown := range []string{m.rouse("status"), m.rouse("status", "bad")} {
				assert.Contains(t, shown, tc.message)
				assert.NotContains(t, shown, "kubectl")
				assert.Equal(t, tc.output != nil, strings.Contains(shown, `| <b>secret`), shown)
			}

			// It gives its room back, and does not come for it again unasked.
			good := m.ask("good")
			m.awaitModel("bad", func(s status.Model) bool { return s.State == status.Asleep })
			assert.Equal(t, good.PID, m.ask("good").PID)
			assert.Equal(t, 1, m.logs.FilterMessage("a command failed").Len())
			_, body = m.post("/rouse/wake", "bad")
			assert.NotContains(t, body, "secret")
		})
	}
}

func TestAScriptThatCannotStartIsExplained(t *testing.T) {
	// They are written before the test turns parallel, as another's fork would keep them busy.
	dir, models := t.TempDir(), "models:"
	for name, script := range map[string]string{"crlf": "#!/bin/sh\r\ntrue\r\n", "bare": "true\n"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(script), 0o700))
		models += "\n  - model: " + name + "\n    command: " + filepath.Join(dir, name) + " ${PORT}"
	}
	m := serve(t, models)
	for name, want := range map[string]string{"crlf": "CRLF", "bare": "#!/bin/sh"} {
		m.post(chat, name)
		assert.Contains(t, m.awaitModel(name, func(s status.Model) bool { return s.Failure != nil }).Failure.Message, want)
	}
}

func TestTheStatusSaysWhereALoadingServerMustListen(t *testing.T) {
	m := serve(t, "models:\n  - model: a\n    command: sh -c 'until [ -e DIR/loaded ]; do sleep 0.01; done; exec SERVER'")
	a := m.askLater("a")
	loading := m.awaitModel("a", func(s status.Model) bool { return s.Wait != nil && s.Wait.Cause == wait.Loading })
	m.write("loaded", "")
	assert.Contains(t, loading.Wait.Detail, "/health at "+(<-a).Host)
}

func TestAServerThatCrashesIsStartedAgain(t *testing.T) {
	m := serve(t, "pools: {main: 1}\nmodels:\n  - model: a\n    command: SERVER\n    pool: main")
	first := m.ask("a")
	require.NoError(t, syscall.Kill(first.PID, syscall.SIGKILL))
	m.awaitModel("a", func(s status.Model) bool { return s.Failure != nil })
	assert.NotEqual(t, first.PID, m.ask("a").PID)
	got := m.awaitModel("a", func(s status.Model) bool { return s.Failure == nil })
	assert.Equal(t, "signal: killed", got.LastFailure.Message)
	assert.Contains(t, m.rouse("status"), "a server failed, and another was started: signal: killed")
}

func TestAChangedCommandTakesEffectAfterADrain(t *testing.T) {
	const models = "models:\n  - model: other\n    command: SERVER\n    idleTimeout: 1h\n  - model: a\n    command: SERVER "
	m := serve(t, models+"old")
	other := m.ask("other")
	old, finish := m.stream("a")
	m.setModels(models + "new")
	m.awaitModel("a", func(s status.Model) bool { return s.ReadyReplicas == 0 })
	next := m.askLater("a")
	finish()
	assert.Equal(t, []string{"new"}, (<-next).Args)
	assert.False(t, exists(old.PID))
	assert.Equal(t, other.PID, m.ask("other").PID)
}

func TestAChangedCommandIsMeasuredAfresh(t *testing.T) {
	const models = "models:\n  - model: a\n    idleTimeout: 1h\n    command: SERVER "
	m := serve(t, models+"old")
	_, finish := m.stream("a")
	m.awaitModel("a", func(s status.Model) bool { return s.Capacity != nil })
	finish()

	m.setModels(models + "new")
	m.awaitModel("a", func(s status.Model) bool { return s.Capacity == nil })
}

func TestARemovedModelKeepsItsRoomUntilItHasDrained(t *testing.T) {
	const models = "pools: {main: 1}\nmodels:\n  - command: SERVER\n    pool: main\n    model: "
	m := serve(t, models+"old")
	old, finish := m.stream("old")
	m.setModels(models + "new")
	m.awaitModel("old", func(s status.Model) bool { return s.Name == "" })
	next := m.askLater("new")
	m.awaitModel("new", func(s status.Model) bool { return s.Replicas == 1 && s.Wait.Cause == wait.Pool })
	finish()
	assert.NotZero(t, (<-next).PID)
	assert.False(t, exists(old.PID))
}

func TestWakeAndSleep(t *testing.T) {
	const models = "models:\n  - model: org/a\n    command: SERVER\n    maxReplicas: 2\n    idleTimeout: "
	m := serve(t, models+"1h")
	assert.Contains(t, m.rouse("wake", "org/a", "--replicas", "2"), "2 of 2 replicas")
	first, second := m.ask("org/a"), m.ask("org/a")
	assert.NotEqual(t, first.PID, second.PID)

	m.setModels(models + "2h")
	m.await("the reload", func() bool { return m.logs.FilterMessage("reloaded").Len() > 0 })
	assert.NotZero(t, m.awaitModel("org/a", func(s status.Model) bool { return s.ReadyReplicas == 2 }).KeptUntil)

	assert.Contains(t, m.rouse("sleep", "org/a"), "is asleep")
	m.awaitExit(first)
	m.awaitExit(second)
	m.ask("org/a")
}

func TestTheStatusIsKeptFromAReboundName(t *testing.T) {
	m := serve(t, "models: []")
	resp := m.call(http.MethodGet, m.admin+"/api/v1/models", "pages.example.com", "")
	assert.NoError(t, resp.Body.Close())
	assert.Equal(t, http.StatusForbidden, resp.StatusCode)
}

func TestAServerIsCheckedOnceBeforeItsFirstRequest(t *testing.T) {
	m := serve(t, "models:\n  - model: a\n    command: SERVER")
	assert.EqualValues(t, 1, m.ask("a").Checks)
}

func TestOllamaIsKeptFromOtherCards(t *testing.T) {
	m := serve(t, `
pools: {main: {devices: [4, 5]}}
models:
  - {model: a, pool: main, command: 'SERVER'}
  - {model: b, pool: main, command: 'SERVER', env: {GGML_VK_VISIBLE_DEVICES: '${DEVICES}'}}`)
	assert.Equal(t, "0", m.ask("a").env("OLLAMA_VULKAN"))
	b := m.ask("b")
	assert.Empty(t, b.env("OLLAMA_VULKAN"))
	assert.Equal(t, "5", b.env("GGML_VK_VISIBLE_DEVICES"))
}
