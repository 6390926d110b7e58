package app

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/rouse-scaler/rouse/internal/activator/probe"
	"github.com/rouse-scaler/rouse/internal/app/reload"
	"github.com/rouse-scaler/rouse/internal/catalog/file"
	"github.com/rouse-scaler/rouse/internal/config"
	"github.com/rouse-scaler/rouse/internal/kube"
	"github.com/rouse-scaler/rouse/internal/model"
)

// A source fills the catalog.
type source interface {
	// CheckTrigger says why the trigger that KEDA calls about cannot be served.
	CheckTrigger(ref model.Ref, metadata map[string]string) error
	// Err says why the catalog may be out of date.
	Err() error
}

func (p *process) startSource(prober *probe.Prober) error {
	if p.ModelFile != "" {
		s := &file.Source{Path: p.ModelFile, Defaults: p.Models, Catalog: p.catalog, Prober: prober}
		p.source = s
		if p.decider != nil {
			p.background(s.Run)
		}
		return p.follow(s.Load, p.ModelFile)
	}
	client, err := dynamic.NewForConfig(p.cluster)
	if err != nil {
		return err
	}
	s := kube.New(kube.Config{
		Client: client, Namespaces: p.Namespaces, Claims: p.Claims, Mirror: p.Mirror, Defaults: p.Models, Catalog: p.catalog, Log: p.Log,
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

func (p *process) findCluster() (*rest.Config, error) {
	cfg, err := rest.InClusterConfig()
	if p.Kubeconfig != "" || errors.Is(err, rest.ErrNotInCluster) {
		rules := clientcmd.NewDefaultClientConfigLoadingRules()
		rules.ExplicitPath = p.Kubeconfig
		cfg, err = clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	}
	switch {
	case clientcmd.IsEmptyConfig(err):
		return nil, errors.New("no cluster found: give --kubeconfig, or --config to read the models from a file")
	case err != nil:
		return nil, fmt.Errorf("cannot configure the cluster's client: %w", err)
	}
	cfg.UserAgent = fmt.Sprintf("rouse-%s/%s", p.Program, config.Version())
	cfg.QPS, cfg.Burst = 50, 100 // Four lists for each namespace, at once.
	return cfg, nil
}
