package write

import (
	"context"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/rouse-scaler/rouse/internal/autoscale/lifecycle"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/kube"
	"github.com/rouse-scaler/rouse/internal/model"
)

const deletionCost = "controller.kubernetes.io/pod-deletion-cost"

// A Driver changes workloads through their /scale, without waiting for KEDA and the HPA.
// It implements autoscale.Driver.
type Driver struct {
	Writer
	// Up is --direct-scale, and Down --direct-scale-down.
	Up, Down bool
	Log      *zap.Logger
}

// Rights are none that KEDA would not use itself.
func (d Driver) Rights(w *catalog.Workload) lifecycle.Rights {
	var rights lifecycle.Rights
	if w.Scale.Resource == "" {
		return rights
	}
	if d.Up && w.WakeErr == nil {
		rights.RaiseTo = w.Scale.MaxReplicas
	}
	if d.Down && !w.Paused {
		rights.ScaleDown = w.Scale.Down
	}
	return rights
}

// Raise never lowers what another has raised in between.
func (d Driver) Raise(ctx context.Context, w *catalog.Workload, to int) error {
	from, wrote, err := d.rescale(ctx, scaleOf(w), targetOf(w), to, func(current int) bool { return current < to })
	if wrote {
		d.Log.Info("scaled directly", zap.Stringer("object", w.Ref), zap.Int("from", from), zap.Int("to", to))
	}
	return err
}

// Lower leaves the choice of pods to the workload's controller, which follows the marks.
func (d Driver) Lower(ctx context.Context, w *catalog.Workload, a lifecycle.Action) (lowered bool, err error) {
	applies := func(current int) bool { return current > a.To && (a.From == 0 || current == a.From) }
	_, lowered, err = d.rescale(ctx, scaleOf(w), targetOf(w), a.To, applies)
	if lowered {
		d.Log.Info("scaled down directly",
			zap.Stringer("object", w.Ref), zap.Int("to", a.To), zap.Strings("pods", a.Pods))
	}
	return lowered, err
}

// Mark sets or removes a pod's deletion cost.
func (d Driver) Mark(ctx context.Context, w *catalog.Workload, pod string, marked bool) error {
	var cost *string
	if marked {
		cost = new(kube.MarkedCost)
	}
	ref := model.Ref{Namespace: w.Ref.Namespace, Name: pod}
	err := d.Annotate(ctx, kube.Pods, ref, map[string]*string{deletionCost: cost})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// Replicas reads them from the API server, and not from a cache.
func (d Driver) Replicas(ctx context.Context, w *catalog.Workload) (int, error) {
	replicas, _, err := d.rescale(ctx, scaleOf(w), targetOf(w), 0, func(int) bool { return false })
	return replicas, err
}

func scaleOf(w *catalog.Workload) kube.Resource {
	return kube.Resource{Group: w.Scale.Group, Version: w.Scale.Version, Name: w.Scale.Resource, Part: "scale"}
}

func targetOf(w *catalog.Workload) model.Ref {
	return model.Ref{Namespace: w.Ref.Namespace, Name: w.Scale.Name}
}
