package clients

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/test/cluster"
)

const parkedOllamas = `
pools: {main: 1}
models:
  - &ollama
    model: tiny
    command: OLLAMA serve
    env: {OLLAMA_HOST: "127.0.0.1:${PORT}", OLLAMA_NO_CLOUD: 1, HOME: DIR}
    pool: main
    park: ollama
    minStay: 0
  - {<<: *ollama, model: embed}
`

// serveModels writes a model file, and runs "rouse serve" for it.
func serveModels(t *testing.T, file, text string) (url string, _ *cluster.Process) {
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	listen := cluster.FreeAddr().String()
	p, err := shared.RunWithEnv("parking", shared.Program("rouse"), []string{"PATH=" + os.Getenv("PATH")},
		[]string{"serve", file, "--listen=" + listen, "--admin-listen=" + cluster.FreeAddr().String()})
	require.NoError(t, err)
	t.Cleanup(p.Kill)
	await(t, func() error { return getJSON(t.Context(), "http://"+listen+"/readyz", new(struct{})) })
	return "http://" + listen, p
}

// startedServers returns the address of each server that "rouse serve" has started.
func startedServers(p *cluster.Process) (addrs []string) {
	started := regexp.MustCompile(`"started a server".*"addr":"([^"]+)"`)
	for _, match := range started.FindAllStringSubmatch(p.Log(), -1) {
		addrs = append(addrs, match[1])
	}
	return addrs
}

func TestOllamasTakeTurnsByParking(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	ollamaServerIn(t, "tiny", dir)
	ollamaServerIn(t, "embed", dir)
	text := strings.NewReplacer("DIR", dir, " OLLAMA ", " "+installed(t, "servers/ollama")+" ").Replace(parkedOllamas)
	url, p := serveModels(t, filepath.Join(dir, "models.yaml"), text)

	ask := func(model string) {
		call := map[string]func(target) (string, error){"tiny": chatStream, "embed": embeddings}[model]
		_, err := call(target{T: t, url: url, model: model, prompt: hello, tokens: 5})
		require.NoError(t, err)
	}
	ask("tiny")
	ask("embed")
	addrs := startedServers(p)
	require.Len(t, addrs, 2)
	loaded := func(server int) int {
		var ps struct{ Models []struct{} }
		assert.NoError(t, getJSON(t.Context(), fmt.Sprintf("http://%s/api/ps", addrs[server]), &ps))
		return len(ps.Models)
	}

	// The two cannot be asked at one instant, so the first must be loaded on both sides of the second.
	done := make(chan struct{})
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer close(done)
	watcher.Go(func() {
		for ticks := time.Tick(10 * time.Millisecond); ; {
			select {
			case <-done:
				return
			case <-ticks:
				assert.False(t, loaded(0) > 0 && loaded(1) > 0 && loaded(0) > 0, "both have a model loaded")
			}
		}
	})
	for range 3 {
		ask("tiny")
		assert.Equal(t, []int{1, 0}, []int{loaded(0), loaded(1)})
		ask("embed")
		assert.Equal(t, []int{0, 1}, []int{loaded(0), loaded(1)})
	}
	assert.Equal(t, addrs, startedServers(p), "neither was started again")
	assert.NotRegexp(t, "DATA RACE|cannot (un)?park", p.Log())
}
