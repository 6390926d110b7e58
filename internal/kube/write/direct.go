package write

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/rouse-scaler/rouse/internal/autoscale"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/kube"
	"github.com/rouse-scaler/rouse/internal/model"
)

const (
	// raiseTimeout is short, since a push to KEDA waits for the write.
	raiseTimeout = time.Second
	// raisePause is the least time between attempts at one size, so that Rouse
	// does not fight an owner that keeps undoing them.
	raisePause = 2 * time.Second
	// kedaLag is how far KEDA's cache of the workloads may be behind a write.
	kedaLag = time.Second
)

// A DirectScaler is the actuator of --direct-scale. It writes to /scale, to raise
// a workload without waiting for the HPA.
type DirectScaler struct {
	client  *kube.Client
	catalog *catalog.Catalog
	log     *zap.Logger
	writes  sync.WaitGroup

	mu       sync.Mutex
	attempts map[model.Ref]*attempt // The last for each workload.
	failures map[model.Ref]error    // Of the last write to each.
}

type attempt struct {
	replicas int
	at       time.Time
	done     chan struct{}
}

// NewDirectScaler returns a scaler, whose Wait must be called after the last Apply.
func NewDirectScaler(client *kube.Client, c *catalog.Catalog, log *zap.Logger) *DirectScaler {
	return &DirectScaler{client: client, catalog: c, log: log, attempts: map[model.Ref]*attempt{}, failures: map[model.Ref]error{}}
}

// Apply starts to raise a workload that is below its decision.
func (s *DirectScaler) Apply(ctx context.Context, d autoscale.Decision) {
	if raiseTo(d) > 0 {
		s.writes.Go(func() { s.Raise(ctx, d) })
	}
}

// Wait returns when the writes that Apply started have ended.
func (s *DirectScaler) Wait() { s.writes.Wait() }

// raiseTo returns zero for a workload that is large enough, or that KEDA could
// not or would not scale up either.
func raiseTo(d autoscale.Decision) int {
	w := d.Workload
	if n := min(d.Replicas, w.Scale.MaxReplicas); w.Scale.Resource != "" && w.Scalable() && w.WakeErr == nil && n > w.Status().Replicas {
		return n
	}
	return 0
}

// BeforePush returns once KEDA can be told of a wake. It answers a push by writing 1 if its
// cache has the workload at 0, and so would take away all but one of the replicas just raised.
func (s *DirectScaler) BeforePush(ctx context.Context, d autoscale.Decision) {
	s.Raise(ctx, d)
	s.mu.Lock()
	last := s.attempts[d.Workload.Ref]
	failed := s.failures[d.Workload.Ref] != nil
	s.mu.Unlock()
	if last == nil || failed || last.replicas == 1 {
		return
	}
	select {
	case <-time.After(time.Until(last.at.Add(kedaLag))):
	case <-ctx.Done():
	}
}

// Raise returns once the workload has at least its decision's replicas, or that has failed.
func (s *DirectScaler) Raise(ctx context.Context, d autoscale.Decision) {
	w, replicas := d.Workload, raiseTo(d)
	if replicas == 0 {
		return
	}
	a, mine := s.begin(w.Ref, replicas)
	if !mine {
		<-a.done
		return
	}
	defer close(a.done)
	ctx, cancel := context.WithTimeout(ctx, raiseTimeout)
	defer cancel()
	err := s.write(ctx, w, replicas)

	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		delete(s.failures, w.Ref)
		return
	}
	if s.failures[w.Ref] == nil {
		s.log.Warn("cannot scale directly; KEDA and the HPA will, more slowly", zap.Stringer("object", w.Ref), zap.Error(err))
	}
	s.failures[w.Ref] = err
}

func (s *DirectScaler) begin(ref model.Ref, replicas int) (a *attempt, mine bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if a := s.attempts[ref]; a != nil && a.replicas >= replicas && time.Since(a.at) < raisePause {
		return a, false
	}
	s.attempts[ref] = &attempt{replicas, time.Now(), make(chan struct{})}
	return s.attempts[ref], true
}

// write never lowers what another has raised in between.
func (s *DirectScaler) write(ctx context.Context, w *catalog.Workload, replicas int) error {
	from, wrote, err := Writer{s.client}.rescale(ctx, scaleOf(w), targetOf(w), replicas, func(current int) bool { return current < replicas })
	if wrote {
		s.log.Info("scaled directly", zap.Stringer("object", w.Ref), zap.Int("from", from), zap.Int("to", replicas))
	}
	return err
}

// Err returns the failure of the first workload whose last write failed, or nil.
func (s *DirectScaler) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for w := range s.catalog.Table().Workloads() {
		if err := s.failures[w.Ref]; err != nil {
			return fmt.Errorf("%s: %w", w.Ref, err)
		}
	}
	return nil
}

// Prune forgets the workloads that are gone, and returns how many they were.
func (s *DirectScaler) Prune(time.Time) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	table, before := s.catalog.Table(), len(s.attempts)
	maps.DeleteFunc(s.attempts, func(ref model.Ref, _ *attempt) bool { return table.Workload(ref) == nil })
	maps.DeleteFunc(s.failures, func(ref model.Ref, _ error) bool { return table.Workload(ref) == nil })
	return before - len(s.attempts)
}
