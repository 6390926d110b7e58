package clients

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/test/cluster"
)

const twoContainers = `
pools: {main: {devices: [3]}}
x-shared: &shared {pool: main, minStay: 0, stopTimeout: 1s}
models:
  - <<: *shared
    model: a
    command: %s ${NAME} ${DEVICES}
  - <<: *shared
    model: b
    command: %s
`

func (e *engine) writeTwoContainers() {
	e.write("models.yaml", fmt.Sprintf(twoContainers, e.command("--rm --name ${NAME}"), e.command("")))
}

func TestContainerThatIgnoresSIGTERMIsGoneBeforeTheNext(t *testing.T) {
	withEachEngine(t, func(e *engine) {
		e.writeTwoContainers()
		rouse := e.serve("models.yaml")
		for _, model := range []string{"a", "b", "a", "b"} {
			rouse.ask(model)
			assert.Len(e, e.containers(), 1)
		}
		require.NoError(e, rouse.Stop())
		assert.Empty(e, e.containers())
		assert.NotContains(e, rouse.Log(), "a command failed")
		assert.Regexp(e, `\[a\] arguments: \[rouse-a-[0-9a-f]{8} 3\]`, rouse.Log())
		assert.Equal(e, 4, strings.Count(rouse.Log(), "killed a server"))
	})
}

func TestNextStartRemovesOnlyWhatItsOwnHasLeft(t *testing.T) {
	withEachEngine(t, func(e *engine) {
		e.writeTwoContainers()
		noGPU := fmt.Sprintf("%s run %s --port ${PORT}", e.client, e.image)
		for _, file := range []string{"models.yaml", "other.yaml"} {
			models, _ := os.ReadFile(e.path("models.yaml"))
			head, _, _ := strings.Cut(string(models), "  - model: free")
			e.write(file, head+"  - model: free\n    idleTimeout: 1h\n    command: "+noGPU)
		}
		stranger := e.serve("other.yaml")
		stranger.ask("free")
		require.NoError(e, stranger.Signal(syscall.SIGKILL))
		twin := e.serve("models.yaml")
		twin.ask("free")
		others := e.containers()
		require.Len(e, others, 2)

		killed := e.serve("models.yaml")
		killed.ask("a")
		require.NoError(e, killed.Signal(syscall.SIGKILL))
		<-killed.Done()
		require.Len(e, e.containers(), 3)

		next := e.serve("models.yaml")
		next.ask("b")
		require.NoError(e, next.Stop())
		assert.NotContains(e, next.Log(), "a command failed")
		assert.ElementsMatch(e, others, e.containers())
		twin.ask("free")
	})
}

func TestContainerWhoseClientDiesIsRemoved(t *testing.T) {
	withEachEngine(t, func(e *engine) {
		e.writeTwoContainers()
		rouse := e.serve("models.yaml")
		rouse.ask("a")
		first := e.containers()
		require.NoError(e, syscall.Kill(rouse.lastPid(), syscall.SIGKILL))
		rouse.await(func(m status.Model) bool { return m.Name != "a" || m.Failures == 1 })
		rouse.ask("a")
		assert.Len(e, e.containers(), 1)
		assert.NotEqual(e, first, e.containers())
	})
}

func TestContainerOnTheWrongPortIsReported(t *testing.T) {
	withEachEngine(t, func(e *engine) {
		addr := cluster.FreeAddr()
		e.write("models.yaml", fmt.Sprintf("models:\n- model: a\n  minReplicas: 1\n  command: %s --port %d",
			e.command("--rm"), addr.Port()))
		e.serve("models.yaml").await(func(m status.Model) bool {
			return strings.Contains(fmt.Sprint(m.Warnings), fmt.Sprint("listens on 127.0.0.1:", addr.Port()))
		})
	})
}

func TestRoomIsKeptWhileTheEngineDoesNotAnswer(t *testing.T) {
	t.Parallel()
	e := dockerStandIn(t)
	e.writeTwoContainers()
	rouse := e.serve("models.yaml")
	rouse.ask("a")
	require.NoError(t, os.Rename(e.path("engine"), e.path("down")))
	answered := make(chan error)
	go func() {
		_, err := chatStream(rouse.to("b", 2))
		answered <- err
	}()
	rouse.await(func(m status.Model) bool {
		return m.Name != "a" || strings.Contains(fmt.Sprint(m.Warnings), "its room is kept")
	})
	require.NoError(t, os.Rename(e.path("down"), e.path("engine")))
	require.NoError(t, <-answered)
	assert.Zero(t, rouse.model("b").Failures)
}

func TestLeftoversGoOnceTheEngineIsBack(t *testing.T) {
	t.Parallel()
	e := dockerStandIn(t)
	e.writeTwoContainers()
	killed := e.serve("models.yaml")
	killed.ask("a")
	require.NoError(t, killed.Signal(syscall.SIGKILL))
	<-killed.Done()

	require.NoError(t, os.Rename(e.path("engine"), e.path("down")))
	next := e.serve("models.yaml")
	await(t, func() error {
		if !strings.Contains(next.Log(), "cannot remove the containers") {
			return errors.New("it has yet to try")
		}
		return nil
	})
	require.NoError(t, os.Rename(e.path("down"), e.path("engine")))
	next.ask("b")
	assert.Len(t, e.containers(), 1)
}

// TestImageServes builds the last stage of the Dockerfile, since no image to compile in is in reach.
func TestImageServes(t *testing.T) {
	t.Parallel()
	e := podman(t)
	for _, dir := range []string{"build/src/bin", "build/etc/ssl/certs", "context"} {
		require.NoError(t, os.MkdirAll(e.path(dir), 0o755))
	}
	buildStatic(t, e.path("build/src/bin"), "./cmd/activator", "./cmd/scaler")
	e.write("build/src/LICENSE", "")
	e.write("build/etc/ssl/certs/ca-certificates.crt", "")
	mustRun(t, e.env, "tar", "-C", e.path("build"), "-cf", e.path("build.tar"), ".")
	e.call("import", e.path("build.tar"), "localhost/build")
	dockerfile, err := os.ReadFile(shared.Root + "/Dockerfile")
	require.NoError(t, err)
	stages := string(dockerfile[strings.Index(string(dockerfile), "FROM scratch"):])
	e.write("context/Dockerfile", "FROM localhost/build AS build\n"+stages)
	e.call("build", "--quiet", "--tag=localhost/rouse", e.path("context"))
	assert.Contains(t, e.call("run", "--rm", "--entrypoint=/scaler", "localhost/rouse", "--version"), "rouse scaler")

	s := llamaServer(t, "tiny").up(t)
	e.write("models.yaml", fmt.Sprintf("models: [{model: tiny, endpoints: %q}]", s.addr))
	require.NoError(t, os.Chmod(e.path("models.yaml"), 0o644))
	listen := cluster.FreeAddr().String()
	id := e.call("run", "--detach", "--read-only", "--cap-drop=all", "-v", e.path("models.yaml")+":/models.yaml:ro",
		"localhost/rouse", "--config=/models.yaml", "--shutdown-delay=0", "--listen="+listen,
		"--admin-listen="+cluster.FreeAddr().String(), "--grpc-listen="+cluster.FreeAddr().String())
	await(t, func() error { return getJSON(t.Context(), "http://"+listen+"/readyz", new(struct{})) })
	_, err = chatStream(target{T: t, url: "http://" + listen, model: "tiny", prompt: hello, tokens: 4})
	require.NoError(t, err)
	id = strings.TrimSpace(id)
	e.call("stop", id)
	assert.Equal(t, "65532:65532 0\n", e.call("inspect", "--format={{.Config.User}} {{.State.ExitCode}}", id))
}
