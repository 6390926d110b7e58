package watch

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/rouse-scaler/rouse/internal/model"
)

// TargetPort returns the pod's port that Rouse reaches through a Service, given the
// setting port. It returns the number 0 if the Service has no such port.
func TargetPort(svc *corev1.Service, want string) intstr.IntOrString {
	var trimmed service
	for _, p := range svc.Spec.Ports {
		trimmed.Spec.Ports = append(trimmed.Spec.Ports, port{Name: p.Name, Port: int(p.Port), TargetPort: p.TargetPort, Protocol: string(p.Protocol)})
	}
	chosen, _ := choosePort(model.Ref{}, want, &trimmed, nil)
	if chosen.TargetPort == (intstr.IntOrString{}) {
		return intstr.FromInt(chosen.Port)
	}
	return chosen.TargetPort
}
