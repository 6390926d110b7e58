package autoscale

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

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
	// hpaLead is how long before the HPA's own scale-down its pods are drained.
	hpaLead = 45 * time.Second

	removeTimeout = 5 * time.Second
	removePause   = 2 * time.Second // After a failure.
)

// A Remover changes workloads and their pods.
type Remover interface {
	// Mark has a pod be the first that its workload removes, or takes that back.
	Mark(ctx context.Context, w *catalog.Workload, pod string, marked bool) error
	// Lower lowers the replicas to so many. Unless from is zero, it does so only if
	// they are still from.
	Lower(ctx context.Context, w *catalog.Workload, from, to int) (lowered bool, err error)
}

// A Downscaler is the actuator of --direct-scale-down. It has pods drained, marks
// them, and lowers their workload. Only the leader acts, and it goes by what it
// finds, so that a successor can take up or undo a scale-down at any step.
type Downscaler struct {
	autoscaler *Autoscaler
	remover    Remover
	loads      func(model.Key, time.Time) map[string]model.PodLoad
	writes     sync.WaitGroup

	mu       sync.Mutex
	descents map[model.Ref]*descent
}

// A descent is the progress of one workload towards a smaller size.
type descent struct {
	need     policy.Peak
	progress time.Time // When no step was due, or a pod was last seen to drain.
	stalled  bool

	writing, missed bool // missed means that a decision came during the write.
	failure         error
	retryAt         time.Time
}

// NewDownscaler returns an actuator, whose Wait must be called after the last Apply.
func NewDownscaler(a *Autoscaler, r Remover, loads func(model.Key, time.Time) map[string]model.PodLoad) *Downscaler {
	return &Downscaler{autoscaler: a, remover: r, loads: loads, descents: map[model.Ref]*descent{}}
}

// Wait returns when the writes that Apply started have ended.
func (s *Downscaler) Wait() { s.writes.Wait() }

func allowed(w *catalog.Workload) model.ScaleDown {
	if w.Scale.Resource == "" || w.Paused || !w.Scalable() {
		return model.ScaleDown{}
	}
	return w.Scale.Down
}

// Floor returns the least number that KEDA may be told of a workload. It keeps the
// HPA from removing a pod of its own choice while Rouse drains another.
func (s *Downscaler) Floor(d Decision) int {
	w, status := d.Workload, d.Workload.Status()
	s.mu.Lock()
	defer s.mu.Unlock()
	if at := s.descents[w.Ref]; d.Replicas == 0 || !allowed(w).Some.Direct() || at != nil && at.stalled {
		return 0
	}
	return min(status.Replicas, len(status.Owned)-len(marked(status)))
}

func marked(s *catalog.Status) (names []string) {
	for _, p := range s.Owned {
		if p.Marked {
			names = append(names, p.Name)
		}
	}
	return names
}

// Apply takes the next step of a workload's scale-down, or undoes one that is no longer wanted.
func (s *Downscaler) Apply(ctx context.Context, d Decision) {
	a, w, status, now := s.autoscaler, d.Workload, d.Workload.Status(), time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	at := s.descents[w.Ref]
	if at == nil {
		at = &descent{progress: now}
		at.need.Add(float64(status.Replicas), now, 0) // Its past is unknown, which is not zero.
		s.descents[w.Ref] = at
	}
	step := s.nextStep(at, d, status, now)
	if at.writing {
		at.missed = true // Its pods must stay drained until the write is done.
		return
	}
	if !a.Pools.Leading() || !a.config.Demand.Settled() {
		a.setDrain(w, nil, now)
		return
	}
	// A ReplicaSet that has yet to remove its marked pods must find them as they were.
	if w.Scale.Down.Some != model.ByOrdinal && len(status.Owned) > status.Replicas && !status.Rolling && marked(status) != nil {
		return
	}
	a.setDrain(w, step.Drain, now)

	have := marked(status)
	mark := slices.DeleteFunc(slices.Clone(step.Mark), func(pod string) bool { return slices.Contains(have, pod) })
	unmark := slices.DeleteFunc(have, func(pod string) bool { return slices.Contains(step.Mark, pod) })
	switch {
	case now.Before(at.retryAt):
	case len(mark)+len(unmark) > 0:
		// The replicas are lowered only when the marks are seen, as by then the
		// ReplicaSet and the other scalers have seen them too.
		s.write(ctx, at, w, func(ctx context.Context) error {
			for _, pod := range slices.Concat(unmark, mark) {
				if err := s.remover.Mark(ctx, w, pod, slices.Contains(mark, pod)); err != nil {
					return err
				}
			}
			return nil
		})
	case step.Lower:
		s.write(ctx, at, w, func(ctx context.Context) error {
			lowered, err := s.remover.Lower(ctx, w, step.From, step.To)
			if lowered {
				a.config.Log.Info("scaled down directly", zap.Stringer("object", w.Ref), zap.Int("to", step.To), zap.Strings("pods", step.Mark))
			}
			return err
		})
	}
}

// nextStep also notes whether the descent has stalled.
func (s *Downscaler) nextStep(at *descent, d Decision, status *catalog.Status, now time.Time) (step removal.Step) {
	w, may := d.Workload, allowed(d.Workload)
	target, size := at.target(d, now), status.Counts.Running
	if status.Rolling {
		size = status.Replicas // The surge goes by itself.
	}
	if target >= size {
		at.progress, at.stalled = now, false
		return step
	}
	loads := s.loads(w.Key(), now)
	switch {
	case target == 0 && may.ToZero:
		steered := w.Settings.TakesRequests() && !w.Settings.ViaService
		step = removal.All(status, loads, d.Demand.InFlight == 0 && (d.Demand.Undrained == 0 || !steered))
	case may.Some != model.NoRemoval:
		step = removal.Some(may.Some, w.Scale.Name, status, loads, max(target, w.Settings.MinActiveCount, 1))
	}

	for _, p := range status.Owned {
		if load := loads[p.Name]; load.Draining && load.Open > 0 {
			at.progress = now
		}
	}
	timeout := stallTimeout
	if status.Rolling && w.Group == nil {
		timeout = rolloutTimeout
	}
	at.stalled = now.Sub(at.progress) > timeout
	return step
}

// target returns the size that the workload may be lowered to now. If someone waits
// for its GPUs, that is its decision. Otherwise Rouse keeps the HPA's pace, and leaves
// an idle model to KEDA's cooldown.
func (at *descent) target(d Decision, now time.Time) int {
	const never = 1 << 30
	w, window := d.Workload, d.Workload.Scale.Down.Stabilization
	if w.Scale.Down.Some == model.ByHPA {
		window -= hpaLead
	}
	at.need.Add(float64(d.Replicas), now, window)
	target := int(at.need.Value())
	if w.Group != nil || d.Reason.Activity == policy.Slept {
		target = d.Replicas
	} else if d.Replicas == 0 || d.Demand.Held > 0 {
		return never
	}
	if target = max(target, w.Settings.MinReplicaCount, d.Scheduled); target > 0 {
		return max(target, w.Settings.MinActiveCount)
	}
	return 0
}

// write runs a change of the cluster in the background. The caller holds the mutex.
func (s *Downscaler) write(ctx context.Context, at *descent, w *catalog.Workload, change func(context.Context) error) {
	config := s.autoscaler.config
	at.writing = true
	s.writes.Go(func() {
		limited, cancel := context.WithTimeout(ctx, removeTimeout)
		defer cancel()
		err := change(limited)

		s.mu.Lock()
		defer s.mu.Unlock()
		if err != nil {
			if at.retryAt = time.Now().Add(removePause); at.failure == nil && ctx.Err() == nil {
				config.Log.Warn("cannot scale down directly; KEDA and the HPA will, and may remove a busy pod", zap.Stringer("object", w.Ref), zap.Error(err))
			}
		}
		if at.missed {
			config.Changes.Add(w.SizedBy.Key)
		}
		at.writing, at.missed, at.failure = false, false, err
	})
}

// Err returns the failure of the first workload whose last write failed, or nil.
func (s *Downscaler) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for w := range s.autoscaler.config.Catalog.Table().Workloads() {
		if at := s.descents[w.Ref]; at != nil && at.failure != nil {
			return fmt.Errorf("%s: %w", w.Ref, at.failure)
		}
	}
	return nil
}

// Prune forgets the workloads that are gone, and returns how many they were.
func (s *Downscaler) Prune(time.Time) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	table, before := s.autoscaler.config.Catalog.Table(), len(s.descents)
	maps.DeleteFunc(s.descents, func(ref model.Ref, _ *descent) bool { return table.Workload(ref) == nil })
	return before - len(s.descents)
}
