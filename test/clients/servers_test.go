package clients

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/fakemodel"
	"github.com/rouse-scaler/rouse/test/cluster"
)

// A server is a model server that keeps its address while it is stopped and started.
type server struct {
	model, addr string
	settings    string // For the model file.
	// start returns at once. kill is SIGKILL, and does nothing if it is not running.
	start, kill func()
}

func (s *server) url() string { return "http://" + s.addr }

// up starts the server, and waits until it has loaded.
func (s *server) up(t *testing.T) *server {
	t.Helper()
	s.start()
	await(t, func() error { return getJSON(t.Context(), s.url()+"/v1/models", new(struct{})) })
	return s
}

func process(t *testing.T, s *server, program string, env []string, args ...string) *server {
	path := installed(t, "servers/"+program)
	s.kill = func() {}
	s.start = func() {
		p, err := shared.RunWithEnv(program, path, env, args)
		require.NoError(t, err)
		s.kill = p.Kill
	}
	t.Cleanup(func() { s.kill() })
	return s
}

// llamaContext is the context length of each of a llama-server's two slots.
const llamaContext = 16384

// llamaServer serves the model "tiny", "caller" or "embed". It is not started.
func llamaServer(t *testing.T, model string) *server { return llamaServerWith(t, model) }

// llamaServerWith is llamaServer with flags that overrule its usual ones.
func llamaServerWith(t *testing.T, model string, flags ...string) *server {
	addr := cluster.FreeAddr()
	args := []string{
		"--offline", "--host", addr.Addr().String(), "--port", strconv.Itoa(int(addr.Port())), "--threads", "1", "--parallel", "2",
		"--ctx-size", strconv.Itoa(2 * llamaContext), "--no-cache-prompt", "--alias", model, "--model", installed(t, "models/"+model+".gguf"),
	}
	if model == "embed" {
		args = append(args, "--embeddings")
	}
	return process(t, &server{model: model, addr: addr.String()}, "llama-server", nil, append(args, flags...)...)
}

const ollamaContext = 2048

// ollamaServer is llamaServer for Ollama, which also has the model "endless".
func ollamaServer(t *testing.T, model string) *server { return ollamaServerIn(t, model, t.TempDir()) }

// ollamaServerIn is ollamaServer for an Ollama that keeps its models under home.
func ollamaServerIn(t *testing.T, model, home string) *server {
	addr := cluster.FreeAddr().String()
	env := []string{"OLLAMA_NO_CLOUD=1", "OLLAMA_HOST=" + addr, "HOME=" + home, "OLLAMA_CONTEXT_LENGTH=" + strconv.Itoa(ollamaContext)}
	s := process(t, &server{model: model, addr: addr}, "ollama", env, "serve").up(t)
	_, err := ollamaCLI(t, s.url(), "create", model, "--file", installed(t, "models/"+model+".Modelfile"))
	require.NoError(t, err)
	s.kill()
	return s
}

// simulated stands in for Gemini, which has no server that can run here.
func simulated(t *testing.T, model string) *server {
	s := &server{model: model, addr: cluster.FreeAddr().String(), kill: func() {}}
	s.start = func() {
		fake, err := fakemodel.Start(s.addr, fakemodel.Config{Model: model, TokenInterval: time.Millisecond})
		require.NoError(t, err)
		s.kill = fake.Kill
	}
	t.Cleanup(func() { s.kill() })
	return s
}

// with returns a server's entry under further settings.
func (s *server) with(settings string) *server {
	entry := *s
	entry.settings = settings
	return &entry
}

// An activator is Rouse's real binary, in front of servers from a model file.
type activator struct {
	t          *testing.T
	url, admin string
}

func activate(t *testing.T, flags []string, servers ...*server) *activator {
	t.Helper()
	return activateIn(t, nil, flags, servers...)
}

// activateIn is activate with an environment.
func activateIn(t *testing.T, env, flags []string, servers ...*server) *activator {
	t.Helper()
	var models strings.Builder
	for _, s := range servers {
		fmt.Fprintf(&models, "- {model: %s, endpoints: %q, %s}\n", s.model, s.addr, s.settings)
	}
	file := filepath.Join(t.TempDir(), "models.yaml")
	require.NoError(t, os.WriteFile(file, []byte("models:\n"+models.String()), 0o600))
	listen, admin := cluster.FreeAddr().String(), cluster.FreeAddr().String()
	p, err := shared.RunWithEnv("activator", shared.Program("activator"), env, append(flags,
		"--config="+file, "--listen="+listen, "--admin-listen="+admin, "--grpc-listen="+cluster.FreeAddr().String()))
	require.NoError(t, err)
	t.Cleanup(func() {
		p.Kill()
		assert.NotRegexp(t, "DATA RACE|panic", p.Log())
	})
	a := &activator{t, "http://" + listen, "http://" + admin}
	await(t, func() error { return getJSON(t.Context(), a.url+"/readyz", new(struct{})) })
	return a
}

func (a *activator) models() []status.Model {
	var s status.Status
	require.NoError(a.t, getJSON(a.t.Context(), a.admin+"/api/v1/models", &s))
	return s.Models
}

func (a *activator) metrics() string {
	text, err := get(a.t.Context(), a.admin+"/metrics")
	require.NoError(a.t, err)
	return string(text)
}

// awaitMetric waits until the metrics hold some text.
func (a *activator) awaitMetric(text string) {
	a.t.Helper()
	await(a.t, func() error {
		if !strings.Contains(a.metrics(), text) {
			return fmt.Errorf("the metrics lack %s", text)
		}
		return nil
	})
}

// await waits until a condition holds of every model.
func (a *activator) await(condition func(status.Model) bool) {
	a.t.Helper()
	await(a.t, func() error {
		for _, m := range a.models() {
			if !condition(m) {
				return fmt.Errorf("still %+v", m)
			}
		}
		return nil
	})
}

func isDown(m status.Model) bool { return m.ReadyReplicas == 0 }
func isUp(m status.Model) bool   { return m.ReadyReplicas > 0 }

// whileCold stops the server and makes a call, which must be held. Only then,
// and after a pause, does it start the server.
func (a *activator) whileCold(s *server, pause time.Duration, call func()) {
	a.t.Helper()
	s.kill()
	a.await(isDown)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		call()
	}()
	a.await(func(m status.Model) bool { return m.Held > 0 })
	time.Sleep(pause)
	s.start()
	<-ended
}

func get(ctx context.Context, url string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s", url, resp.Status)
	}
	return io.ReadAll(resp.Body)
}

func getJSON[T any](ctx context.Context, url string, into *T) error {
	data, err := get(ctx, url)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}
