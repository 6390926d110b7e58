package page

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/rouse-scaler/rouse/internal/app"
	"github.com/rouse-scaler/rouse/internal/config"
	"github.com/rouse-scaler/rouse/internal/fakemodel"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const anyPort = "127.0.0.1:0"

type params = map[string]any

var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// A rouse is a real activator with a model file.
type rouse struct {
	*testing.T
	file, traffic, admin string
	// shutDown is SIGTERM. stop also waits for the end.
	shutDown, stop func()
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", anyPort)
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func startRouse(t *testing.T, models []params, tweaks ...func(*app.Config)) *rouse {
	traffic, admin := listen(t), listen(t)
	r := &rouse{T: t, file: filepath.Join(t.TempDir(), "models.yaml"), traffic: "http://" + traffic.Addr().String(), admin: "http://" + admin.Addr().String()}
	r.setModels(models)

	cfg := app.Defaults(config.Activator)
	cfg.ModelFile, cfg.Listen, cfg.AdminListen, cfg.GRPCListen = r.file, traffic.Addr().String(), admin.Addr().String(), anyPort
	cfg.ShutdownDelay, cfg.DrainTimeout = 0, 0
	listeners := map[string]net.Listener{cfg.Listen: traffic, cfg.AdminListen: admin, anyPort: listen(t)}
	cfg.Network.Listen = func(addr string) (net.Listener, error) { return listeners[addr], nil }
	for _, tweak := range tweaks {
		tweak(&cfg)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, app.Run(ctx, cfg)) })
	r.shutDown = cancel
	r.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(r.stop)
	return r
}

func (r *rouse) setModels(models []params) {
	data, err := json.MarshalIndent(params{"pools": params{"main": 2}, "models": models}, "", " ") // JSON is YAML.
	require.NoError(r, err)
	require.NoError(r, os.WriteFile(r.file+".new", data, 0o600))
	require.NoError(r, os.Rename(r.file+".new", r.file))
}

// ask sends a request, and does not wait for the answer.
func (r *rouse) ask(model string) { r.send(params{"model": model}) }

func (r *rouse) send(request params) {
	body, err := json.Marshal(request)
	require.NoError(r, err)
	req, err := http.NewRequestWithContext(r.Context(), http.MethodPost, r.traffic+"/v1/chat/completions", strings.NewReader(string(body)))
	require.NoError(r, err)
	var asking sync.WaitGroup
	asking.Go(func() {
		if resp, err := client.Do(req); err == nil {
			_, _ = io.Copy(io.Discard, resp.Body)
			_ = resp.Body.Close()
		}
	})
	r.Cleanup(asking.Wait)
}

func startPod(t *testing.T) string {
	pod, err := fakemodel.Start(anyPort, fakemodel.Config{})
	require.NoError(t, err)
	t.Cleanup(pod.Kill)
	return pod.Addr()
}
