package app

import (
	"context"
	"errors"
	"fmt"

	"github.com/rouse-scaler/rouse/internal/app/reload"
	"github.com/rouse-scaler/rouse/internal/catalog/file"
	"github.com/rouse-scaler/rouse/internal/config"
	"github.com/rouse-scaler/rouse/internal/kube"
	"github.com/rouse-scaler/rouse/internal/kube/watch"
	"github.com/rouse-scaler/rouse/internal/model"
)

// A source fills the catalog.
type source interface {
	// CheckTrigger says why the trigger that KEDA calls about cannot be served.
	CheckTrigger(ref model.Ref, metadata map[string]string) error
	// Err says why the catalog may be out of date.
	Err() error
}

func (p *process) startSource() error {
	if p.ModelFile != "" {
		s := &file.Source{Path: p.ModelFile, Defaults: p.Models, Catalog: p.catalog, Check: p.prober.Check}
		p.source, p.file = s, s
		p.background(s.Run)
		return p.follow(s.Load, p.ModelFile)
	}
	s := watch.New(watch.Config{
		Client: p.cluster, Namespaces: p.Namespaces, Claims: p.Claims, AIBrix: p.Mirror, Defaults: p.Models, Catalog: p.catalog, Log: p.Log,
	})
	p.source = s
	p.background(s.Run)
	return nil
}

// follow loads files now, and again whenever they change.
func (p *process) follow(load func() error, paths ...string) error {
	watcher, err := reload.Load(load, paths...)
	if err == nil {
		p.background(func(ctx context.Context) { watcher.Run(ctx, p.Log) })
	}
	return err
}

func (p *process) connect() (*kube.Client, error) {
	client, err := kube.Connect(kube.Options{Kubeconfig: p.Kubeconfig, PreferPod: true, UserAgent: fmt.Sprintf("rouse-%s/%s", p.Program, config.Version())})
	if errors.Is(err, kube.ErrNoCluster) {
		return nil, fmt.Errorf("%w: give --kubeconfig, or --config to read the models from a file", err)
	}
	return client, err
}
