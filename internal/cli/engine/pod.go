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
	detect := func(c *corev1.Container) *Server { return Detect(c.Image, container.Resolve(c, namespace, configMaps)) }
	for i := range containers {
		// A sidecar may share the server's image, but names no model.
		server := detect(&containers[i])
		if server != nil && (found == nil || found.client || found.Names == nil && server.Names != nil && !server.client) {
			best, found = &containers[i], server
		}
	}
	if found == nil {
		first := max(slices.IndexFunc(containers, func(c corev1.Container) bool { return len(c.Ports) > 0 }), 0)
		return &containers[first], &Server{}
	}
	if found.Engine == ollama && found.Names == nil { // Other containers may pull its models.
		for _, c := range slices.Concat(pod.InitContainers, containers) {
			if other := detect(&c); other != nil && other.Engine == ollama {
				found.Names = found.names("the model", slices.Concat(found.Names, other.Names))
			}
		}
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
	named := container.Port(c, intstr.FromString("http"))
	return cmp.Or(s.Port, declared(s.DefaultPort), named, declared(probed), first, probed, s.DefaultPort)
}
