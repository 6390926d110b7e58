package page_test

import (
	"context"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/rouse-scaler/rouse/internal/app"
	"github.com/rouse-scaler/rouse/internal/config"
)

// The tests that need a browser are in test/clients/page.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// startAdmin runs an activator with one model, and returns the URL of its admin port.
func startAdmin(t *testing.T) string {
	const anyPort = "127.0.0.1:0"
	admin, err := net.Listen("tcp", anyPort)
	require.NoError(t, err)

	cfg := app.Defaults(config.Activator)
	cfg.ModelFile = filepath.Join(t.TempDir(), "models.yaml")
	require.NoError(t, os.WriteFile(cfg.ModelFile, []byte("models: [{model: llama}]"), 0o600))
	cfg.Listen, cfg.AdminListen, cfg.GRPCListen = anyPort, admin.Addr().String(), anyPort
	cfg.ShutdownDelay, cfg.DrainTimeout = 0, 0
	cfg.Network.Listen = func(addr string) (net.Listener, error) {
		if addr == cfg.AdminListen {
			return admin, nil
		}
		return net.Listen("tcp", addr)
	}
	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan error, 1)
	go func() { stopped <- app.Run(ctx, cfg) }()
	t.Cleanup(func() {
		stop()
		assert.NoError(t, <-stopped)
	})
	return "http://" + cfg.AdminListen
}

func TestRoutes(t *testing.T) {
	admin, client := startAdmin(t), &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	get := func(path string) (int, http.Header) {
		resp, err := client.Get(admin + path)
		require.NoError(t, err)
		require.NoError(t, resp.Body.Close())
		return resp.StatusCode, resp.Header
	}
	for path, want := range map[string]int{
		"/": 200, "/page/main.js": 200, "/page/history?object=nonsense": 200,
		"/nothing": 404, "/page/nothing.js": 404, "/page/history?" + strings.Repeat("object=a/b&", 201): 400,
	} {
		got, _ := get(path)
		assert.Equal(t, want, got, path)
	}
	_, header := get("/")
	assert.Contains(t, header.Get("Content-Security-Policy"), "default-src 'none'")
}
