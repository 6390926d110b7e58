//go:build e2e

package cluster_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rouse-scaler/rouse/internal/fakemodel"
	"github.com/rouse-scaler/rouse/test/cluster"
)

const workload = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: llama}
spec:
  replicas: 0
  selector: {matchLabels: {app: llama}}
  template:
    metadata:
      labels: {app: llama}
      annotations: {fake.rouse.test/load-time: 300ms, fake.rouse.test/token-interval: 10ms}
    spec:
      containers:
        - name: server
          image: fake
          args: [--served-model-name, llama]
          ports: [{containerPort: 9000}]
          lifecycle: {preStop: {sleep: {seconds: 6}}}
---
apiVersion: v1
kind: Service
metadata: {name: llama}
spec: {selector: {app: llama}, ports: [{port: 9000}]}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: llama}
spec:
  scaleTargetRef: {name: llama}
  pollingInterval: 1
  cooldownPeriod: 1
  triggers:
    - type: metrics-api
      metadata: {url: %q, valueLocation: demand, targetValue: "1"}
`

func TestSmoke(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	c, err := cluster.Start(ctx, cluster.Options{Dir: t.ArtifactDir()})
	require.NoError(t, err)
	defer func() { assert.NoError(t, c.Close()) }()
	t.Log("the cluster is up")

	var demand atomic.Int64
	metrics := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"demand": %d}`, demand.Load())
	}))
	defer metrics.Close()
	require.NoError(t, c.Apply(ctx, fmt.Sprintf(workload, metrics.URL)))
	changes, err := c.WatchReplicas(ctx, "default", "llama")
	require.NoError(t, err)
	expectReplicas := func(want int) {
		t.Helper()
		change, ok := <-changes
		require.True(t, ok, "replicas never became %d", want)
		require.Equal(t, want, change.Replicas)
	}
	expectReplicas(0)

	t.Log("KEDA wakes a pod, which answers")
	demand.Store(1)
	expectReplicas(1)
	pod := awaitEndpoints(ctx, t, c, 1)[0]
	assert.Contains(t, readAll(t, chat(t, pod, `{"model": "llama", "max_tokens": 5}`)), fakemodel.Answer(5))

	t.Log("the HPA scales on through KEDA's adapter")
	demand.Store(2)
	expectReplicas(2)
	awaitEndpoints(ctx, t, c, 2)

	t.Log("pods outlive the API server, and scaling resumes when it is back")
	c.StopAPIServer()
	_, err = c.Replicas(ctx, "default", "llama")
	require.Error(t, err)
	assert.Contains(t, readAll(t, chat(t, pod, `{"model": "llama", "max_tokens": 5}`)), fakemodel.Answer(5))
	require.NoError(t, c.StartAPIServer(ctx))
	t.Log("the API server is back")
	demand.Store(3)
	expectReplicas(3)
	awaitEndpoints(ctx, t, c, 3)

	t.Log("a deleted pod finishes its stream, and then is removed")
	stream := chat(t, pod, `{"model": "llama", "max_tokens": 400, "stream": true}`)
	demand.Store(0)
	expectReplicas(0)
	assert.Contains(t, readAll(t, stream), "data: [DONE]")
	_, err = c.Kubectl(ctx, "", "wait", "--for=delete", "pods", "--selector=app=llama")
	require.NoError(t, err)
	assert.Equal(t, fakemodel.Stats{Started: 3, Completed: 3, PeakOpen: 1}, c.Stats("default", "llama"))

	t.Log("a service account is held to its RBAC")
	kubeconfig, err := c.ServiceAccountKubeconfig(ctx, "default", "default")
	require.NoError(t, err)
	_, err = c.Kubectl(ctx, "", "--kubeconfig="+kubeconfig, "get", "pods")
	require.ErrorContains(t, err, `"system:serviceaccount:default:default" cannot list`)
}

// awaitEndpoints returns the addresses of llama's ready pods, once there are so many.
func awaitEndpoints(ctx context.Context, t *testing.T, c *cluster.Cluster, want int) (ready []string) {
	t.Helper()
	api := c.Dynamic.Resource(discoveryv1.SchemeGroupVersion.WithResource("endpointslices")).Namespace("default")
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		list, err := api.List(ctx, metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=llama"})
		require.NoError(t, err)
		data, err := list.MarshalJSON()
		require.NoError(t, err)
		var slices discoveryv1.EndpointSliceList
		require.NoError(t, json.Unmarshal(data, &slices))

		ready = nil
		for _, slice := range slices.Items {
			for _, endpoint := range slice.Endpoints {
				if *endpoint.Conditions.Ready {
					ready = append(ready, fmt.Sprintf("%s:%d", endpoint.Addresses[0], *slice.Ports[0].Port))
				}
			}
		}
		require.Len(t, ready, want)
	}, time.Minute, 50*time.Millisecond)
	return ready
}

func chat(t *testing.T, addr, body string) io.ReadCloser {
	t.Helper()
	resp, err := http.Post("http://"+addr+"/v1/chat/completions", "application/json", strings.NewReader(body))
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, resp.StatusCode)
	return resp.Body
}

func readAll(t *testing.T, answer io.ReadCloser) string {
	t.Helper()
	defer func() { _ = answer.Close() }()
	body, err := io.ReadAll(answer)
	require.NoError(t, err)
	return string(body)
}
