package scaffold

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/rouse-scaler/rouse/internal/cli/engine"
)

// madeBy marks a Service of a plan, so that the next plan has it too.
const madeBy = "rouse/made-by"

// A Service is one that has yet to be made.
type Service struct {
	Name       string
	Selector   map[string]string
	TargetPort int
}

// connect says how Rouse reaches the pods: by which Service, port and path.
func (p *Plan) connect(site *Site, c *corev1.Container, server *engine.Server, wished string) error {
	port := servingPort(c, server)
	if probe := c.ReadinessProbe; probe != nil && probe.HTTPGet != nil {
		get := probe.HTTPGet
		if number(c, get.Port) == port && get.Scheme != corev1.URISchemeHTTPS && len(get.HTTPHeaders) == 0 {
			p.Settings["readinessPath"] = "/" + strings.TrimPrefix(get.Path, "/")
		}
	}

	svc, name := pickService(site, c, port), strings.ReplaceAll(p.Target.Name, ".", "-")
	switch {
	case wished != "":
		return nil
	case svc != nil && svc.Annotations[madeBy] == "":
		name = svc.Name
		if port != 0 && portTo(svc, c, port) < 0 {
			p.advise("the Service %s does not lead to the port %d, which seems to be the server's; --set service=NAME picks another", name, port)
		}
		if !labels.SelectorFromValidatedSet(site.Deployment.Spec.Selector.MatchLabels).Matches(labels.Set(svc.Spec.Selector)) {
			p.advise("the Service %s selects more widely than the Deployment; see that it takes in no other model's pods", name)
		}
		if len(svc.Spec.Ports) > 1 {
			chosen := svc.Spec.Ports[max(portTo(svc, c, port), 0)]
			p.Settings["port"] = cmp.Or(chosen.Name, strconv.Itoa(int(chosen.Port)))
		}
	case port == 0 || len(site.Deployment.Spec.Selector.MatchLabels) == 0:
		return fmt.Errorf("no Service selects its pods; make one with: kubectl -n %s expose deployment %s --port=PORT", p.Namespace, site.Deployment.Name)
	case svc == nil && slices.ContainsFunc(site.Services, func(s corev1.Service) bool { return s.Name == name }):
		return fmt.Errorf("no Service selects its pods, not even the one named %s; mend that one's selector, or name one with --set service=NAME", name)
	default:
		p.Service = &Service{name, site.Deployment.Spec.Selector.MatchLabels, port}
		p.advise("Rouse finds the pods through a Service, so the output has one, for their port %d", port)
	}
	if name != p.Target.Name {
		p.Settings["service"] = name
	}
	return nil
}

// servingPort returns the pod's port for requests, or 0.
func servingPort(c *corev1.Container, server *engine.Server) int {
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
		probed = number(c, probe.HTTPGet.Port)
	}
	return cmp.Or(server.Port, declared(server.UsualPort), number(c, intstr.FromString("http")), declared(probed), first, probed, server.UsualPort)
}

// number returns that of a container's port, or 0 for a name that it lacks.
func number(c *corev1.Container, port intstr.IntOrString) int {
	if i := slices.IndexFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.Name == port.StrVal }); port.Type == intstr.String && i >= 0 {
		return int(c.Ports[i].ContainerPort)
	}
	return int(port.IntVal)
}

// portTo returns the index of the Service's port that leads to a pod's, or -1.
func portTo(svc *corev1.Service, c *corev1.Container, port int) int {
	return slices.IndexFunc(svc.Spec.Ports, func(p corev1.ServicePort) bool {
		return p.Protocol != corev1.ProtocolUDP && number(c, p.TargetPort) == port
	})
}

// pickService returns the best of the Services that select the pods, or nil. One
// that selects more narrowly is less likely to take in another model's pods.
func pickService(site *Site, c *corev1.Container, port int) *corev1.Service {
	var best *corev1.Service
	var bestRank []int
	for i := range site.Services {
		svc := &site.Services[i]
		selector := svc.Spec.Selector
		if len(selector) == 0 || len(svc.Spec.Ports) == 0 || !labels.SelectorFromValidatedSet(selector).Matches(labels.Set(site.Deployment.Spec.Template.Labels)) {
			continue
		}
		rank := []int{
			point(portTo(svc, c, port) >= 0), point(svc.Name == site.Target.Name || svc.Name == site.Deployment.Name),
			len(selector), point(svc.Spec.ClusterIP != corev1.ClusterIPNone),
		}
		if slices.Compare(rank, bestRank) > 0 {
			best, bestRank = svc, rank
		}
	}
	return best
}

func point(good bool) int {
	if good {
		return 1
	}
	return 0
}
