//go:build e2e

package e2e

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/admin/status"
)

const kserveYAML = `
apiVersion: apps/v1
kind: Deployment
metadata:
  name: %[1]s-predictor
  labels: {serving.kserve.io/inferenceservice: %[1]s, component: predictor}
spec:
  replicas: 0
  selector: {matchLabels: {app: isvc.%[1]s-predictor}}
  template:
    metadata:
      labels: {app: isvc.%[1]s-predictor}
      annotations: {fake.rouse.test/token-interval: 200ms}
    spec:
      containers:
        - name: kserve-container
          image: fake
          args: [--served-model-name=%[1]s]
          ports: [{containerPort: 8080}]
---
apiVersion: v1
kind: Service
metadata: {name: %[1]s-predictor}
spec:
  selector: {app: isvc.%[1]s-predictor}
  ports: [{name: %[1]s-predictor, port: 80, targetPort: 8080}]
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: %[1]s-predictor}
spec:
  scaleTargetRef: {name: %[1]s-predictor}
  minReplicaCount: %[3]d
  maxReplicaCount: %[4]d
  triggers:
    - type: external
      metadata:
        scalerAddress: %[5]s
        metricQuery: 'sum(%[6]s{namespace="%[2]s", deployment="%[1]s-predictor"})'
        targetValue: %[7]q
`

// A kserveService is the InferenceService of kserve.yaml, with the fields that
// are set here changed.
type kserveService struct{ name, query, target, operation string }

// generate returns the objects that KServe would make of a service.
func (f fixture) generate(s kserveService) objects {
	predictor := func(path ...any) map[string]any {
		return at(example(f.t, "kserve.yaml")[0], append([]any{"spec", "predictor"}, path...)...)
	}
	bounds := predictor()
	metric := predictor("autoScaling", "metrics", 0, "podmetric", "metric")
	target := predictor("autoScaling", "metrics", 0, "podmetric", "target")
	all := parseObjects(f.t, fmt.Sprintf(kserveYAML, s.name, f.Namespace, bounds["minReplicas"], bounds["maxReplicas"],
		metric["serverAddress"], cmp.Or(s.query, metric["query"].(string)), cmp.Or(s.target, target["value"].(string))))
	if s.operation != "" {
		settingsOf(all.ofKind("ScaledObject")[0])["operationOverTime"] = s.operation
	}
	return all.hurry()
}

func TestKServeIsSizedByItsMetric(t *testing.T) {
	t.Parallel()
	f := install(t, small("--window=2s"))
	f.create(slices.Concat(f.generate(kserveService{name: "qwen"}), f.generate(kserveService{name: "milli", target: "500m"})))
	f.awaitSleep("qwen-predictor", "milli-predictor")
	qwen := f.watch("qwen-predictor")

	assert.NotEmpty(t, f.chat("qwen").Header.Get("X-Rouse-Held-Ms"))
	// By their rate, these nine would call for the maximum of four.
	stopQwen, stopMilli := f.stream("qwen", 9), f.stream("milli", 1)
	f.awaitScale(deployments, sizes{"qwen-predictor": 3, "milli-predictor": 2})
	stopQwen()
	stopMilli()
	f.awaitSleep("qwen-predictor", "milli-predictor")
	assert.Equal(t, 3, slices.Max(qwen.Sizes()))
}

func TestKServeOperations(t *testing.T) {
	t.Parallel()
	f := install(t, small("--window=1h"))
	var all objects
	var names []string
	for _, operation := range []string{"last_one", "avg", "min", "max", "rate", "count"} {
		name := strings.TrimSuffix(operation, "_one")
		all, names = append(all, f.generate(kserveService{name: name, target: "500m", operation: operation})...), append(names, name)
	}
	f.create(all)

	t.Log("the metric is 1")
	var stops []func()
	for _, name := range names {
		stops = append(stops, f.stream(name, 1))
	}
	for _, name := range names {
		f.awaitMetric(f.Activators, name, "rouse_requests_in_flight", 1)
	}
	f.awaitScale(deployments, sizes{"last-predictor": 2, "avg-predictor": 2, "max-predictor": 2, "rate-predictor": 1})

	t.Log("the metric is 0")
	for _, stop := range stops {
		stop()
	}
	f.awaitScale(deployments, sizes{
		"last-predictor": 1, "avg-predictor": 1, "min-predictor": 1, "max-predictor": 2, "rate-predictor": 1, "count-predictor": 4,
	})
}

func TestKServeBadQuery(t *testing.T) {
	t.Parallel()
	f := install(t, small())
	// KServe pastes this in before braces of its own.
	f.createIn(f.Namespace, f.generate(kserveService{name: "qwen", query: `vllm:num_requests_running{model_name="qwen"}`}))
	form := fmt.Sprintf(`sum(METRIC{namespace=%q, deployment="qwen-predictor"})`, f.Namespace)
	f.awaitEvent("qwen-predictor", "metricQuery: .*"+regexp.QuoteMeta(form))
	f.requireUnavailable("qwen", "settings are invalid")
}

func TestKServeThatCannotWake(t *testing.T) {
	t.Parallel()
	f := install(t, small("--window=1s"))
	qwen := kserveService{name: "qwen"}
	f.create(f.generate(qwen))
	refuses := func(cause string) {
		t.Helper()
		f.awaitState(status.Unavailable, "qwen-predictor")
		f.requireUnavailable("qwen", cause)
	}
	wakes := func() {
		t.Helper()
		f.awaitSleep("qwen-predictor")
		f.chat("qwen")
		f.awaitSleep("qwen-predictor")
	}

	for _, tt := range []struct{ kind, key, value, cause string }{
		{"scaledobject", "autoscaling.keda.sh/paused", "true", "paused"},
		{"scaledobject", "autoscaling.keda.sh/paused-replicas", "0", "paused"},
		{"deployment", "serving.kserve.io/stop", "True", "stopped"},
	} {
		t.Log(tt.key)
		f.kubectl("annotate", tt.kind, "qwen-predictor", tt.key+"="+tt.value)
		refuses(tt.cause)
		f.kubectl("annotate", tt.kind, "qwen-predictor", tt.key+"-")
		wakes()
	}

	t.Log("KServe completes a stop by deleting the objects")
	f.kubectl("delete", "scaledobject,service,deployment", "qwen-predictor")
	f.eventually(func(c *assert.CollectT) {
		got, err := f.Activators[0].Model(t.Context(), "qwen-predictor")
		require.NoError(c, err)
		assert.Contains(c, got.Error, "stopped")
	})
	refuses("stopped")
	f.create(f.generate(qwen))
	wakes()
}
