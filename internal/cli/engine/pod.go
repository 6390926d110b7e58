package engine

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/rouse-scaler/rouse/internal/cli/container"
)

// Find returns the container that serves the model, in a pod that has at least one.
// If it runs no known engine, the server is the zero value.
func Find(pod *corev1.PodSpec, namespace string, configMaps container.ConfigMaps) (*corev1.Container, *Server) {
	containers := pod.Containers
	var best *corev1.Container
	var found *Server
	for i := range containers {
		c := &containers[i]
		invocation := container.Resolve(c, namespace, configMaps)
		// A sidecar may share the server's image, but names no model.
		if server := Detect(c.Image, invocation); server != nil && (found == nil || found.Names == nil && server.Names != nil) {
			best, found = c, server
		}
	}
	if found == nil {
		first := max(slices.IndexFunc(containers, func(c corev1.Container) bool { return len(c.Ports) > 0 }), 0)
		return &containers[first], &Server{}
	}
	return best, found
}

// ServingPort returns the port on which the server takes requests in its container, or 0.
func (s *Server) ServingPort(c *corev1.Container) int {
	declared := func(port int) int {
		if slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool { return int(p.ContainerPort) == port }) {
			return port
		}
		return 0
	}
	var first, probed int
	if len(c.Ports) > 0 {
		first = int(c.Ports[0].ContainerPort)
	}
	if probe := c.ReadinessProbe; probe != nil && probe.HTTPGet != nil {
		probed = container.Port(c, probe.HTTPGet.Port)
	}
	return cmp.Or(s.Port, declared(s.DefaultPort), container.Port(c, intstr.FromString("http")), declared(probed), first, probed, s.DefaultPort)
}
