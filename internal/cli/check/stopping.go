package check

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rouse-scaler/rouse/internal/cli/container"
	"github.com/rouse-scaler/rouse/internal/cli/engine"
	"github.com/rouse-scaler/rouse/internal/cli/prestop"
	"github.com/rouse-scaler/rouse/internal/kube/scaledobject"
	"github.com/rouse-scaler/rouse/internal/kube/watch"
)

// A source is where the objects were read from.
type source int

const (
	fromFiles source = iota
	fromCluster
)

func noConfigMaps(string) (map[string]string, bool) { return nil, false }

// checkStopping warns of a workload whose pods would cut their streams when they stop.
func (r *Report) checkStopping(s *scaledObject, n *namespaceObjects, from source) {
	target, settings := s.Spec.ScaleTargetRef.WithDefaults(), s.reading.Settings
	workload, template := n.podOf(target)
	if template == nil || len(template.Spec.Containers) == 0 || !settings.TakesRequests() || s.rouse.Config.Mirror {
		return
	}
	spec := &template.Spec
	c, server := engine.Find(spec, s.Namespace, noConfigMaps)
	pod := prestop.Pod{Spec: spec, Server: c, ServerPort: server.ServingPort(c)}
	if i := slices.IndexFunc(n.services, func(svc corev1.Service) bool { return svc.Name == settings.Service }); i >= 0 {
		pod.Port = container.PodPort(spec, watch.TargetPort(&n.services[i], settings.Port))
	}

	advice, at := prestop.Review(pod), s.at("scaleTargetRef")
	fixes := slices.Concat(advice.Steps, advice.Caveats)
	switch {
	case advice.Patch == "":
	case from == fromCluster && metav1.GetControllerOf(workload) == nil:
		fixes = append(fixes, "put the patch in its manifest too, and run: "+advice.Kubectl(target.Kind, s.Namespace, target.Name))
	default:
		fixes = append(fixes, fmt.Sprintf("merge this patch into the %s %q: %s", target.Kind, target.Name, advice.Patch))
	}
	if advice.Problems != nil {
		r.add(Warning, at, advice.Summary(), strings.Join(fixes, "; "))
	}
	for _, doubt := range advice.Unchecked {
		r.add(Note, at, "not checked: whether a pod that stops finishes its streams, as "+doubt.Text, doubt.Fix)
	}
}

// podOf returns a workload and the template of its pods, or nils if it was not read.
func (n *namespaceObjects) podOf(target scaledobject.Target) (metav1.Object, *corev1.PodTemplateSpec) {
	if i := slices.IndexFunc(n.deployments, func(d appsv1.Deployment) bool { return d.Name == target.Name }); i >= 0 && target.IsDeployment() {
		return &n.deployments[i], &n.deployments[i].Spec.Template
	}
	if i := slices.IndexFunc(n.statefulSets, func(s appsv1.StatefulSet) bool { return s.Name == target.Name }); i >= 0 && isStatefulSet(target) {
		return &n.statefulSets[i], &n.statefulSets[i].Spec.Template
	}
	return nil, nil
}

func isStatefulSet(target scaledobject.Target) bool {
	return kindOf(target) == scaledobject.Target{APIVersion: "apps/v1", Kind: "StatefulSet"}
}
