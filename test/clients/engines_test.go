package clients

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/test/cluster"
)

// An engine runs containers for one test, and sees no others.
type engine struct {
	*testing.T
	dir string
	env []string
	// client is such as "podman", and image has test/standin/server.
	client, image string
}

func mustRun(t *testing.T, env []string, program string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(program, args...) //nolint:noctx // It also runs after the test's context has ended.
	cmd.Dir, cmd.Env, cmd.Stderr = shared.Root, env, &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "%s: %s", cmd, &stderr)
	return string(out)
}

func buildStatic(t *testing.T, to string, packages ...string) {
	args := append([]string{"build", "-o", to + "/"}, packages...)
	mustRun(t, append(os.Environ(), "CGO_ENABLED=0"), "go", args...)
}

func newEngine(t *testing.T) *engine {
	dir, err := os.MkdirTemp("", "engine") // Podman refuses the long paths of TempDir.
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	e := &engine{T: t, dir: dir, env: []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}}
	e.write("gpu", "")
	buildStatic(t, e.path("root"), "./test/standin/server")
	return e
}

func (e *engine) path(name string) string { return filepath.Join(e.dir, name) }

func (e *engine) write(name, text string) {
	require.NoError(e, os.WriteFile(e.path("new"), []byte(text), 0o600))
	require.NoError(e, os.Rename(e.path("new"), e.path(name)))
}

func (e *engine) call(args ...string) string { return mustRun(e.T, e.env, e.client, args...) }

func (e *engine) containers() []string { return strings.Fields(e.call("ps", "--all", "--quiet")) }

func (e *engine) removeAll() {
	for _, id := range e.containers() {
		kill := exec.Command(e.client, "kill", id) //nolint:noctx // The test's context has ended.
		kill.Env = e.env
		_ = kill.Run() // It may have stopped.
		e.call("rm", "--force", id)
	}
}

const containersConf = `
[containers]
netns = "host"
default_ulimits = []
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "none"
tmp_dir = "%[1]s/tmp"
[network]
network_config_dir = "%[1]s/networks"
`

const storageConf = `
[storage]
driver = "vfs"
runroot = "%[1]s/run"
graphroot = "%[1]s/graph"
`

func podman(t *testing.T) *engine {
	e := newEngine(t)
	e.write("containers.conf", fmt.Sprintf(containersConf, e.dir))
	e.write("storage.conf", fmt.Sprintf(storageConf, e.dir))
	e.env = append(e.env,
		"CONTAINERS_CONF="+e.path("containers.conf"), "CONTAINERS_STORAGE_CONF="+e.path("storage.conf"))
	e.client = "podman"
	e.image = "localhost/server /server"
	mustRun(t, e.env, "tar", "-C", e.path("root"), "-cf", e.path("image.tar"), ".")
	e.call("import", e.path("image.tar"), "localhost/server")
	t.Cleanup(e.removeAll)
	return e
}

func dockerStandIn(t *testing.T) *engine {
	e := newEngine(t)
	buildStatic(t, e.dir, "./test/standin/docker")
	require.NoError(t, os.Mkdir(e.path("engine"), 0o700))
	e.env = append(e.env, "DOCKER_HOST="+e.path("engine"))
	e.client = e.path("docker")
	e.image = e.path("root/server")
	t.Cleanup(e.removeAll)
	return e
}

func withEachEngine(t *testing.T, test func(*engine)) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) *engine{"podman": podman, "docker": dockerStandIn} {
		t.Run(name, func(t *testing.T) { test(start(t)) })
	}
}

// command runs the server in a container, where it takes the engine's one GPU.
func (e *engine) command(runFlags string) string {
	return fmt.Sprintf("%s run %s -v %[3]s:%[3]s %s --gpu %[3]s --port ${PORT}",
		e.client, runFlags, e.path("gpu"), e.image)
}

// A served is one run of "rouse serve".
type served struct {
	*activator
	*cluster.Process
}

// serve runs it on one of the engine's files.
func (e *engine) serve(file string) served {
	listen, admin := cluster.FreeAddr().String(), cluster.FreeAddr().String()
	p, err := shared.RunWithEnv("serve", shared.Program("rouse"), e.env,
		[]string{"serve", e.path(file), "--listen=" + listen, "--admin-listen=" + admin})
	require.NoError(e, err)
	e.Cleanup(p.Kill)
	s := served{&activator{e.T, "http://" + listen, "http://" + admin}, p}
	await(e.T, func() error { return getJSON(e.Context(), s.url+"/readyz", new(struct{})) })
	return s
}

func (s served) to(model string, tokens int) target {
	return target{T: s.t, url: s.url, model: model, prompt: hello, tokens: tokens}
}

func (s served) ask(model string) {
	s.t.Helper()
	_, err := chatStream(s.to(model, 2))
	require.NoError(s.t, err, s.Log())
}

func (s served) model(name string) (found status.Model) {
	for _, m := range s.models() {
		if m.Name == name {
			found = m
		}
	}
	return found
}

var startedServer = regexp.MustCompile(`"started a server".*"pid":(\d+),"addr":"(.*?)"`)

// lastPid returns that of the command which was started last.
func (s served) lastPid() int {
	starts := startedServer.FindAllStringSubmatch(s.Log(), -1)
	pid, err := strconv.Atoi(starts[len(starts)-1][1])
	require.NoError(s.t, err)
	return pid
}
