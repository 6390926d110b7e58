package check

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/rouse-scaler/rouse/internal/kube/scaledobject"
	"github.com/rouse-scaler/rouse/internal/model"
)

// namespaceObjects are the objects of one namespace that affect a model.
type namespaceObjects struct {
	scaledObjects []*scaledObject
	deployments   []appsv1.Deployment
	statefulSets  []appsv1.StatefulSet
	services      []corev1.Service
	hpas          []autoscalingv1.HorizontalPodAutoscaler
	// These are set if the list is complete, so that an object missing from it does not exist.
	allDeployments, allServices bool
}

// namespaces maps a namespace's name to its objects.
type namespaces map[string]*namespaceObjects

func (ns namespaces) of(name string) *namespaceObjects {
	if ns[name] == nil {
		ns[name] = &namespaceObjects{}
	}
	return ns[name]
}

func (r *Report) checkRelatedObjects(s *scaledObject, n *namespaceObjects) {
	target := s.Spec.ScaleTargetRef
	var d *appsv1.Deployment
	if target.IsDeployment() {
		var near string
		d, near = named(n.deployments, target.Name, func(d *appsv1.Deployment) string { return d.Name })
		if d == nil && n.allDeployments {
			r.add(Error, s.at("scaleTargetRef"), fmt.Sprintf("its Deployment %q does not exist", target.Name), "create it, or correct scaleTargetRef"+near)
		}
	}
	if s.reading.Settings.Follows == "" && !s.rouse.Config.Mirror || s.reading.Settings.PodMetric != "" {
		r.checkService(s, n, d)
	}

	const clash = "%s also scales the %s %q, and the two would fight"
	kind := target.WithDefaults().Kind
	for _, other := range n.scaledObjects {
		if other != s && other.Spec.ScaleTargetRef.Same(target) {
			r.add(Error, s.at("scaleTargetRef"), fmt.Sprintf(clash, "the ScaledObject "+other.Name, kind, target.Name), "keep one ScaledObject; it may have several triggers")
		}
		if other != s && other.HPAName() == s.HPAName() {
			r.add(Error, s.at("advanced", "horizontalPodAutoscalerConfig", "name"),
				fmt.Sprintf("the HPA of the ScaledObject %s is named %s too", other.Name, s.HPAName()), "give each HPA a name of its own")
		}
	}
	for _, hpa := range n.hpas {
		handedOver := s.Annotations[scaledobject.TransferAnnotation] == "true" && s.Spec.Advanced.HPA.Name == hpa.Name
		if scaledobject.IsCompetingHPA(&hpa, target) && !handedOver {
			r.add(Error, s.at("scaleTargetRef"), fmt.Sprintf(clash, "the HPA "+hpa.Name, kind, target.Name), "delete that HPA; KEDA makes its own")
		}
	}
}

// checkContainers finds what KEDA would miss in the workload's containers.
func (r *Report) checkContainers(s *scaledObject, n *namespaceObjects) {
	_, pod := n.podOf(s.Spec.ScaleTargetRef.WithDefaults())
	if pod == nil {
		return
	}
	if name := s.envSource; name != "" {
		if c, near := named(pod.Spec.Containers, name, func(c *corev1.Container) string { return c.Name }); c == nil {
			r.add(Error, s.at("scaleTargetRef", "envSourceContainerName"), fmt.Sprintf("its pods have no container %q", name), "correct envSourceContainerName"+near)
		}
	}
	for i, t := range s.Spec.Triggers {
		for _, c := range pod.Spec.Containers {
			request, limit := c.Resources.Requests[corev1.ResourceName(t.Type)], c.Resources.Limits[corev1.ResourceName(t.Type)]
			if t.IsResource() && slices.Contains([]string{"", c.Name}, t.Metadata["containerName"]) && request.IsZero() && limit.IsZero() {
				r.add(Warning, s.at(scaledobject.TriggerPath(i)...),
					fmt.Sprintf("the container %q requests no %s, so KEDA refuses this trigger unless a LimitRange gives a default", c.Name, t.Type), "add that request")
			}
		}
	}
}

// checkService checks the Service's selector and port. d is nil if the workload is unknown.
func (r *Report) checkService(s *scaledObject, n *namespaceObjects, d *appsv1.Deployment) {
	name, port := s.reading.Settings.Service, s.reading.Settings.Port
	selects := func(svc corev1.Service) bool {
		return d != nil && len(svc.Spec.Selector) > 0 && labels.SelectorFromValidatedSet(svc.Spec.Selector).Matches(labels.Set(d.Spec.Template.Labels))
	}
	svc, near := named(n.services, name, func(svc *corev1.Service) string { return svc.Name })
	if svc == nil {
		fix := "create it, or name another with the setting service" + near
		if i := slices.IndexFunc(n.services, selects); i >= 0 {
			fix = fmt.Sprintf("set service: %s, which selects its pods", n.services[i].Name)
		}
		if n.allServices {
			r.add(Error, s.setting("service"), fmt.Sprintf("its Service %q does not exist", name), fix)
		} else if d != nil && !n.allDeployments {
			r.add(Warning, s.setting("service"), fmt.Sprintf("its Deployment is in these files, but its Service %q is not", name), fix)
		}
		return
	}
	if d != nil && len(svc.Spec.Selector) > 0 && !selects(*svc) {
		r.add(Error, s.setting("service"), fmt.Sprintf("its Service %q does not select the pods of the Deployment %q", name, d.Name),
			fmt.Sprintf("give the Service a selector among the pods' labels, which are %s", labels.Set(d.Spec.Template.Labels)))
	}

	var ports []string
	for _, p := range svc.Spec.Ports {
		if p.Protocol != "" && p.Protocol != corev1.ProtocolTCP {
			continue
		}
		number := strconv.Itoa(int(p.Port))
		if slices.Contains([]string{"", p.Name, number, p.TargetPort.String()}, port) {
			return
		}
		ports = append(ports, strings.TrimPrefix(p.Name+" or "+number, " or "))
	}
	if ports == nil {
		r.add(Error, s.setting("service"), fmt.Sprintf("its Service %q has no TCP port", name), "give it the port that the model is served on")
	} else {
		r.add(Error, s.setting("port"), fmt.Sprintf("its Service %q has no TCP port %q", name, port), "set port to "+strings.Join(ports, ", or "))
	}
}

// named returns the object with the given name. If there is none, near may suggest a similar name.
func named[T any](objects []T, name string, nameOf func(*T) string) (_ *T, near string) {
	names := make([]string, len(objects))
	for i := range objects {
		if names[i] = nameOf(&objects[i]); names[i] == name {
			return &objects[i], ""
		}
	}
	if closest := model.Closest(name, slices.Values(names)); closest != nil {
		near = fmt.Sprintf("; did you mean %s?", closest[0])
	}
	return nil, near
}
