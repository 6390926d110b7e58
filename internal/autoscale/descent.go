package autoscale

import (
	"math"
	"time"

	"github.com/rouse-scaler/rouse/internal/autoscale/policy"
	"github.com/rouse-scaler/rouse/internal/autoscale/removal"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

const (
	// A scale-down that has made no progress for this long is left to the HPA, so
	// that a missing right or leader cannot keep the pods for good.
	stallTimeout   = 15 * time.Second
	rolloutTimeout = 10 * time.Minute
	// hpaMargin covers a few of the HPA's rounds, on either side of its window.
	hpaMargin = 45 * time.Second
)

// A descent is the progress of one workload towards a smaller size. The
// Downscaler's mutex guards it.
type descent struct {
	need     policy.Peak
	replicas int
	rolling  bool
	progress time.Time // When no step was due, or a pod was last seen to drain.
	stalled  bool
	least    int // The lowest need since no step was due.
	leading  bool

	// removed are the pods that the replicas no longer cover, and that are not yet
	// terminating. They must stay drained even if demand returns.
	removed []string
	checkAt time.Time

	writing, missed bool // missed means that a decision came during the write.
	failure         error
	retryAt         time.Time
}

// Urgent reports whether a workload's spare replicas are to go without waiting for
// any timer: it was put to sleep, its own idleTimeout has passed, or its pool has a
// use for their GPUs.
func (a *Autoscaler) Urgent(d Decision) bool {
	w := d.Workload
	switch {
	case d.Reason.Activity == policy.Slept, d.idledOut():
		return true
	case w.Group == nil || d.Replicas >= w.Status().Counts.Running:
		return false
	}
	return d.Reason.Basis == policy.ByPool || a.Pools.Allocation(w.Group).Park.OutOfService() || a.Pools.tight(a.config.Catalog.Table(), w.Settings.Pool)
}

// idledOut reports whether the model has said how long it may be idle, and has been so.
// Its cooldownPeriod can then be long enough to outlast an outage of the scalers.
func (d Decision) idledOut() bool {
	hasTimeout := !d.Workload.SizedBy.Settings.Resident
	return hasTimeout && d.Replicas == 0 && d.Reason.Activity == policy.Idle
}

// spareVariant reports whether the model is in use, but needs only its other variants.
// KEDA would stop this one with requests on it.
func (d Decision) spareVariant() bool {
	w := d.Workload
	return d.Replicas == 0 && d.Reason.Activity.Awake() && len(w.Model.Variants) > 1 && w.Group == nil
}

// target returns the size that the workload may be lowered to now. Unless that is
// urgent, Rouse keeps the HPA's pace, and leaves a model with no idleTimeout to KEDA's cooldown.
func (at *descent) target(d Decision, status *catalog.Status, urgent bool, now time.Time) int {
	w, window := d.Workload, d.Workload.Scale.Down.Stabilization
	if w.Scale.Down.ByHPA {
		window = min(window, hpaMargin) // The HPA's own begins once the pods are drained.
	}
	// The window starts at the size that is found, and again whenever anyone raises it.
	if status.Replicas > at.replicas {
		at.need.Add(float64(status.Replicas), now, window)
	}
	at.replicas = status.Replicas
	at.need.Add(float64(d.Replicas), now, window)

	target := int(at.need.Value())
	if urgent {
		target = d.Replicas
	} else if d.Replicas == 0 && !d.spareVariant() || d.Demand.Held > 0 {
		return math.MaxInt
	}
	if target = max(target, w.Settings.MinReplicaCount, d.Scheduled); target > 0 {
		return max(target, w.Settings.MinActiveCount)
	}
	return 0
}

// renew gives a descent its time afresh if the need has fallen further, or this scaler
// has begun to lead. What stalled it before may not do so now.
func (at *descent) renew(need int, leading bool, now time.Time) {
	if need < at.least || leading && !at.leading {
		at.progress = now
	}
	at.least, at.leading = min(at.least, need), leading
}

// next returns the next step towards target, and notes whether the descent has stalled.
func (at *descent) next(d Decision, status *catalog.Status, target int, getLoads func() map[string]model.PodLoad, now time.Time) removal.Step {
	w, may, size := d.Workload, allowed(d.Workload), status.Counts.Running
	if status.Rolling {
		size = status.Replicas // The surge goes by itself.
	}
	if target >= size || at.rolling && !status.Rolling {
		at.progress, at.stalled, at.least = now, false, d.Replicas
	}
	if at.rolling = status.Rolling; target >= size {
		return removal.Step{}
	}

	loads := getLoads()
	for _, p := range status.Pods {
		if load := loads[p.Name]; load.Draining && load.Open > 0 {
			at.progress = now
		}
	}
	timeout := stallTimeout
	if status.Rolling && w.Group == nil {
		timeout = rolloutTimeout
	}
	if may.ByHPA && target > 0 {
		timeout += may.Stabilization + hpaMargin
	}
	waited := now.Sub(at.progress)
	at.stalled = waited > timeout

	switch {
	case target == 0 && may.ToZero:
		steered := w.Settings.TakesRequests() && !w.Settings.ViaService
		return removal.All(status, loads, d.Demand.InFlight == 0 && (d.Demand.Undrained == 0 || !steered))
	case may.Some == model.NoRemoval:
		return removal.Step{}
	case waited > timeout+may.Stabilization+hpaMargin:
		// The HPA has not acted either, as for a change within its tolerance. The
		// pods are paid for, so they may as well serve.
		return removal.Step{}
	}
	step := removal.Some(may.Some, w.Scale.Name, status, loads, max(target, w.Settings.MinActiveCount, 1))
	step.Lower = step.Lower && !may.ByHPA
	return step
}
