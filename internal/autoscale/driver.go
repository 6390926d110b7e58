package autoscale

import (
	"context"

	"github.com/rouse-scaler/rouse/internal/autoscale/lifecycle"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/park"
)

// A Driver is a way to run replicas: Kubernetes, local processes or the replay's cluster.
// It only does as it is told, and shows the outcome in the catalog. It gets one call
// at a time for each workload, and none that its Rights do not allow.
type Driver interface {
	// Rights says what may be done to a workload. It must not block.
	Rights(w *catalog.Workload) lifecycle.Rights
	// Raise gives the workload at least so many replicas.
	Raise(ctx context.Context, w *catalog.Workload, to int) error
	// Mark has a pod be the first that its workload removes, or takes that back.
	Mark(ctx context.Context, w *catalog.Workload, pod string, marked bool) error
	// Lower carries out an action of that kind, whose pods have been drained.
	Lower(ctx context.Context, w *catalog.Workload, a lifecycle.Action) (lowered bool, err error)
	Replicas(ctx context.Context, w *catalog.Workload) (int, error)
}

// Servers calls model servers, as a *park.Client does.
type Servers interface {
	Asleep(context.Context, park.Server) (bool, error)
	Park(context.Context, park.Server) error
	Unpark(context.Context, park.Server) error
}
