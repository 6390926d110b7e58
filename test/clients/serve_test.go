package clients

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/test/cluster"
)

// The lock on a file stands for the GPU. A command that finds it taken exits, and its request fails.
const sharedGPU = `
pools: {main: {devices: [0]}}
models:
  - &llama
    model: one
    command: flock -n DIR/gpu LLAMA -m GGUF --port ${PORT} --offline --threads 1 --parallel 2 --ctx-size 4096
    pool: main
    minStay: 0
    maxWait: 200ms
  - {<<: *llama, model: two}
  - {<<: *llama, model: three}
  - <<: *llama
    model: tiny
    command: flock -n DIR/gpu OLLAMA serve
    env: {OLLAMA_HOST: "127.0.0.1:${PORT}", OLLAMA_NO_CLOUD: 1, HOME: DIR}
`

func TestRealServersShareOneGPUUnderServe(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	ollamaServerIn(t, "tiny", dir)
	file := filepath.Join(dir, "models.yaml")
	require.NoError(t, os.WriteFile(file, []byte(strings.NewReplacer(
		"DIR", dir, " LLAMA ", " "+installed(t, "servers/llama-server")+" ", " OLLAMA ", " "+installed(t, "servers/ollama")+" ", "GGUF", installed(t, "models/tiny.gguf"),
	).Replace(sharedGPU)), 0o600))

	listen := cluster.FreeAddr().String()
	p, err := shared.RunWithEnv("serve", shared.Program("rouse"), []string{"PATH=" + os.Getenv("PATH")},
		[]string{"serve", file, "--listen=" + listen, "--admin-listen=" + cluster.FreeAddr().String(),
			"--cors-origins=http://models.test"})
	require.NoError(t, err)
	defer p.Kill()
	await(t, func() error { return getJSON(t.Context(), "http://"+listen+"/readyz", new(struct{})) })

	// Ollama on loopback would refuse this Host.
	foreign := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, listen)
	}}
	to := func(model string, tokens int) target {
		return target{T: t, url: "http://models.test", transport: foreign, model: model, prompt: hello, tokens: tokens}
	}
	var clients sync.WaitGroup
	for _, model := range []string{"one", "two", "three", "tiny"} {
		for _, tokens := range []int{20, 600} {
			clients.Go(func() {
				for range 3 {
					text, err := chatStream(to(model, tokens))
					assert.NoError(t, err, model)
					assert.Len(t, text, tokens, model)
				}
			})
		}
	}
	clients.Wait()

	// Ollama's runner is a grandchild of the command, and must not outlive Rouse.
	_, err = chatStream(to("tiny", 1))
	require.NoError(t, err)
	require.NoError(t, p.Signal(syscall.SIGKILL))
	<-p.Done()
	log := p.Log()
	assert.NotRegexp(t, "DATA RACE|a command failed", log)
	groups := regexp.MustCompile(`"started a server".*"pid":(\d+)`).FindAllStringSubmatch(log, -1)
	require.GreaterOrEqual(t, len(groups), 4)
	for _, group := range groups {
		await(t, func() error { return noLiveMember(group[1]) })
	}
}

// noLiveMember overlooks zombies, which an orphan's new parent may be slow to reap.
func noLiveMember(group string) error {
	stats, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range stats {
		if stat, _ := os.ReadFile(path); regexp.MustCompile(`\) [^Z] \d+ ` + group + ` `).Match(stat) {
			return fmt.Errorf("still running: %s", stat)
		}
	}
	return nil
}
