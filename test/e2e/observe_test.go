//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/openai/openai-go/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/test/rig"
)

var (
	pods        = schema.GroupVersionResource{Version: "v1", Resource: "pods"}
	deployments = schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}
)

// small is the least install of the default shape, for tests that are not
// about its replicas.
func small(args ...string) rig.Config { return rig.Config{Activators: 1, Scalers: 1, Args: args} }

// sizes are the replicas of some workloads, by name.
type sizes map[string]int

// awaitScale requires workloads of one kind to have their sizes at one moment.
func (f fixture) awaitScale(kind schema.GroupVersionResource, want sizes) {
	f.t.Helper()
	f.eventually(func(c *assert.CollectT) {
		list, err := shared.Dynamic.Resource(kind).Namespace(f.Namespace).List(f.t.Context(), metav1.ListOptions{})
		require.NoError(c, err)
		got := sizes{}
		for _, o := range list.Items {
			if _, wanted := want[o.GetName()]; wanted {
				replicas, _, _ := unstructured.NestedInt64(o.Object, "spec", "replicas")
				got[o.GetName()] = int(replicas)
			}
		}
		assert.Equal(c, want, got)
	})
}

// awaitState requires every process to see ScaledObjects in a state.
func (f fixture) awaitState(want status.State, names ...string) {
	f.t.Helper()
	f.eventually(func(c *assert.CollectT) {
		for _, p := range f.Processes() {
			for _, name := range names {
				got, err := p.Model(f.t.Context(), name)
				require.NoError(c, err)
				assert.Equal(c, want, got.State, "%s has %+v", p.Name, got)
			}
		}
	})
}

// awaitSleep requires Deployments to come to zero, and Rouse to know it. Those
// of the examples start with one replica.
func (f fixture) awaitSleep(names ...string) {
	f.t.Helper()
	zero := sizes{}
	for _, name := range names {
		zero[name] = 0
	}
	f.awaitScale(deployments, zero)
	f.awaitState(status.Asleep, names...)
}

// requireUnavailable requires a model_unavailable that gives a cause. A request
// that is held instead gets heartbeats, and so the status 200.
func (f fixture) requireUnavailable(model, cause string) {
	f.t.Helper()
	var refusal *openai.Error
	require.ErrorAs(f.t, f.Chat(f.t.Context(), rig.Request{Model: model}).Err, &refusal)
	assert.Equal(f.t, http.StatusServiceUnavailable, refusal.StatusCode)
	assert.Equal(f.t, "model_unavailable", refusal.Code)
	assert.Contains(f.t, refusal.Message, cause)
}

// A reply is a response, read whole.
type reply struct {
	status int
	header http.Header
	body   string
}

var plainClient = &http.Client{Timeout: rig.Patience}

// send makes a request of Rouse. An empty host leaves the header as it is.
func (f fixture) send(t require.TestingT, method, host, path, body string) reply {
	req, err := http.NewRequestWithContext(f.t.Context(), method, f.URL()+path, strings.NewReader(body))
	require.NoError(t, err)
	req.Host = host
	resp, err := plainClient.Do(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	return reply{resp.StatusCode, resp.Header, string(text)}
}

// stream keeps requests open through Rouse until stop is called.
func (f fixture) stream(model string, count int) (stop func()) {
	ctx, cancel := context.WithCancel(f.t.Context())
	var open sync.WaitGroup
	for range count {
		open.Go(func() {
			assert.ErrorIs(f.t, f.Chat(ctx, rig.Request{Model: model, Tokens: rig.Endless}).Err, context.Canceled)
		})
	}
	f.t.Cleanup(open.Wait)
	return func() {
		cancel()
		open.Wait()
	}
}

// occupy keeps requests open on a workload's only pod until the test ends. They
// go past Rouse, which can learn of them from the pod's metrics alone.
func (f fixture) occupy(app string, count int) {
	f.t.Helper()
	var ip string
	f.eventually(func(c *assert.CollectT) {
		list, err := shared.Dynamic.Resource(pods).Namespace(f.Namespace).List(f.t.Context(),
			metav1.ListOptions{LabelSelector: "app=" + app, FieldSelector: "status.phase=Running"})
		require.NoError(c, err)
		require.Equal(c, 1, len(list.Items))
		require.Nil(c, list.Items[0].GetDeletionTimestamp())
		ip, _, _ = unstructured.NestedString(list.Items[0].Object, "status", "podIP")
	})
	var open sync.WaitGroup
	f.t.Cleanup(open.Wait)
	for range count {
		body := strings.NewReader(fmt.Sprintf(`{"max_tokens": %d}`, rig.Endless))
		req, err := http.NewRequestWithContext(f.t.Context(), http.MethodPost, "http://"+ip+":8000/v1/chat/completions", body)
		require.NoError(f.t, err)
		open.Go(func() {
			resp, err := http.DefaultClient.Do(req)
			if err == nil {
				_ = resp.Body.Close()
			}
			assert.ErrorIs(f.t, err, context.Canceled)
		})
	}
}
