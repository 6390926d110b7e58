package steer

import (
	"context"

	"github.com/rouse-scaler/rouse/internal/kube"
	"github.com/rouse-scaler/rouse/internal/kube/scaledobject"
	"github.com/rouse-scaler/rouse/internal/kube/write"
	"github.com/rouse-scaler/rouse/internal/model"
)

// Kubernetes is the real Cluster.
type Kubernetes struct{ write.Writer }

// ScaledObject implements Cluster.
func (k Kubernetes) ScaledObject(ctx context.Context, ref model.Ref) (*scaledobject.Object, error) {
	return kube.Get[scaledobject.Object](ctx, k.Client, kube.ScaledObjects, ref.Namespace, ref.Name)
}

// StopTarget implements Cluster.
func (k Kubernetes) StopTarget(ctx context.Context, o *scaledobject.Object) error {
	target := o.Spec.ScaleTargetRef.WithDefaults()
	scale, err := k.ScaleOf(ctx, target.APIVersion, target.Kind)
	if err != nil {
		return err
	}
	return k.Stop(ctx, scale, model.Ref{Namespace: o.Namespace, Name: target.Name})
}
