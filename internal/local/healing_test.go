package local_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/admin/status"
)

func warns(text string) func(status.Model) bool {
	return func(m status.Model) bool { return strings.Contains(fmt.Sprint(m.Warnings), text) }
}

func TestAServerWhoseEngineIsDeadIsReplaced(t *testing.T) {
	m := serve(t, "pools: {main: 1}\nmodels:\n  - model: a\n    command: SERVER\n    pool: main")
	dead := m.ask("a")
	require.NoError(t, syscall.Kill(dead.PID, syscall.SIGUSR1))
	m.awaitExit(dead)
	assert.NotEqual(t, dead.PID, m.ask("a").PID)
	m.awaitModel("a", warns("it kept answering /health with 503: RuntimeError: the engine is dead"))
}

func TestRequestsThatAreQueuedOutlastTheirServer(t *testing.T) {
	m := serve(t, "models:\n  - model: a\n    command: SERVER\n    maxConcurrency: 1\n    idleTimeout: 1h")
	for range 3 {
		doomed, rest := m.beginStream("a")
		var queued sync.WaitGroup
		for range 20 {
			queued.Go(func() { m.ask("a") })
		}
		m.awaitModel("a", func(s status.Model) bool { return s.Held == 20 })
		require.NoError(t, syscall.Kill(doomed.PID, syscall.SIGUSR2))
		_, err := io.ReadAll(rest)
		require.Error(t, err)
		queued.Wait()
	}
}

func TestAnEditThatFailsGoesBackToTheLastGoodCommand(t *testing.T) {
	const models = "pools: {main: 1}\nmodels:\n  - model: a\n    pool: main\n    command: "
	m := serve(t, models+"SERVER good")
	first := m.ask("a")
	for _, typo := range []string{"no-such-server ${PORT}", "sh -c 'echo unknown flag --prot; exit 2' ${PORT}"} {
		running, finish := m.stream("a")
		m.setModels(models + typo)
		m.awaitModel("a", func(s status.Model) bool { return s.ReadyReplicas == 0 })
		held := m.askLater("a")
		finish()
		next := <-held
		assert.Equal(t, first.Args, next.Args)
		assert.NotEqual(t, running.PID, next.PID)
		m.awaitModel("a", warns("the last good one runs"))
		require.NoError(t, os.Remove(m.path("a.end")))
	}
	assert.Contains(t, m.rouse("status", "a"), "unknown flag --prot")

	m.setModels(models + "SERVER mended")
	m.awaitModel("a", func(s status.Model) bool { return s.Warnings == nil })
	assert.Equal(t, []string{"mended"}, m.ask("a").Args)
}

func TestAServerOnAnotherPortIsReported(t *testing.T) {
	var port int
	for port = 19000; ; port++ { // Below those of the replicas, and those that the kernel hands out.
		if l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			require.NoError(t, l.Close())
			break
		}
	}
	self, err := os.Executable()
	require.NoError(t, err)
	m := serve(t, fmt.Sprintf("models: [{model: a, minReplicas: 1, command: '%s server %d ${PORT}'}]", self, port))
	got := m.awaitModel("a", warns(fmt.Sprint("listens on 127.0.0.1:", port)))
	assert.NotNil(t, got.Attention)
}

func TestACauseIsFoundAboveALongTraceback(t *testing.T) {
	m := serve(t, `
models:
  - model: a
    command: sh -c 'printf "\033[31mValueError:\033[0m too long\n"; seq 500; echo "RuntimeError:" x; exit 1' ${PORT}`)
	m.post(chat, "a")
	assert.Contains(t, m.rouse("status"), "exit status 1: ValueError: too long\n")

	req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+m.admin+"/api/v1/models", nil)
	req.Header.Set("X-Forwarded-For", "10.0.0.1")
	proxied, err := client.Do(req)
	require.NoError(t, err)
	defer proxied.Body.Close()
	body, _ := io.ReadAll(proxied.Body)
	assert.Contains(t, string(body), "exit status 1")
	assert.NotRegexp(t, "ValueError|RuntimeError", string(body), "another machine sees nothing that it printed")
}

func TestMinReplicasRunFromTheStartAndKeepTheirRoom(t *testing.T) {
	m := serve(t, `
pools: {main: 3}
x-shared: &shared {command: 'SERVER', pool: main, minStay: 0, maxWait: 0, idleTimeout: 1s}
models:
  - {<<: *shared, model: kept, minReplicas: 2}
  - {<<: *shared, model: a}
  - {<<: *shared, model: b}
  - {<<: *shared, model: large, gpus: 2}`)
	hasTwo := func(s status.Model) bool { return s.ReadyReplicas == 2 }
	m.awaitModel("kept", hasTwo)
	a := m.ask("a")
	m.ask("b")
	assert.False(t, exists(a.PID))
	code, body := m.post(chat, "large")
	assert.Equal(t, http.StatusServiceUnavailable, code)
	assert.Contains(t, body, "leave it no room")

	require.NoError(t, syscall.Kill(m.ask("kept").PID, syscall.SIGKILL))
	starts := func() int { return m.logs.FilterMessage("started a server").Filter(named("kept")).Len() }
	m.await("its replacement", func() bool { return starts() > 2 })
	assert.Equal(t, 1, m.awaitModel("kept", hasTwo).Failures)
	assert.Equal(t, 3, starts())
}

func TestAStopCommandComesBeforeAnySignal(t *testing.T) {
	m := serve(t, `
models:
  - model: a
    command: sh -c 'trap "" TERM; echo $$ >DIR/${NAME}; SERVER ${NAME}; sleep 1000'
    stopCommand: sh -c 'kill -0 $(cat DIR/${NAME}) && echo still there at ${PORT}'
    stopTimeout: 1s`)
	a := m.ask("a")
	m.rouse("sleep", "a")
	m.await("the kill", func() bool { return m.logs.FilterMessageSnippet("killed a server").Len() == 1 })
	_, port, _ := net.SplitHostPort(a.Host)
	assert.Contains(t, m.rouse("logs", "a"), "[a-1] listening\n[a-1] still there at "+port+"\n")
}

func TestSIGTERMFollowsAStopCommandThatHangs(t *testing.T) {
	m := serve(t, "models: [{model: a, command: 'SERVER', stopCommand: sleep 1000, stopTimeout: 1s}]")
	m.ask("a")
	m.rouse("sleep", "a")
	m.await("its end", func() bool { return m.logs.FilterMessage("a server has gone").Len() == 1 })
	assert.Zero(t, m.logs.FilterMessageSnippet("killed a server").Len())
}

// A lineWriter passes on what is written to it.
type lineWriter chan string

func (w lineWriter) Write(text []byte) (int, error) {
	if len(text) > 0 {
		w <- string(text)
	}
	return len(text), nil
}

func TestLogsAreFollowedOnThisMachineAlone(t *testing.T) {
	m := serve(t, "models:\n  - model: a\n    command: SERVER")
	m.ask("a")
	ctx, stop := context.WithCancel(t.Context())
	lines, ended := make(lineWriter, 10), make(chan int)
	go func() { ended <- m.run(ctx, lines, "logs", "a", "-f") }()
	assert.Equal(t, "[a-1] listening\n", <-lines)
	m.rouse("sleep", "a")
	m.ask("a")
	assert.Equal(t, "[a-2] listening\n", <-lines)
	stop()
	assert.Zero(t, <-ended)

	url := m.admin + status.LogsPath + "?namespace=default&name=a"
	rebound := m.call(http.MethodGet, url, "evil.test", "")
	defer rebound.Body.Close()
	assert.Equal(t, http.StatusForbidden, rebound.StatusCode)
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+url, nil)
	req.Header.Set("X-Forwarded-For", "10.0.0.1")
	proxied, err := client.Do(req)
	require.NoError(t, err)
	defer proxied.Body.Close()
	assert.Equal(t, http.StatusForbidden, proxied.StatusCode)
}
