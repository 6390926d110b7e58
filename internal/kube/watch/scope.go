package watch

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/rouse-scaler/rouse/internal/kube"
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
	serviceOf := func(ref model.Ref, slice *endpointSlice) []model.Ref {
		return []model.Ref{{Namespace: ref.Namespace, Name: slice.Metadata.Labels.Service}}
	}
	rest := need(!s.AIBrix)
	objectChanged := func(model.Ref, *scaledObject) { s.markAllChanged() }
	serviceChanged := func(ref model.Ref, _ *service) { s.markChanged(ref) }
	sliceChanged := func(ref model.Ref, slice *endpointSlice) { s.markChanged(serviceOf(ref, slice)...) }
	sc := &scope{
		namespace:     namespace,
		scaledObjects: newInformer(s, namespace, kube.ScaledObjects, "", rest, objectChanged),
		deployments: newInformer(s, namespace, kube.Deployments, "", required, func(ref model.Ref, d *deployment) {
			if s.markChanged(ref); s.AIBrix && d.isAIBrixModel() {
				s.markAllChanged()
			}
		}),
		services: newInformer(s, namespace, kube.Services, "", rest, serviceChanged),
		slices:   newInformer(s, namespace, kube.EndpointSlices, serviceNameLabel, rest, sliceChanged),
	}
	sc.slices.groupBy(serviceOf)
	return sc
}

func (sc *scope) start(spawn func(func(context.Context))) {
	spawn(sc.scaledObjects.shared.RunWithContext)
	spawn(sc.deployments.shared.RunWithContext)
	spawn(sc.services.shared.RunWithContext)
	spawn(sc.slices.shared.RunWithContext)
}

func (sc *scope) links() []*health {
	return []*health{sc.scaledObjects.health, sc.deployments.health, sc.services.health, sc.slices.health}
}

// synced reports whether every kind has been listed once. Before that, an
// object that is absent cannot be told from one that is yet to be seen.
func (sc *scope) synced() bool {
	for _, h := range sc.links() {
		if !h.synced() && !h.absent() {
			return false
		}
	}
	return true
}

// err says which kind cannot be watched at present.
func (sc *scope) err() error {
	for _, h := range sc.links() {
		switch err := h.err(); {
		case h.absent():
		case apierrors.IsNotFound(err) && h == sc.scaledObjects.health:
			return fmt.Errorf("cannot watch %s; is KEDA installed? %w", h.resource, err)
		case err != nil:
			return fmt.Errorf("cannot watch %s: %w", h.resource, err)
		}
	}
	return nil
}
