package kube

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// markedCost is the deletion cost of a pod that Rouse has chosen to go. It is
// unlikely to be anyone else's, so the choice can be told from it after a restart.
const markedCost = "-2147483647"

func scaleOf(w *catalog.Workload) Resource {
	return Resource{w.Scale.Group, w.Scale.Version, w.Scale.Resource, "scale"}
}

func targetOf(w *catalog.Workload) model.Ref {
	return model.Ref{Namespace: w.Ref.Namespace, Name: w.Scale.Name}
}

// rescale sets a workload's replicas, if those that it has pass a test. The write
// names the version that was tested, so it cannot undo another's.
func (c *Client) rescale(ctx context.Context, r Resource, target model.Ref, to int, test func(current int) bool) (from int, wrote bool, err error) {
	client := c.dynamic.Resource(r.gvr()).Namespace(target.Namespace)
	for {
		scale, err := client.Get(ctx, target.Name, metav1.GetOptions{}, r.Part)
		if err != nil {
			return 0, false, err
		}
		current, _, _ := unstructured.NestedInt64(scale.Object, "spec", "replicas")
		if !test(int(current)) {
			return int(current), false, nil
		}
		scale.Object["spec"] = map[string]any{"replicas": int64(to)}
		if _, err = client.Update(ctx, scale, metav1.UpdateOptions{}, r.Part); !apierrors.IsConflict(err) || ctx.Err() != nil {
			return int(current), err == nil, err
		}
	}
}

// Stop takes a workload to zero, through its /scale.
func (c *Client) Stop(ctx context.Context, scale Resource, target model.Ref) error {
	_, _, err := c.rescale(ctx, scale, target, 0, func(current int) bool { return current > 0 })
	return err
}

// Lower implements autoscale.Remover.
func (c *Client) Lower(ctx context.Context, w *catalog.Workload, from, to int) (lowered bool, err error) {
	_, lowered, err = c.rescale(ctx, scaleOf(w), targetOf(w), to, func(current int) bool { return current > to && (from == 0 || current == from) })
	return lowered, err
}

// Mark implements autoscale.Remover.
func (c *Client) Mark(ctx context.Context, w *catalog.Workload, pod string, marked bool) error {
	var cost *string
	if marked {
		cost = new(markedCost)
	}
	err := c.annotate(ctx, Pods, model.Ref{Namespace: w.Ref.Namespace, Name: pod}, map[string]*string{"controller.kubernetes.io/pod-deletion-cost": cost})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// Replicas implements autoscale.Remover.
func (c *Client) Replicas(ctx context.Context, w *catalog.Workload) (int, error) {
	replicas, _, err := c.rescale(ctx, scaleOf(w), targetOf(w), 0, func(int) bool { return false })
	return replicas, err
}
