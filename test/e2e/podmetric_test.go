//go:build e2e

package e2e

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPodMetric(t *testing.T) {
	t.Parallel()
	f := install(t, small("--window=2s"))
	f.create(example(t, "pod-metric.yaml").hurry().simulate("max-concurrency", "1").simulate("token-interval", "200ms"))
	f.awaitSleep("phi-mini")
	history := f.watch("phi-mini")

	t.Log("ten requests in the pod's queue need three replicas")
	stop := f.stream("phi-mini", 1)
	f.awaitMetric(f.Activators, "phi-mini", "rouse_requests_in_flight", 1)
	f.occupy("phi-mini", 10)
	f.reach(history, 3)

	t.Log("they do not keep the model awake")
	stop()
	f.reach(history, 0)
	letKEDAAct()
	assert.Equal(t, 10, shared.Stats(f.Namespace, "phi-mini").Open)
	assert.Equal(t, 3, slices.Max(history.Sizes()))
	f.awaitSleep("phi-mini")
}
