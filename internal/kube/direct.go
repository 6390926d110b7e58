package kube

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

const (
	// interval is how often every model is looked at. A wake does not wait for it.
	interval = 400 * time.Millisecond
	// timeout is short, since a push to KEDA waits for the write.
	timeout = time.Second
	// pause is the least time between attempts at one size, so that a workload
	// whose owner keeps undoing them is not fought over.
	pause = 2 * time.Second
)

// A DirectScaler writes to /scale.
type DirectScaler struct {
	Client  dynamic.Interface
	Catalog *catalog.Catalog
	// Desired returns a live object's replicas.
	Desired func(*catalog.Workload) int
	Log     *zap.Logger
	// Woken takes the models that may need waking.
	Woken chan model.Key

	mu       sync.Mutex
	attempts map[model.Ref]*attempt
	failures map[model.Ref]error // Of the last write to each.
}

type attempt struct {
	replicas int
	at       time.Time
	done     chan struct{}
}

// Run raises workloads as they need it, until ctx ends.
func (r *DirectScaler) Run(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	review := func(o *catalog.Workload) {
		if !o.Live() {
			return
		}
		if n := r.Desired(o); wanted(o, n) {
			wg.Go(func() { r.Raise(ctx, o, n) })
		}
	}
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case key := <-r.Woken:
			if o := r.Catalog.Table().Model(key); o != nil {
				for _, v := range o.Variants {
					review(v)
				}
			}
		case <-ticker.C:
			r.forget()
			for o := range r.Catalog.Table().Workloads() {
				review(o)
			}
		}
	}
}

// wanted leaves alone an object that KEDA could not or would not scale up either.
func wanted(o *catalog.Workload, replicas int) bool {
	return o.Scale.Resource != "" && o.Problem() == nil && o.WakeErr == nil && min(replicas, o.Scale.MaxReplicas) > o.Status().Replicas
}

// Raise returns once o has at least that many replicas, or that has failed.
// A push must come after it: KEDA answers one by writing 1, from a reading that
// may be older than a write that is still under way.
func (r *DirectScaler) Raise(ctx context.Context, o *catalog.Workload, replicas int) {
	if !wanted(o, replicas) {
		return
	}
	a, mine := r.begin(o.Ref, replicas)
	if !mine {
		<-a.done
		return
	}
	defer close(a.done)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := r.write(ctx, o, int64(min(replicas, o.Scale.MaxReplicas)))
	for apierrors.IsConflict(err) && ctx.Err() == nil {
		err = r.write(ctx, o, int64(min(replicas, o.Scale.MaxReplicas)))
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil {
		delete(r.failures, o.Ref)
		return
	}
	if r.failures[o.Ref] == nil {
		r.Log.Warn("cannot scale directly; KEDA and the HPA will, more slowly", zap.Stringer("object", o.Ref), zap.Error(err))
	}
	r.failures[o.Ref] = err
}

func (r *DirectScaler) begin(ref model.Ref, replicas int) (a *attempt, mine bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if a := r.attempts[ref]; a != nil && a.replicas >= replicas && time.Since(a.at) < pause {
		return a, false
	}
	if r.attempts == nil {
		r.attempts, r.failures = map[model.Ref]*attempt{}, map[model.Ref]error{}
	}
	r.attempts[ref] = &attempt{replicas, time.Now(), make(chan struct{})}
	return r.attempts[ref], true
}

func (r *DirectScaler) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for ref, a := range r.attempts {
		if time.Since(a.at) >= pause {
			delete(r.attempts, ref)
		}
	}
	maps.DeleteFunc(r.failures, func(ref model.Ref, _ error) bool { return r.Catalog.Table().Workload(ref) == nil })
}

// write names the version that it read, so it cannot lower what another has
// raised in between.
func (r *DirectScaler) write(ctx context.Context, o *catalog.Workload, replicas int64) error {
	target := o.Scale
	client := r.Client.Resource(schema.GroupVersionResource{Group: target.Group, Version: target.Version, Resource: target.Resource}).Namespace(o.Ref.Namespace)
	scale, err := client.Get(ctx, target.Name, metav1.GetOptions{}, "scale")
	if err != nil {
		return err
	}
	current, _, _ := unstructured.NestedInt64(scale.Object, "spec", "replicas")
	if current >= replicas {
		return nil
	}
	scale.Object["spec"] = map[string]any{"replicas": replicas}
	if _, err = client.Update(ctx, scale, metav1.UpdateOptions{}, "scale"); err == nil {
		r.Log.Info("scaled directly", zap.Stringer("object", o.Ref), zap.Int64("from", current), zap.Int64("to", replicas))
	}
	return err
}

// Err returns the failure of a workload whose last write failed, or nil.
func (r *DirectScaler) Err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.failures) == 0 {
		return nil
	}
	first := slices.MinFunc(slices.Collect(maps.Keys(r.failures)), func(a, b model.Ref) int { return cmp.Compare(a.String(), b.String()) })
	return fmt.Errorf("%s: %w", first, r.failures[first])
}
