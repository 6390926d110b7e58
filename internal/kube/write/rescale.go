// Package write has all of Rouse's changes to workloads, their pods and their ScaledObjects.
package write

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rouse-scaler/rouse/internal/kube"
	"github.com/rouse-scaler/rouse/internal/model"
)

// A Writer makes the changes through a client.
type Writer struct{ *kube.Client }

// rescale sets a workload's replicas, if those that it has pass a test. The write
// names the version that was tested, so it cannot undo another's.
func (c Writer) rescale(
	ctx context.Context, r kube.Resource, target model.Ref, to int, test func(current int) bool,
) (from int, wrote bool, err error) {
	client := c.Dynamic.Resource(r.GVR()).Namespace(target.Namespace)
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
		_, err = client.Update(ctx, scale, metav1.UpdateOptions{}, r.Part)
		if !apierrors.IsConflict(err) || ctx.Err() != nil {
			return int(current), err == nil, err
		}
	}
}

// Stop takes a workload to zero, through its /scale.
func (c Writer) Stop(ctx context.Context, scale kube.Resource, target model.Ref) error {
	_, _, err := c.rescale(ctx, scale, target, 0, func(current int) bool { return current > 0 })
	return err
}
