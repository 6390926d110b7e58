package disrupt

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rouse-scaler/rouse/test/rig"
)

// A Disruption is a way in which pods are taken away.
type Disruption struct {
	Name string
	// Removes is how many of the model's pods go.
	Removes int
	// begin is given the name of a pod that is streaming.
	begin func(ctx context.Context, m *Model, busy string) error
}

// ScaleDown has Rouse's own number fall to replicas.
func ScaleDown(replicas int) Disruption {
	return Disruption{"scale-down", Pods - replicas, func(ctx context.Context, m *Model, _ string) error { return m.resize(ctx, replicas) }}
}

// Rollout does what "kubectl rollout restart" does.
func Rollout() Disruption {
	return Disruption{"rollout", Pods, func(ctx context.Context, m *Model, _ string) error {
		patch := fmt.Appendf(nil, `{"spec": {"template": {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": %q}}}}}`, time.Now().Format(time.RFC3339))
		deployments := m.rig.Dynamic.Resource(appsv1.SchemeGroupVersion.WithResource("deployments")).Namespace(m.in.Namespace)
		_, err := deployments.Patch(ctx, m.name, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	}}
}

// Eviction evicts a busy pod, as a node drain does.
func Eviction() Disruption {
	return Disruption{"eviction", 1, func(ctx context.Context, m *Model, busy string) error {
		eviction := &unstructured.Unstructured{Object: rig.Fields{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": rig.Fields{"name": busy}}}
		_, err := m.podAPI().Create(ctx, eviction, metav1.CreateOptions{}, "eviction")
		return err
	}}
}
