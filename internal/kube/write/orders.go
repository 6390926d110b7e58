package write

import (
	"context"
	"strconv"
	"time"

	"github.com/rouse-scaler/rouse/internal/kube"
	"github.com/rouse-scaler/rouse/internal/kube/scaledobject"
	"github.com/rouse-scaler/rouse/internal/model"
)

// OrderWake has a workload keep at least so many replicas until a time.
func (c Writer) OrderWake(ctx context.Context, ref model.Ref, replicas int, until time.Time) error {
	return c.Annotate(ctx, kube.ScaledObjects, ref, map[string]*string{
		scaledobject.WakeUntilKey:    new(until.UTC().Format(time.RFC3339)),
		scaledobject.WakeReplicasKey: new(strconv.Itoa(replicas)),
		scaledobject.SleepKey:        nil,
	})
}

// OrderSleep has a workload stop once its requests have ended.
func (c Writer) OrderSleep(ctx context.Context, ref model.Ref, now time.Time) error {
	return c.Annotate(ctx, kube.ScaledObjects, ref, map[string]*string{
		scaledobject.WakeUntilKey:    nil,
		scaledobject.WakeReplicasKey: nil,
		scaledobject.SleepKey:        new(now.UTC().Format(time.RFC3339Nano)),
	})
}
