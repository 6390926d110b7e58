package container

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Port resolves a port of a container. It returns 0 for an unknown name.
func Port(c *corev1.Container, port intstr.IntOrString) int {
	if i := slices.IndexFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.Name == port.StrVal }); port.Type == intstr.String && i >= 0 {
		return int(c.Ports[i].ContainerPort)
	}
	return int(port.IntVal)
}

// PodPort resolves a Service's targetPort, which may name a port of any container.
func PodPort(pod *corev1.PodSpec, port intstr.IntOrString) int {
	for _, c := range slices.Concat(pod.Containers, pod.InitContainers) {
		if number := Port(&c, port); number != 0 {
			return number
		}
	}
	return 0
}
