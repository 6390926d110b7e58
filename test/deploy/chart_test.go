//go:build e2e

package deploy

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

func template(t *testing.T, chart, values string) (string, error) {
	return run(t, values, "helm", "template", "any", chart, "--namespace=serving", "--kube-version=1.30.0", "--values=-")
}

// objects are YAML documents, by "Kind/namespace/name".
type objects map[string]string

func render(t *testing.T, values string) objects {
	t.Helper()
	return renderChart(t, chart, values)
}

func renderChart(t *testing.T, chart, values string) objects {
	t.Helper()
	out, err := template(t, chart, values)
	require.NoError(t, err, out)
	found := objects{}
	for document := range strings.SplitSeq(out, "\n---\n") {
		var o metav1.PartialObjectMetadata
		require.NoError(t, yaml.Unmarshal([]byte(document), &o))
		id := o.Kind + "/" + o.Namespace + "/" + o.Name
		require.NotContains(t, found, id)
		found[id] = document
	}
	return found
}

// decode fails on a field that Kubernetes does not have, or one that is repeated.
func decode[T any](t *testing.T, all objects, id string) (object T) {
	t.Helper()
	require.Contains(t, slices.Collect(maps.Keys(all)), id)
	require.NoError(t, yaml.UnmarshalStrict([]byte(all[id]), &object))
	return object
}

func pod(t *testing.T, all objects, component string) corev1.PodTemplateSpec {
	t.Helper()
	return decode[appsv1.Deployment](t, all, "Deployment/serving/rouse-"+component).Spec.Template
}

func TestLint(t *testing.T) { mustRun(t, "helm", "lint", "--strict", "--kube-version=1.30.0", chart) }

func TestBadValuesAreNamed(t *testing.T) {
	for values, want := range map[string]string{
		`watchNamespace: [a]`:                             "watchNamespace",
		`tls: {grpc: {secret: a}}`:                        "secret",
		`shape: single`:                                   "all-in-one",
		`watchNamespaces: ["*"]`:                          "watchNamespaces",
		`pools: {main: 2}`:                                "main",
		`pools: {main: {gpus: 0}}`:                        "gpus",
		`activator: {replicas: 0}`:                        "replicas",
		`scaler: {resources: {limits: {memory: 512m}}}`:   "memory",
		`extraArgs: [--window, 1m]`:                       "extraArgs",
		`{shape: all-in-one, activator: {replicas: 2}}`:   "use shape=split",
		`{shape: all-in-one, scaler: {replicas: 2}}`:      "scaler.replicas has no effect",
		`{mirror: true, pools: {main: {gpus: 1}}}`:        "pools have no effect with mirror",
		`{mirror: true, directScaleDown: true}`:           "directScaleDown has no effect",
		`extraArgs: [--events=false]`:                     "use events",
		`extraEnv: [{name: ROUSE_DIRECT_SCALE_DOWN}]`:     "use directScaleDown",
		`corsOrigins: [chat.example]`:                     "corsOrigins",
		`{mirror: true, corsOrigins: ["*"]}`:              "corsOrigins has no effect",
		`tls: {grpc: {mutual: true}}`:                     "needs tls.grpc.secretName",
		`monitoring: {labels: {release: prometheus}}`:     "monitoring.labels has no effect",
		`podLabels: {rouse/scaler: "true"}`:               "must not set rouse/scaler",
		`extraArgs: [--direct-scale]`:                     "use directScale",
		`activator: {extraArgs: [--drain-timeout=1h]}`:    "use activator.drainTimeoutSeconds",
		`extraEnv: [{name: ROUSE_DIRECT_SCALE}]`:          "use directScale",
		`extraEnv: [{name: ROUSE_POOL, value: "main=1"}]`: "use pools",
		`extraArgs: [--max-body=1Gi]`:                     "move it from extraArgs to activator.extraArgs",

		`pools: {main: {gpus: 1, maxParked: -1}}`:                           "maxParked",
		`{watchNamespaces: [a], pools: {main: {gpus: 1, namespaces: [b]}}}`: "has b, which is not in watchNamespaces",
		`{mirror: true, activator: {extraArgs: [--allow-routes=/sleep]}}`:   "--allow-routes has no effect",
		`networkPolicy: {enabled: false, adminFrom: [{podSelector: {}}]}`:   "unless networkPolicy.enabled",
	} {
		out, err := template(t, chart, values)
		assert.Error(t, err, values)
		assert.Contains(t, out, want, values)
	}
}

func TestRightsFollowValues(t *testing.T) {
	const reads, scales, leases = "get list watch", "update", "create get list update watch"
	const records, lowers = "create patch", "patch update"
	const readOnly = "directScale: false, directScaleDown: false"
	const base, election = "ClusterRole//rouse:serving", "Role/serving/rouse-election:serving"
	for values, want := range map[string]map[string]string{
		`{}`: {
			base: reads, "ClusterRole//rouse-events:serving": records, election: leases,
			"ClusterRole//rouse-direct-scale:serving": scales, "ClusterRole//rouse-direct-scale-down:serving": lowers,
		},
		`{watchNamespaces: [a], ` + readOnly + `}`: {
			"Role/a/rouse:serving": reads, "Role/a/rouse-events:serving": records, election: leases,
		},
		`{events: false, mirror: true}`:           {base: reads},
		`{events: false, ` + readOnly + `}`:       {base: reads},
		`{events: null, ` + readOnly + `}`:        {base: reads}, // As after an upgrade with --reuse-values.
		`{events: false, directScaleDown: false}`: {base: reads, "ClusterRole//rouse-direct-scale:serving": scales},
		`{events: false, directScale: false}`: {
			base: reads, "ClusterRole//rouse-direct-scale-down:serving": lowers, election: leases,
		},
		`{events: false, pools: {main: {gpus: 1}}, ` + readOnly + `}`: {
			base: reads, "Role/serving/rouse-pools:serving": leases,
		},
		`{events: false, watchNamespaces: [a, "1"]}`: {
			"Role/a/rouse:serving": reads, "Role/a/rouse-direct-scale:serving": scales, "Role/a/rouse-direct-scale-down:serving": lowers,
			"Role/1/rouse:serving": reads, "Role/1/rouse-direct-scale:serving": scales, "Role/1/rouse-direct-scale-down:serving": lowers,
			election: leases,
		},
	} {
		all, got := render(t, values), map[string]string{}
		for id := range all {
			if strings.Contains(id, "Role/") {
				var verbs []string
				for _, rule := range decode[rbacv1.Role](t, all, id).Rules {
					verbs = append(verbs, rule.Verbs...)
				}
				slices.Sort(verbs)
				got[id] = strings.Join(slices.Compact(verbs), " ")
			}
		}
		assert.Equal(t, want, got, values)
	}
}

func TestPodValuesReachEveryPod(t *testing.T) {
	all := render(t, `
image: {repository: registry.example/rouse, tag: "1.0"}
imagePullSecrets: [{name: pull}]
watchNamespaces: [b, a]
pools: {main: {gpus: 8}, half: {gpus: 0.5, namespaces: [a, b]}, card: {gpus: 1, maxParked: 7, namespaces: [a]}, never: {gpus: 1, maxParked: 0}}
extraArgs: ["--log-level=warn: #"]
extraEnv: [{name: OTEL_SERVICE_NAME, value: rouse}]
podAnnotations: {a: "true"}
podLabels: {team: ml}
nodeSelector: {disk: ssd}
tolerations: [{key: system, operator: Exists}]
affinity: {nodeAffinity: {}}
topologySpreadConstraints: [{topologyKey: zone}]
priorityClassName: high
corsOrigins: ["https://a.example", "*"]
directScaleDown: true
activator: {drainTimeoutSeconds: 3600, extraArgs: [--max-body=1Gi], resources: {limits: {memory: 2.5Gi}}}
scaler: {resources: {limits: {memory: 1G}}}
`)
	for component, goMemLimit := range map[string]string{"activator": "2048MiB", "scaler": "762MiB"} {
		p := pod(t, all, component)
		c := p.Spec.Containers[0]
		assert.Equal(t, "registry.example/rouse:1.0", c.Image)
		assert.Subset(t, c.Args, []string{"--namespace=b,a", "--claim=rouse-scaler.serving", "--pool=main=8", "--pool=half=0.5@a+b", "--log-level=warn: #"})
		assert.Subset(t, c.Args, []string{"--events", "--direct-scale-down", "--pool=card=1:maxParked=7@a", "--pool=never=1:maxParked=0"})
		assert.Equal(t, component == "activator", slices.Contains(c.Args, "--max-body=1Gi"))
		assert.Equal(t, component == "activator", slices.Contains(c.Args, "--cors-origins=https://a.example,*"))
		assert.Equal(t, []corev1.EnvVar{{Name: "GOMEMLIMIT", Value: goMemLimit}, {Name: "OTEL_SERVICE_NAME", Value: "rouse"}}, c.Env)
		assert.Equal(t, "true", p.Annotations["a"])
		assert.Equal(t, "ml", p.Labels["team"])
		assert.Equal(t, []corev1.LocalObjectReference{{Name: "pull"}}, p.Spec.ImagePullSecrets)
		assert.Equal(t, "ssd", p.Spec.NodeSelector["disk"])
		assert.Equal(t, []corev1.Toleration{{Key: "system", Operator: "Exists"}}, p.Spec.Tolerations)
		assert.NotNil(t, p.Spec.Affinity)
		assert.Equal(t, []corev1.TopologySpreadConstraint{{TopologyKey: "zone"}}, p.Spec.TopologySpreadConstraints)
		assert.Equal(t, "high", p.Spec.PriorityClassName)
	}
	activator := pod(t, all, "activator").Spec
	assert.Subset(t, activator.Containers[0].Args, []string{"--drain-timeout=3600s", "--report-to=rouse-reports.serving.svc:50051"})
	assert.EqualValues(t, 3620, *activator.TerminationGracePeriodSeconds)
}

func TestGoMemLimitGivesWay(t *testing.T) {
	for values, want := range map[string][]corev1.EnvVar{
		`scaler: {resources: null}`:                   nil,
		`scaler: {resources: {limits: null}}`:         nil,
		`extraEnv: [{name: GOMEMLIMIT, value: 1GiB}]`: {{Name: "GOMEMLIMIT", Value: "1GiB"}},
	} {
		assert.Equal(t, want, pod(t, render(t, values), "scaler").Spec.Containers[0].Env, values)
	}
}

func TestClaimInAVariableIsNotOverridden(t *testing.T) {
	const flag = "--claim=rouse-scaler.serving"
	assert.Contains(t, pod(t, render(t, "{}"), "scaler").Spec.Containers[0].Args, flag)
	own := render(t, `extraEnv: [{name: ROUSE_CLAIM, value: other}]`)
	assert.NotContains(t, pod(t, own, "scaler").Spec.Containers[0].Args, flag)
}

func TestTLS(t *testing.T) {
	all := render(t, `tls: {traffic: {secretName: front}, grpc: {secretName: inner}}`)
	assert.EqualValues(t, 443, decode[corev1.Service](t, all, "Service/serving/rouse").Spec.Ports[0].Port)
	for service, want := range map[string]string{"rouse": "https", "rouse-scaler": "tls", "rouse-reports": "tls"} {
		assert.Equal(t, &want, decode[corev1.Service](t, all, "Service/serving/"+service).Spec.Ports[0].AppProtocol)
	}
	for component, want := range map[string][]string{
		"activator": {"front/tls.crt", "front/tls.key", "inner/ca.crt"},
		"scaler":    {"inner/tls.crt", "inner/tls.key"},
	} {
		var mounted []string
		for _, volume := range pod(t, all, component).Spec.Volumes {
			for _, item := range volume.Secret.Items {
				mounted = append(mounted, volume.Secret.SecretName+"/"+item.Key)
			}
		}
		assert.ElementsMatch(t, want, mounted, component)
	}
}

func TestNetworkPolicy(t *testing.T) {
	const id = "NetworkPolicy/serving/rouse"
	assert.NotContains(t, render(t, `networkPolicy: {enabled: false}`), id)

	all := render(t, `networkPolicy: {kedaNamespace: scaling, trafficFrom: [{ipBlock: {cidr: 10.1.0.0/16}}], adminFrom: [{ipBlock: {cidr: 10.2.0.0/16}}]}`)
	from := map[int]networkingv1.NetworkPolicyPeer{}
	for _, rule := range decode[networkingv1.NetworkPolicy](t, all, id).Spec.Ingress {
		from[rule.Ports[0].Port.IntValue()] = rule.From[0]
	}
	assert.Equal(t, "scaling", from[50051].NamespaceSelector.MatchLabels[corev1.LabelMetadataName])
	assert.Equal(t, "10.1.0.0/16", from[8080].IPBlock.CIDR)
	assert.Equal(t, "10.2.0.0/16", from[9090].IPBlock.CIDR)
}

func TestMonitoring(t *testing.T) {
	const monitor, rule, dashboard = "ServiceMonitor/serving/rouse", "PrometheusRule/serving/rouse", "ConfigMap/serving/rouse-dashboard"
	off := render(t, `{}`)
	on := render(t, `monitoring: {serviceMonitor: true, prometheusRule: true, dashboard: true, labels: {release: stack}}`)
	for _, id := range []string{monitor, rule, dashboard} {
		assert.NotContains(t, off, id)
		assert.Contains(t, on[id], "\n    release: stack\n", id)
	}
	configMap := decode[corev1.ConfigMap](t, on, dashboard)
	assert.Equal(t, "1", configMap.Labels["grafana_dashboard"])
	assert.JSONEq(t, read(t, chart+"files/dashboard.json"), configMap.Data["rouse.json"])
	_, spec, _ := strings.Cut(on[rule], "\nspec:\n")
	assert.YAMLEq(t, read(t, chart+"files/alerts.yaml"), spec)
}

func TestScalerIsUnreadyUntilCachedDNSAnswersHaveExpired(t *testing.T) {
	const coreDNSCache = 30
	scaler := decode[appsv1.Deployment](t, render(t, "{}"), "Deployment/serving/rouse-scaler")
	assert.Greater(t, int(scaler.Spec.Template.Spec.Containers[0].ReadinessProbe.InitialDelaySeconds), coreDNSCache)

	alone := decode[appsv1.Deployment](t, render(t, "shape: all-in-one"), "Deployment/serving/rouse-activator")
	overlap := alone.Spec.MinReadySeconds + alone.Spec.Template.Spec.Containers[0].ReadinessProbe.InitialDelaySeconds
	assert.Greater(t, int(overlap), coreDNSCache)
}
