// Package file fills the catalog from a YAML file, for use without a cluster.
package file

import (
	"context"
	"fmt"
	"math"
	"os"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/probe"
)

// A Source keeps a catalog in step with a model file.
type Source struct {
	Path     string
	Defaults model.Defaults
	Catalog  *catalog.Catalog
	Prober   *probe.Prober

	failure atomic.Pointer[error] // Of the last load.
}

// Load reads the file into the catalog. On an error the catalog stays as it was.
func (s *Source) Load() error {
	err := s.load()
	s.failure.Store(&err)
	return err
}

// Err says why the catalog does not match the file, or is nil.
func (s *Source) Err() error {
	if err := s.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func (s *Source) load() error {
	data, err := os.ReadFile(s.Path)
	if err != nil {
		return fmt.Errorf("model file: %w", err)
	}
	specs, err := Parse(data, s.Defaults)
	if err != nil {
		return fmt.Errorf("%s: %w", s.Path, err)
	}
	s.measureNew(specs)
	s.Catalog.Replace(specs)
	return nil
}

// measureNew takes the endpoints that answer as the size of each model that
// the catalog is about to see for the first time.
func (s *Source) measureNew(specs []catalog.Spec) {
	var checks errgroup.Group
	checks.SetLimit(256)
	up := make([]atomic.Int64, len(specs))
	for i, spec := range specs {
		if known := s.Catalog.Table().Object(spec.Ref); known != nil && known.Settings.Model == spec.Settings.Model {
			continue
		}
		for _, pod := range spec.Workload.Pods {
			checks.Go(func() error {
				if probe.Passes(s.Prober.Status(context.Background(), pod.Addr, spec.Settings.ReadinessPath)) {
					up[i].Add(1)
				}
				return nil
			})
		}
	}
	_ = checks.Wait()
	for i := range specs {
		specs[i].Workload.Replicas = int(up[i].Load())
	}
}

// Admit checks the trigger that KEDA calls about. The file's settings are the
// ones in force, but a mistake in the trigger should not pass in silence.
func (s *Source) Admit(ref model.Ref, metadata map[string]string) error {
	_, err := model.ParseTrigger(metadata, model.Target{Name: ref.Name, MaxReplicaCount: math.MaxInt32}, s.Defaults)
	return err
}
