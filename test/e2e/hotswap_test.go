//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/rouse-scaler/rouse/test/cluster"
	"github.com/rouse-scaler/rouse/test/rig"
)

func TestHotSwapOfDeployments(t *testing.T) {
	t.Parallel()
	p := installPool(t)
	recipe := example(t, "pool.yaml")
	for _, o := range recipe.ofKind("ScaledObject") {
		settingsOf(o)["minStay"] = "1s"
	}
	p.create(recipe)
	p.takeTurns("coder", "writer", "coder")
	assert.Empty(t, p.warnings(t, "coder"))
	assert.Empty(t, p.warnings(t, "writer"))
}

// Here Rouse cannot watch the target, and learns of its size from the pods alone.
func TestHotSwapOfLLMKube(t *testing.T) {
	t.Parallel()
	require.NoError(t, installCRDs())
	p := installOnOneGPU(t, rig.Config{Args: []string{"--pool=main=1"}})
	for _, name := range []string{"coder", "writer"} {
		target, scaled := parseObjects(t, llmkubeService)[0], example(t, "llmkube.yaml").hurry()[0]
		target.SetName(name)
		scaled.SetName(name)
		at(scaled, "spec", "scaleTargetRef")["name"] = name
		settingsOf(scaled)["pool"], settingsOf(scaled)["minStay"] = "main", "1s"
		require.NoError(t, p.ApplyWorkload(t.Context(), rig.Model{Name: name, GPUs: 1, StopTime: time.Second}))
		p.create(objects{target, scaled})
	}
	p.playLLMKube()
	models := []string{"coder", "writer", "coder"}
	p.chatInTurn(models)

	// KEDA reads such a target's size from the API server, some time after it has asked the scaler. If a
	// stop falls in between, it starts the model once more. That pod must be gone before the next turn.
	const stops = 2
	assert.LessOrEqual(t, len(p.loads()), len(models)+stops)
	assert.Equal(t, models, slices.Compact(p.loads()))
	sameModel := func(a, b cluster.Claim) bool { return a.App == b.App }
	for _, turn := range slices.CompactFunc(p.gpu.Claims(), sameModel) {
		assert.False(t, turn.Refused, "%s began its turn before the GPU was free", turn.App)
	}
}

// takeTurns requires an answer from each model in turn, and one load for each.
func (p onePool) takeTurns(models ...string) {
	p.t.Helper()
	p.chatInTurn(models)
	assert.Equal(p.t, models, p.loads())
}

// chatInTurn requires an answer from each model, and then gives KEDA time to start any other pod.
func (p onePool) chatInTurn(models []string) {
	p.t.Helper()
	for _, model := range models {
		p.chat(model)
	}
	letKEDAAct()
}

// playLLMKube gives each InferenceService's size to the Deployment of its name,
// until the test ends.
func (f fixture) playLLMKube() {
	// To start at the very latest version takes a newer etcd than the cluster's.
	fromCache := metav1.ListOptions{ResourceVersion: "0"}
	changes, err := shared.Dynamic.Resource(inferenceServices).Namespace(f.Namespace).Watch(f.t.Context(), fromCache)
	require.NoError(f.t, err)
	var controller sync.WaitGroup
	f.t.Cleanup(controller.Wait)
	controller.Go(func() {
		for change := range changes.ResultChan() {
			service, ok := change.Object.(*unstructured.Unstructured)
			if !ok || change.Type == watch.Error {
				assert.Error(f.t, f.t.Context().Err(), "the watch broke: %v", change.Object)
				return
			}
			replicas, _, _ := unstructured.NestedInt64(service.Object, "spec", "replicas")
			_, err := shared.Dynamic.Resource(deployments).Namespace(f.Namespace).Patch(context.Background(), service.GetName(),
				types.MergePatchType, fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, replicas), metav1.PatchOptions{})
			assert.NoError(f.t, err)
		}
	})
}
