package scaffold

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rouse-scaler/rouse/internal/cli/container"
	"github.com/rouse-scaler/rouse/internal/cli/engine"
)

// madeByAnnotation marks a Service that a plan created, so that the next plan includes it too.
const madeByAnnotation = "rouse/made-by"

// A Service is one that the plan creates.
type Service struct {
	Name       string
	Selector   map[string]string
	TargetPort int
}

// setService chooses the Service, the port and the readiness path by which Rouse reaches the pods.
func (p *Plan) setService(res *Resources, c *corev1.Container, server *engine.Server, requested string) error {
	pod, port := &res.Deployment.Spec.Template.Spec, p.frontPort(res, c, server)
	if probe := c.ReadinessProbe; probe != nil && probe.HTTPGet != nil {
		get := probe.HTTPGet
		if container.Port(c, get.Port) == port && get.Scheme != corev1.URISchemeHTTPS && len(get.HTTPHeaders) == 0 {
			p.Settings["readinessPath"] = "/" + strings.TrimPrefix(get.Path, "/")
		}
	}

	svc, name := pickService(res, port), serviceName(p.Target.Name)
	if svc != nil && server.ClashesWith(svc, pod) {
		p.notef("the Service %s sets %s in the pods, which keeps the server from starting; "+
			"delete it, or give the pods enableServiceLinks: false", svc.Name, engine.PortVariable(svc.Name))
	}
	switch {
	case requested != "":
		return nil
	case svc != nil && svc.Annotations[madeByAnnotation] == "":
		name = svc.Name
		if port != 0 && servicePortIndex(svc, pod, port) < 0 {
			p.notef("the Service %s does not lead to the port %d, where requests seem to belong; --set service=NAME picks another", name, port)
		}
		if !labels.SelectorFromValidatedSet(res.Deployment.Spec.Selector.MatchLabels).Matches(labels.Set(svc.Spec.Selector)) {
			p.notef("the Service %s selects more widely than the Deployment; see that it takes in no other model's pods", name)
		}
		if len(svc.Spec.Ports) > 1 {
			chosen := svc.Spec.Ports[max(servicePortIndex(svc, pod, port), 0)]
			p.Settings["port"] = cmp.Or(chosen.Name, strconv.Itoa(int(chosen.Port)))
		}
	case port == 0 && server.Engine != "":
		return errors.New("no Service selects its pods, and nothing says on which port its server listens; " +
			"state one with --port in the server's arguments, or as a containerPort")
	case port == 0 || len(res.Deployment.Spec.Selector.MatchLabels) == 0:
		return fmt.Errorf("no Service selects its pods; make one with: kubectl -n %s expose deployment %s --port=PORT", p.Namespace, res.Deployment.Name)
	case svc == nil && slices.ContainsFunc(res.Services, func(s corev1.Service) bool { return s.Name == name }):
		return fmt.Errorf("no Service selects its pods, not even the one named %s; mend that one's selector, or name one with --set service=NAME", name)
	default:
		p.Service = &Service{name, res.Deployment.Spec.Selector.MatchLabels, port}
		p.notef("Rouse finds the pods through a Service, so the output has one, for their port %d", port)
	}
	if name != p.Target.Name {
		p.Settings["service"] = name
	}
	return nil
}

// serviceName returns one whose variables mean nothing to any model server in the namespace.
func serviceName(workload string) string {
	name := strings.ReplaceAll(shorten(workload, validation.DNS1035LabelMaxLength), ".", "-")
	if engine.ReadsPortOf(name) {
		return name + "-pods"
	}
	return name
}

// frontPort returns the pod's port that requests should go to: the server's, or that of a routing sidecar.
func (p *Plan) frontPort(res *Resources, c *corev1.Container, server *engine.Server) int {
	port := server.ServingPort(c)
	sidecar := engine.FindSidecar(&res.Deployment.Spec.Template.Spec, c, port, p.Namespace, res.ConfigMaps)
	switch {
	case sidecar == nil:
		return port
	case !sidecar.Routes:
		p.notef("the container %q may be a proxy for the server; if so, name a Service that leads to its port %d with --set service=NAME", sidecar.Name, sidecar.Port)
		return port
	case sidecar.TLS:
		p.notef("the sidecar %q takes only HTTPS, which Rouse does not speak to pods; give it --secure-proxy=false", sidecar.Name)
	}
	p.notef("the sidecar %q routes to the server's port %d, so requests belong on its own port %d", sidecar.Name, port, sidecar.Port)
	return sidecar.Port
}

// servicePortIndex returns the index of the Service's port that targets a pod's port, or -1.
func servicePortIndex(svc *corev1.Service, pod *corev1.PodSpec, port int) int {
	return slices.IndexFunc(svc.Spec.Ports, func(p corev1.ServicePort) bool {
		return p.Protocol != corev1.ProtocolUDP && cmp.Or(container.PodPort(pod, p.TargetPort), int(p.Port)) == port
	})
}

// pickService returns the best of the Services that select the pods, or nil. One
// that selects more narrowly is less likely to take in another model's pods.
func pickService(res *Resources, port int) *corev1.Service {
	var best *corev1.Service
	var bestRank []int
	for i := range res.Services {
		svc := &res.Services[i]
		selector := svc.Spec.Selector
		if len(selector) == 0 || len(svc.Spec.Ports) == 0 || !labels.SelectorFromValidatedSet(selector).Matches(labels.Set(res.Deployment.Spec.Template.Labels)) {
			continue
		}
		rank := []int{
			score(servicePortIndex(svc, &res.Deployment.Spec.Template.Spec, port) >= 0), score(svc.Name == res.Target.Name || svc.Name == res.Deployment.Name),
			len(selector), score(svc.Spec.ClusterIP != corev1.ClusterIPNone),
		}
		if slices.Compare(rank, bestRank) > 0 {
			best, bestRank = svc, rank
		}
	}
	return best
}

func score(good bool) int {
	if good {
		return 1
	}
	return 0
}
