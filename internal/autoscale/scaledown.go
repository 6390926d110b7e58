package autoscale

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/rouse-scaler/rouse/internal/autoscale/removal"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

const (
	removeTimeout = 5 * time.Second
	removePause   = 2 * time.Second // After a failure, and between two looks at pods that are slow to go.
)

// A Remover changes workloads and their pods.
type Remover interface {
	// Mark has a pod be the first that its workload removes, or takes that back.
	Mark(ctx context.Context, w *catalog.Workload, pod string, marked bool) error
	// Lower lowers the replicas to so many. Unless from is zero, it does so only if
	// they are still from.
	Lower(ctx context.Context, w *catalog.Workload, from, to int) (lowered bool, err error)
	Replicas(ctx context.Context, w *catalog.Workload) (int, error)
}

// A Downscaler is the actuator of --direct-scale-down. It has pods drained, marks
// them, and lowers their workload. Only the leader acts, and it goes by what it
// finds, so that a successor can take up or undo a scale-down at any step.
type Downscaler struct {
	autoscaler *Autoscaler
	remover    Remover
	loads      func(*catalog.Model, time.Time) map[string]model.PodLoad
	writes     sync.WaitGroup

	mu       sync.Mutex
	descents map[model.Ref]*descent
}

// NewDownscaler returns an actuator, whose Wait must be called after the last Apply.
func NewDownscaler(a *Autoscaler, r Remover, loads func(*catalog.Model, time.Time) map[string]model.PodLoad) *Downscaler {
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
	at, may := s.descents[w.Ref], allowed(w)
	switch {
	case at != nil && at.stalled:
		return 0
	case d.spareVariant() && may.ToZero:
		return status.Replicas
	case d.Replicas == 0, may.Some == model.NoRemoval:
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
		s.descents[w.Ref] = at
	}
	at.renew(d.Replicas, a.Pools.Leading(), now)
	target := at.target(d, status, a.Urgent(d), now)
	step := at.next(d, status, target, func() map[string]model.PodLoad { return s.loads(w.Model, now) }, now)
	at.removed = slices.DeleteFunc(at.removed, func(pod string) bool { return !owns(w, pod) })
	switch {
	case at.writing:
		at.missed = true // Its pods must stay drained until the write is done.
	case len(at.removed) > 0:
		a.setDrain(w, slices.Concat(at.removed, step.Drain))
		s.checkRemoved(ctx, at, w, len(status.Owned), now)
	case !at.leading || !a.config.Demand.Settled():
		a.setDrain(w, nil)
	default:
		a.setDrain(w, step.Drain)
		if !now.Before(at.retryAt) {
			s.take(ctx, at, w, marked(status), step)
		}
	}
}

// take starts a step's next write. The replicas are lowered only once the marks can
// be seen, as by then the ReplicaSet and the other scalers have seen them too.
func (s *Downscaler) take(ctx context.Context, at *descent, w *catalog.Workload, have []string, step removal.Step) {
	mark := slices.DeleteFunc(slices.Clone(step.Mark), func(pod string) bool { return slices.Contains(have, pod) })
	unmark := slices.DeleteFunc(have, func(pod string) bool { return slices.Contains(step.Mark, pod) })
	switch {
	case len(mark)+len(unmark) > 0:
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
				s.autoscaler.config.Log.Info("scaled down directly", zap.Stringer("object", w.Ref), zap.Int("to", step.To), zap.Strings("pods", step.Removes()))
				s.mu.Lock()
				defer s.mu.Unlock()
				at.removed, at.checkAt = step.Removes(), time.Now().Add(removePause)
			}
			return err
		})
	}
}

// checkRemoved takes the removed pods back if the workload has been raised again
// before its controller got to them. A StatefulSet deletes them one by one.
func (s *Downscaler) checkRemoved(ctx context.Context, at *descent, w *catalog.Workload, pods int, now time.Time) {
	if now.Before(at.checkAt) {
		return
	}
	at.checkAt = now.Add(removePause)
	s.write(ctx, at, w, func(ctx context.Context) error {
		replicas, err := s.remover.Replicas(ctx, w)
		if err == nil && replicas >= pods {
			s.mu.Lock()
			defer s.mu.Unlock()
			at.removed = nil
		}
		return err
	})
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
