package check

import (
	"context"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/rouse-scaler/rouse/internal/cli/installed"
	"github.com/rouse-scaler/rouse/internal/kube"
)

// A permission is an RBAC rule that Rouse needs, and the effect of its absence.
type permission struct {
	resource  kube.Resource
	verbs     []string
	namespace string
	severity  Severity
	effect    string
}

func (cc *clusterCheck) checkInstall(ctx context.Context, rouse *installed.Install, subjects []*scaledObject) {
	if rouse.Pods == nil {
		return
	}
	place := Place{Name: "Rouse in " + rouse.Namespace}
	if !rouse.Config.Mirror && !slices.ContainsFunc(rouse.Pods, func(p installed.Pod) bool { return p.Scaler && p.Ready }) {
		cc.add(Error, place, "no pod that answers KEDA is ready, so nothing wakes", fmt.Sprintf("see why with: kubectl -n %s describe pods", rouse.Namespace))
	}
	if rouse.ConfigErr != nil {
		cc.add(Note, place, fmt.Sprintf("not checked: its claims, namespaces, pools and rights; %v", rouse.ConfigErr), "give it those flags as plain arguments or variables")
		return
	}
	scalers, activators := rouse.Account(true), rouse.Account(false)
	needs := cc.requiredPermissions(rouse, subjects)
	if scalers != "" {
		cc.checkRights(ctx, place, account{rouse.Namespace, scalers}, needs)
	}
	if activators != "" && activators != scalers {
		cc.checkRights(ctx, place, account{rouse.Namespace, activators}, slices.DeleteFunc(needs, permission.writes))
	}
	if scalers != "" && rouse.Config.DirectScaleDown {
		cc.checkConfined(ctx, place, account{rouse.Namespace, scalers})
	}
}

// An account is a service account.
type account struct{ namespace, name string }

// writes is true of the permissions that only scalers need.
func (p permission) writes() bool {
	return slices.Contains(p.verbs, "update") || slices.Contains(p.verbs, "patch")
}

func (cc *clusterCheck) checkRights(ctx context.Context, place Place, a account, needs []permission) {
	for _, n := range needs {
		var lacking []string
		for _, verb := range n.verbs {
			right := kube.Right{Verb: verb, Resource: n.resource, Namespace: n.namespace}
			allowed, err := cc.client.Allows(ctx, a.namespace, a.name, right)
			if !cc.ok(err, "Rouse's own rights") {
				return
			} else if !allowed {
				lacking = append(lacking, verb)
			}
		}
		if lacking == nil {
			continue
		}
		right := kube.Right{Verb: strings.Join(lacking, ", "), Resource: n.resource, Namespace: n.namespace}
		binding := "a ClusterRoleBinding"
		if n.namespace != "" {
			binding = "a RoleBinding in " + n.namespace
		}
		resource := strings.TrimSuffix(n.resource.Name+"/"+n.resource.Part, "/")
		rule := fmt.Sprintf("{apiGroups: [%q], resources: [%s], verbs: [%s]}", n.resource.Group, resource, right.Verb)
		cc.add(n.severity, place, fmt.Sprintf("its service account %s may not %v, so %s", a.name, right, n.effect),
			fmt.Sprintf("grant it %s through %s", rule, binding))
	}
}

// checkConfined looks for the chart's admission policy, which an installer may have had to leave to another.
func (cc *clusterCheck) checkConfined(ctx context.Context, place Place, a account) {
	policies, err := kube.List[admissionv1.ValidatingAdmissionPolicy](ctx, cc.client, kube.AdmissionPolicies, "", "")
	if !cc.ok(err, "the policy that confines Rouse") {
		return
	}
	user := fmt.Sprintf(`"system:serviceaccount:%s:%s"`, a.namespace, a.name)
	for _, policy := range policies {
		for _, condition := range policy.Spec.MatchConditions {
			if strings.Contains(condition.Expression, user) {
				return
			}
		}
	}
	cc.add(Warning, place, fmt.Sprintf("no admission policy confines what its service account %s does to pods", a.name),
		"have an administrator apply the chart's admission-policy.yaml, as docs/reference/chart.md shows")
}

// requiredPermissions returns those that an install needs for its flags and models.
func (cc *clusterCheck) requiredPermissions(rouse *installed.Install, subjects []*scaledObject) []permission {
	config, follow := &rouse.Config, []string{"list", "watch"}
	if config.ModelFile != "" {
		return nil
	}
	watched := config.Namespaces
	if slices.Contains(watched, "*") {
		watched = []string{""}
	}
	var needs []permission
	for _, namespace := range watched {
		const blind = "it serves no model there"
		if config.Events {
			needs = append(needs, permission{kube.Events, []string{"create", "patch"}, namespace, Warning, "it records no Events there"})
		}
		if config.DirectScaleDown {
			needs = append(needs, permission{kube.Pods, []string{"patch"}, namespace, Error, "--direct-scale-down cannot choose the pod that goes"})
		}
		if needs = append(needs, permission{kube.Deployments, follow, namespace, Error, blind}); config.Mirror {
			continue
		}
		needs = append(needs,
			permission{kube.ScaledObjects, follow, namespace, Error, blind},
			permission{kube.Services, follow, namespace, Error, blind},
			permission{kube.EndpointSlices, follow, namespace, Error, blind},
			permission{kube.Pods, follow, namespace, Warning, "it cannot see why a pod is not ready"})
	}
	switch elect := []string{"get", "list", "watch", "create", "update"}; {
	case len(config.Models.Pools) > 0:
		needs = append(needs, permission{kube.Leases, elect, rouse.Namespace, Error, "its pools grant nothing"})
	case config.DirectScaleDown:
		needs = append(needs, permission{kube.Leases, elect, rouse.Namespace, Error, "--direct-scale-down has no effect"})
	case config.Events:
		needs = append(needs, permission{kube.Leases, elect, rouse.Namespace, Warning, "it records no Events"})
	}

	seen := map[kube.Right]bool{}
	for _, s := range subjects {
		target := s.Spec.ScaleTargetRef
		scale, known := cc.scales[kindOf(target)]
		if target.IsDeployment() {
			scale, known = kube.Deployments.Sub("scale"), true
		}
		key := kube.Right{Resource: scale, Namespace: s.Namespace}
		if s.rouse != rouse || !known || seen[key] || !rouse.Watches(s.Namespace) {
			continue
		}
		seen[key] = true
		switch {
		case config.DirectScale && config.DirectScaleDown:
			needs = append(needs, permission{scale, []string{"get", "update"}, s.Namespace, Error, "--direct-scale and --direct-scale-down have no effect"})
		case config.DirectScaleDown:
			needs = append(needs, permission{scale, []string{"get", "update"}, s.Namespace, Error, "--direct-scale-down has no effect"})
		case config.DirectScale:
			needs = append(needs, permission{scale, []string{"get", "update"}, s.Namespace, Error, "--direct-scale has no effect"})
		case !target.IsDeployment():
			needs = append(needs, permission{scale, []string{"get"}, s.Namespace, Warning, "it cannot tell whether such a workload exists"})
		}
	}
	return needs
}
