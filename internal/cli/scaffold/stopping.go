package scaffold

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rouse-scaler/rouse/internal/cli/container"
	"github.com/rouse-scaler/rouse/internal/cli/engine"
	"github.com/rouse-scaler/rouse/internal/cli/prestop"
	"github.com/rouse-scaler/rouse/internal/kube/watch"
)

// noteCutStreams offers a patch if the pods would not finish their requests. The plan's
// settings must be final, since they choose the port.
func (p *Plan) noteCutStreams(res *Resources, c *corev1.Container, server *engine.Server) {
	if p.Settings["follows"] != "" { // A role gets no requests from Rouse.
		return
	}
	d := res.Deployment
	pod := prestop.Pod{Spec: &d.Spec.Template.Spec, Server: c, ServerPort: server.ServingPort(c)}
	name := cmp.Or(p.Settings["service"], p.Target.Name)
	if p.Service != nil {
		pod.Port = p.Service.TargetPort
	} else if i := slices.IndexFunc(res.Services, func(svc corev1.Service) bool { return svc.Name == name }); i >= 0 {
		pod.Port = container.PodPort(pod.Spec, watch.TargetPort(&res.Services[i], p.Settings["port"]))
	}

	advice := prestop.Review(pod)
	if advice.Problems != nil {
		p.notef("%s", advice.Summary())
	}
	switch owner := metav1.GetControllerOf(d); {
	case advice.Patch == "":
	case owner != nil:
		p.notef("the %s %s would undo a patch, so have it give the Deployment this: %s", owner.Kind, owner.Name, advice.Patch)
	default:
		p.notef("this patch prevents that, but restarts the pods, and belongs in your manifest too; run: %s", advice.Kubectl("Deployment", d.Namespace, d.Name))
	}
	for _, text := range slices.Concat(advice.Caveats, advice.Steps) {
		p.notef("%s", text)
	}
	for _, doubt := range advice.Unchecked {
		p.notef("%s, which is left as it is; %s", doubt.Text, doubt.Fix)
	}
}
