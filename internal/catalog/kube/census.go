package kube

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8slabels "k8s.io/apimachinery/pkg/labels"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// podsOf returns the informer of a namespace's pods. A cluster has a great
// many, so they are watched only in the namespaces where a census is needed.
func (s *Source) podsOf(namespace string) informer[pod] {
	pods, ok := s.pods[namespace]
	if !ok {
		changed := func(model.Ref, *pod) { s.touch(allPods(namespace)) }
		pods = newInformer(s, namespace, podResource, "", optional, changed)
		s.pods[namespace] = pods
		s.spawn(pods.shared.RunWithContext)
	}
	return pods
}

// allPods stands for any pod of a namespace, among the objects that were touched.
func allPods(namespace string) model.Ref { return model.Ref{Namespace: namespace} }

// takeCensus counts the workload's pods. d and svc may be nil.
func (s *Source) takeCensus(spec *catalog.Spec, d *deployment, svc *service) {
	var selector k8slabels.Selector
	if d != nil {
		selector, _ = metav1.LabelSelectorAsSelector(d.Spec.Selector) // The API server has checked it.
	} else if svc != nil && len(svc.Spec.Selector) > 0 {
		selector = k8slabels.SelectorFromValidatedSet(svc.Spec.Selector)
	}
	pods := s.podsOf(spec.Ref.Namespace)
	if pods.absent() {
		spec.Warnings = append(spec.Warnings, "Rouse may not list pods here, so it cannot see those that are Pending")
	}
	if selector == nil || !pods.synced() {
		return // Endpoints leave out the pods that have no address, but must do.
	}

	var found catalog.Census
	for _, c := range pods.list() {
		switch p := c.value; {
		case !selector.Matches(k8slabels.Set(p.Metadata.Labels)) || p.Status.Phase == "Succeeded" || p.Status.Phase == "Failed":
		case p.Metadata.DeletionTimestamp != nil:
			found.Terminating++
		default:
			found.Running++
			if slices.Contains(p.Status.Conditions, condition{"PodScheduled", "False", "Unschedulable"}) {
				found.Unschedulable++
			}
			if slices.ContainsFunc(p.Status.Conditions, func(c condition) bool { return c.Type == "Ready" && c.Status == "True" }) {
				found.Ready++
			}
		}
	}
	if d != nil {
		found.Running = max(found.Running, d.Spec.Replicas)
	}
	spec.Workload.Census = found
}
