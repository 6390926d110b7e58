//go:build e2e

package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/test/rig"
)

func TestPlainServicesWake(t *testing.T) {
	t.Parallel()
	f := install(t, small("--window=2s"))
	f.create(example(t, "plain-http.yaml").hurry())
	f.awaitSleep("notebook", "wiki")
	notebook, wiki := f.watch("notebook"), f.watch("wiki")

	for _, tt := range []struct {
		host, path string
		wakes      *rig.History
	}{
		{"notebook:8080", "/echo/a%2Fb?q=1", notebook},
		{"ada.notebook.example.com", "/echo/a%2Fb?q=1", notebook},
		{"example.com", "/wiki/echo/a%2Fb?q=1", wiki},
	} {
		t.Log(tt.host + tt.path)
		got := f.send(t, http.MethodGet, tt.host, tt.path, "")
		require.Equal(t, http.StatusOK, got.status, got.body)
		assert.Equal(t, "/echo/a%2Fb?q=1", got.body, "what the pod was asked for")
		assert.NotEmpty(t, got.header.Get("X-Rouse-Held-Ms"))
		f.reach(tt.wakes, 1)
		f.reach(tt.wakes, 0)
		f.awaitSleep("notebook", "wiki")
	}

	t.Log("a near miss reaches neither")
	for host, path := range map[string]string{"notebook.example.com": "/echo/", "example.com": "/wikipedia/echo/"} {
		assert.Contains(t, f.send(t, http.MethodGet, host, path, "").body, "route_forbidden", host+path)
	}
	assert.Equal(t, []int{0, 1, 0, 1, 0}, notebook.Sizes())
	assert.Equal(t, []int{0, 1, 0}, wiki.Sizes())
}

func TestRouteCannotCaptureAnotherNamespace(t *testing.T) {
	t.Parallel()
	ours, theirs := newNamespace(t), newNamespace(t)
	// The routes even have precedence.
	cfg := small("--namespace=" + theirs + "," + ours)
	cfg.Namespace = ours
	f := install(t, cfg, rig.Model{Name: "llama"})

	greedy := example(t, "plain-http.yaml")
	routes := greedy.ofKind("ScaledObject")
	settingsOf(routes[0])["hosts"] = "api.example.com, *.example.com"
	settingsOf(routes[1])["pathPrefix"] = "/v1"
	f.kubectl("create", "namespace", theirs)
	f.createIn(theirs, greedy)
	f.awaitMetric(f.Processes(), "", "rouse_invalid_objects", 1)

	hosts := []string{"api.example.com", "other.example.com"}
	for _, host := range hosts {
		f.eventually(func(c *assert.CollectT) {
			assert.Equal(c, "/echo/", f.send(c, http.MethodGet, host, "/echo/", "").body, "the route is in force")
		})
	}
	for i, host := range append(hosts, "rouse") {
		got := f.send(t, http.MethodPost, host, "/v1/chat/completions", `{"model": "llama"}`)
		assert.Equal(t, http.StatusOK, got.status, got.body)
		assert.Equal(t, i+1, shared.Stats(ours, "llama").Started, host)
		assert.Contains(t, f.send(t, http.MethodGet, host, "/v1/models", "").body, `"llama"`, host)
	}
	assert.Zero(t, shared.Stats(theirs, "notebook").Started)
	assert.Zero(t, shared.Stats(theirs, "wiki").Started)
}
