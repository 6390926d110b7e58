// Package scaffold writes the ScaledObject that suits a Deployment.
package scaffold

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rouse-scaler/rouse/internal/cli/container"
	"github.com/rouse-scaler/rouse/internal/kube"
	"github.com/rouse-scaler/rouse/internal/kube/scaledobject"
	"github.com/rouse-scaler/rouse/internal/model"
)

// Resources are a Deployment and the related objects in its namespace.
type Resources struct {
	Deployment *appsv1.Deployment
	// Target is the Deployment, or the owner that must be scaled in its place.
	Target scaledobject.Target
	// NoSelector is set if the target's /scale has no label selector.
	NoSelector bool

	Services      []corev1.Service
	ScaledObjects []Existing
	HPAs          []autoscalingv1.HorizontalPodAutoscaler
	ConfigMaps    container.ConfigMaps
	// Notes are for the user, on what could not be read or needs attention.
	Notes []string
}

// ReadResources reads a Deployment and its related objects from a cluster.
func ReadResources(ctx context.Context, c *kube.Client, namespace, name string) (*Resources, error) {
	d, err := kube.Get[appsv1.Deployment](ctx, c, kube.Deployments, namespace, name)
	if apierrors.IsNotFound(err) {
		return nil, notFoundError(ctx, c, namespace, name)
	} else if err != nil {
		return nil, err
	}
	s := &Resources{Deployment: d, Target: scaledobject.Target{Name: name}, ConfigMaps: container.ConfigMapsIn(ctx, c, namespace)}
	if err := s.findOwner(ctx, c); err != nil {
		return nil, err
	}
	if s.Services, err = kube.List[corev1.Service](ctx, c, kube.Services, namespace, ""); err != nil {
		return nil, err
	}
	s.ScaledObjects, err = kube.List[Existing](ctx, c, kube.ScaledObjects, namespace, "")
	if apierrors.IsNotFound(err) {
		s.Notes = append(s.Notes, "KEDA is not installed; install it before you apply this")
	} else if err != nil {
		return nil, err
	}
	s.HPAs, err = kube.List[autoscalingv1.HorizontalPodAutoscaler](ctx, c, kube.HPAs, namespace, "")
	if kube.IsDenied(err) {
		s.Notes, err = append(s.Notes, fmt.Sprintf("%v, so see for yourself that no HPA scales the workload", err)), nil
	}
	return s, err
}

// Names returns the names of a resource's objects, if they can be listed.
func Names(ctx context.Context, c *kube.Client, resource kube.Resource, namespace string) []string {
	all, _ := kube.List[metav1.PartialObjectMetadata](ctx, c, resource, namespace, "")
	names := make([]string, len(all))
	for i, d := range all {
		names[i] = d.Name
	}
	return names
}

func notFoundError(ctx context.Context, c *kube.Client, namespace, name string) error {
	text := fmt.Sprintf("the namespace %s has no Deployment %q", namespace, name)
	if near := model.Closest(name, slices.Values(Names(ctx, c, kube.Deployments, namespace))); near != nil {
		return fmt.Errorf("%s; did you mean %s?", text, strings.Join(near, " or "))
	}
	return fmt.Errorf("%s; give its namespace with -n", text)
}

// findOwner targets the Deployment's controller, which would undo any other
// change to the replicas.
func (s *Resources) findOwner(ctx context.Context, c *kube.Client) error {
	owner := metav1.GetControllerOf(s.Deployment)
	if owner == nil {
		return nil
	}
	resource, err := c.ScaleOf(ctx, owner.APIVersion, owner.Kind)
	if errors.As(err, new(*kube.NoScaleError)) {
		s.Notes = append(s.Notes, fmt.Sprintf("the %s %s owns the Deployment, but %v; see that it leaves the replicas alone", owner.Kind, owner.Name, err))
		return nil
	} else if err != nil {
		return err
	}
	s.Target = scaledobject.Target{APIVersion: owner.APIVersion, Kind: owner.Kind, Name: owner.Name}
	s.Notes = append(s.Notes, fmt.Sprintf("the %s %s owns the Deployment, so it is the target", owner.Kind, owner.Name))
	scale, err := kube.Get[autoscalingv1.Scale](ctx, c, resource, s.Deployment.Namespace, owner.Name)
	if kube.IsDenied(err) {
		s.Notes = append(s.Notes, fmt.Sprintf("%v; if it has no selector, the HPA cannot go past one replica", err))
		return nil
	}
	s.NoSelector = scale.Status.Selector == ""
	return err
}
