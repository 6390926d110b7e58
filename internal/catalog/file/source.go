// Package file fills the catalog from a YAML file, for use without a cluster.
package file

import (
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"sync"
	"time"

	"go.uber.org/atomic"
	"golang.org/x/sync/errgroup"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

const (
	maxChecks     = 256
	countInterval = 200 * time.Millisecond
	calmRounds    = 5
)

// A Source keeps a catalog in step with a model file.
type Source struct {
	Path     string
	Defaults model.Defaults
	Catalog  *catalog.Catalog
	// Check reports whether an endpoint answers at all, and whether it is ready.
	Check func(ctx context.Context, addr string, s *model.Settings) (up, ready bool)

	failure atomic.Error // Of the last load.

	writing  sync.Mutex // Held to write to the catalog, and for the fields below.
	content  catalog.Content
	mistakes map[model.Ref]error // In the trigger that KEDA last sent for an entry.
}

// Load reads the file into the catalog. On an error the catalog stays as it was.
func (s *Source) Load() error {
	err := s.load()
	s.failure.Store(err)
	return err
}

// Err says why the catalog does not match the file, or is nil.
func (s *Source) Err() error { return s.failure.Load() }

func (s *Source) load() error {
	data, err := os.ReadFile(s.Path)
	if err != nil {
		return fmt.Errorf("model file: %w", err)
	}
	content, err := Parse(data, s.Defaults)
	if err != nil {
		return fmt.Errorf("%s: %w", s.Path, err)
	}
	s.measure(content.Entries)
	s.writing.Lock()
	defer s.writing.Unlock()
	for i := range content.Entries {
		entry := &content.Entries[i]
		if known := s.Catalog.Table().Workload(entry.Ref); entry.Command != nil && known != nil && known.Command != nil {
			entry.Status, entry.Orders = *known.Status(), known.Orders
		}
	}
	s.content = content
	s.publish()
	return nil
}

// SetStatus tells the catalog of the processes of an entry that has a command.
func (s *Source) SetStatus(ref model.Ref, status catalog.Status) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if w := s.Catalog.Table().Workload(ref); w != nil && w.Command != nil {
		s.Catalog.SetStatus(ref, status)
	}
}

// SetOrders replaces the orders of an entry that has a command. They outlast a reload.
func (s *Source) SetOrders(ref model.Ref, orders model.Orders) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	i := slices.IndexFunc(s.content.Entries, func(e catalog.Entry) bool { return e.Ref == ref && e.Command != nil })
	if i < 0 {
		return fmt.Errorf("the model file has no entry %s with a command", ref)
	}
	s.content.Entries[i].Orders = orders
	s.republish()
	return nil
}

// republish is publish for content whose pods may have changed since it was loaded.
func (s *Source) republish() {
	for i, entry := range s.content.Entries {
		s.content.Entries[i].Status = *s.Catalog.Table().Workload(entry.Ref).Status()
	}
	s.publish()
}

// publish gives the catalog the file's content, and the triggers' mistakes.
func (s *Source) publish() {
	mistakes := map[model.Ref]error{}
	for i := range s.content.Entries {
		entry := &s.content.Entries[i]
		entry.Invalid = s.mistakes[entry.Ref]
		if entry.LastGood = entry.Invalid != nil; entry.LastGood {
			mistakes[entry.Ref] = entry.Invalid
		}
	}
	s.mistakes = mistakes
	s.Catalog.Replace(s.content)
}

// measure finds the size of each model that the catalog is about to see for
// the first time, and keeps that of the others.
func (s *Source) measure(specs []catalog.Entry) {
	var checks errgroup.Group
	checks.SetLimit(maxChecks)
	for i := range specs {
		spec := &specs[i]
		if spec.Command != nil {
			continue
		}
		if known := s.Catalog.Table().Workload(spec.Ref); known != nil && known.Settings.Model == spec.Settings.Model {
			spec.Status.Counts, spec.Status.Replicas = known.Status().Counts, known.Status().Replicas
			continue
		}
		checks.Go(func() error {
			spec.Status.Counts = s.count(context.Background(), &spec.Settings, spec.Status.Pods)
			spec.Status.Replicas = spec.Status.Counts.Ready
			return nil
		})
	}
	_ = checks.Wait()
}

// count takes an endpoint that answers at all for a replica that is running.
func (s *Source) count(ctx context.Context, settings *model.Settings, pods []catalog.Pod) catalog.PodCounts {
	var counts catalog.PodCounts
	var mu sync.Mutex
	var wg sync.WaitGroup
	for _, pod := range pods {
		wg.Go(func() {
			up, ready := s.Check(ctx, pod.Addr, settings)
			mu.Lock()
			defer mu.Unlock()
			if up {
				counts.Running++
			}
			if ready {
				counts.Ready++
			}
		})
	}
	wg.Wait()
	return counts
}

// Run keeps each model's counts until ctx ends: often where scaling depends on
// it, and otherwise only for the status.
func (s *Source) Run(ctx context.Context) {
	var checks errgroup.Group
	checks.SetLimit(maxChecks)
	defer func() { _ = checks.Wait() }()
	var counting sync.Map // Of model.Ref, so that a slow endpoint delays no other.
	ticker := time.NewTicker(countInterval)
	defer ticker.Stop()
	for round := 1; ; round++ {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		for o := range s.Catalog.Table().Workloads() {
			w := o.Status()
			if !w.Static || len(w.Pods) == 0 && w.Counts == (catalog.PodCounts{}) || !o.Settings.NeedsPodCounts() && round%calmRounds != 0 {
				continue
			}
			if _, busy := counting.LoadOrStore(o.Ref, true); !busy {
				checks.Go(func() error {
					defer counting.Delete(o.Ref)
					s.recount(ctx, o)
					return nil
				})
			}
		}
	}
}

func (s *Source) recount(ctx context.Context, o *catalog.Workload) {
	w := *o.Status()
	counts := s.count(ctx, &o.Settings, w.Pods)
	s.writing.Lock()
	defer s.writing.Unlock()
	if (counts != w.Counts || counts.Running != w.Replicas) && ctx.Err() == nil && s.Catalog.Table().Workload(o.Ref) == o {
		w.Counts, w.Replicas = counts, counts.Running
		s.Catalog.SetStatus(o.Ref, w)
	}
}

// CheckTrigger checks the trigger that KEDA calls about. The file's settings are the
// ones in force, but a mistake in the trigger should not pass in silence, so the
// catalog is told of it.
func (s *Source) CheckTrigger(ref model.Ref, metadata map[string]string) error {
	target := model.Target{Namespace: ref.Namespace, Name: ref.Name, MaxReplicaCount: math.MaxInt32}
	defaults := s.Defaults
	defaults.Pools = s.Catalog.Table().Pools()
	_, err := model.ParseTrigger(metadata, target, defaults)

	s.writing.Lock()
	defer s.writing.Unlock()
	if s.Catalog.Table().Workload(ref) != nil && fmt.Sprint(err) != fmt.Sprint(s.mistakes[ref]) {
		s.mistakes[ref] = err
		s.republish()
	}
	return err
}
