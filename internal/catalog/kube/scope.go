package kube

import (
	"context"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/rouse-scaler/rouse/internal/model"
)

// A scope is the informers of one namespace, or of all.
type scope struct {
	namespace     string // Empty for all.
	scaledObjects informer[scaledObject]
	deployments   informer[deployment]
	services      informer[service]
	slices        informer[endpointSlice]
}

func newScope(s *Source, namespace string) *scope {
	serviceOf := func(ref model.Ref, slice *endpointSlice) model.Ref {
		return model.Ref{Namespace: ref.Namespace, Name: slice.Metadata.Labels.Service}
	}
	sc := &scope{
		namespace:     namespace,
		scaledObjects: newInformer(s, namespace, scaledObjects, "", func(model.Ref, *scaledObject) { s.touchAll() }),
		deployments:   newInformer(s, namespace, deployments, "", func(ref model.Ref, _ *deployment) { s.touch(ref) }),
		services:      newInformer(s, namespace, services, "", func(ref model.Ref, _ *service) { s.touch(ref) }),
		slices: newInformer(s, namespace, endpointSlices, serviceNameLabel, func(ref model.Ref, slice *endpointSlice) {
			s.touch(serviceOf(ref, slice))
		}),
	}
	sc.slices.groupBy(serviceOf)
	return sc
}

func (sc *scope) start(ctx context.Context, wg *sync.WaitGroup) {
	wg.Go(func() { sc.scaledObjects.shared.RunWithContext(ctx) })
	wg.Go(func() { sc.deployments.shared.RunWithContext(ctx) })
	wg.Go(func() { sc.services.shared.RunWithContext(ctx) })
	wg.Go(func() { sc.slices.shared.RunWithContext(ctx) })
}

func (sc *scope) links() []*health {
	return []*health{sc.scaledObjects.health, sc.deployments.health, sc.services.health, sc.slices.health}
}

// synced reports whether every kind has been listed once. Before that, an
// object that is absent cannot be told from one that is yet to be seen.
func (sc *scope) synced() bool {
	for _, h := range sc.links() {
		if !h.synced() {
			return false
		}
	}
	return true
}

// err says which kind cannot be watched at present.
func (sc *scope) err() error {
	for _, h := range sc.links() {
		switch err := h.err(); {
		case apierrors.IsNotFound(err) && h == sc.scaledObjects.health:
			return fmt.Errorf("cannot watch %s; is KEDA installed? %w", h.resource, err)
		case err != nil:
			return fmt.Errorf("cannot watch %s: %w", h.resource, err)
		}
	}
	return nil
}
