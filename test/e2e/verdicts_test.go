//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/rouse-scaler/rouse/test/rig"
)

// An edit sets one field of a ScaledObject to some YAML. The path "trigger" leads into
// Rouse's trigger, and "other" is a second one.
type edit struct{ path, value string }

const (
	hpaConfig = "spec.advanced.horizontalPodAutoscalerConfig"
	workHours = `{timezone: UTC, start: 0 9 * * *, end: 0 18 * * *, desiredReplicas: "1"}`
)

// editValues has values on both sides of each limit, without saying which are right.
// NAME is unique to the object, and has four characters.
var editValues = []struct {
	path   string
	values []string
}{
	{"metadata.name", []string{"NAME.a", "NAME_a", "NAME-", "NAME" + strings.Repeat("a", 50), "NAME" + strings.Repeat("a", 51), "NAME" + strings.Repeat("a", 60)}},
	{"metadata.labels", []string{"{a.b/c: d}", "{a: b/c}", "{a b: c}", "{a: 1}"}},
	{"metadata.annotations", []string{"{a: b/c d}", "{a/b/c: d}", "{a: true}", "{autoscaling.keda.sh/paused-replicas: none}"}},
	{"metadata.label", []string{"{a: b}"}},
	{"spec.scaleTargetRef.kind", []string{"Deployment", "deployment", "Deploymnet", "DaemonSet"}},
	{"spec.scaleTargetRef.apiVersion", []string{"apps/v1", "v1", "apps", "extensions/v1beta1"}},
	{"spec.scaleTargetRef.envSourceContainerName", []string{"server", "other", "1"}},
	{"spec.minReplicaCount", []string{"-1", "0", "1", "101", `"1"`, "null"}},
	{"spec.maxReplicaCount", []string{"0", "1", "1.5", "3000000000"}},
	{"spec.idleReplicaCount", []string{"-1", "0", "1"}},
	{"spec.pollingInterval", []string{"0", "3600", "30s"}},
	{"spec.cooldownPeriod", []string{"-1", "0"}},
	{"spec.initialCooldownPeriod", []string{"-1", "0"}},
	{"spec.fallback", []string{
		"{failureThreshold: 0, replicas: 0}", "{replicas: 1}", "{failureThreshold: 1, replicas: -1}", "{failureThreshold: 1, replicas: 1, behaviour: static}",
		"{failureThreshold: 1, replicas: 1, behavior: currentReplicas}", "{failureThreshold: 1, replicas: 1, behavior: Static}",
		"{failureThreshold: 1, replicas: 1, behavior: scalingModifiers}",
	}},
	{"spec.advanced.restoreToOriginalReplicaCount", []string{"true", `"true"`}},
	{"spec.advanced.scalingModifiers", []string{
		"{}", `{formula: rouse * 2, target: "1"}`, `{formula: "rouse ?? 0", target: "0.5"}`, `{formula: absent, target: "1"}`, `{formula: rouse +, target: "1"}`,
		`{formula: rouse > 1, target: "1"}`, "{formula: rouse}", "{formula: rouse, target: 1}", `{formula: rouse, target: "0"}`, `{target: "1"}`,
		`{formula: rouse, target: "1", metricType: Utilization}`,
	}},
	{hpaConfig + ".name", []string{"NAME", "NAME_a", "NAME" + strings.Repeat("a", 59), "NAME" + strings.Repeat("a", 60)}},
	{hpaConfig + ".behavior.scaleDown.stabilizationWindowSeconds", []string{"-1", "3600", "3601"}},
	{hpaConfig + ".behavior.scaleDown.selectPolicy", []string{"Disabled", "max", `""`}},
	{hpaConfig + ".behavior.scaleDown.tolerance", []string{"0", `"0.05"`, "0.05", "5%"}},
	{hpaConfig + ".behavior.scaleUp.policies", []string{
		"[]", "[{type: Percent, value: 1, periodSeconds: 1800}]", "[{type: Pods, value: 1, periodSeconds: 1801}]", "[{type: Pods, value: 1, periodSeconds: 0}]",
		"[{type: Pods, value: 0, periodSeconds: 1}]", "[{type: pods, value: 1, periodSeconds: 1}]", "[{type: Pods, value: 1}]",
	}},
	{"trigger.metricType", []string{"AverageValue", "Utilization", "averageValue"}},
	{"trigger.useCachedMetrics", []string{"true", "1"}},
	{"trigger.authenticationRef", []string{"{name: a}", "{kind: TriggerAuthentication}", "{name: a, kind: Secret}"}},
	{"trigger.metadata.unsafeSsl", []string{`"false"`, `"no"`, "false"}},
	{"other", []string{
		"{type: cron, metadata: " + workHours + "}", "{type: cron, metricType: Value, metadata: " + workHours + "}",
		"{type: cron, name: rouse, metadata: " + workHours + "}", "{type: cron, useCachedMetrics: true, metadata: " + workHours + "}",
		"{type: cron, metadata: " + strings.Replace(workHours, "0 9", "0 18", 1) + "}", "{type: cron, metadata: " + strings.Replace(workHours, "0 9", "0 0 9", 1) + "}",
		"{type: cron, metadata: " + strings.Replace(workHours, `"1"`, `"0"`, 1) + "}", "{type: cron}", "{metadata: {}}",
		cronWith("0 9 * * *", "0 9 * * * ", "1"), cronWith("0 9 30 2 *", "0 9 * * *", "1"),
		cronWith("0\t9\t*\t*\t*", "0 18 * * *", " 1 "), cronWith("@daily", "0 9 * * *", "1"),
		cronWith("0 9 * * *", "0 18 * * *", "01"), cronWith("0 9 * * *", "0 18 * * *", "-1"),
		`{type: cpu, metricType: Utilization, metadata: {value: "50"}}`, `{type: cpu, metricType: Utilization, metadata: {value: "0"}}`,
		`{type: cpu, metadata: {value: "50"}}`, `{type: cpu, metricType: Utilization, metadata: {type: Utilization, value: "50"}}`,
		"{type: memory, metricType: AverageValue, metadata: {value: 1Gi}}",
	}},
}

func cronWith(start, end, replicas string) string {
	const trigger = "{type: cron, metadata: {timezone: UTC, start: %q, end: %q, desiredReplicas: %q}}"
	return fmt.Sprintf(trigger, start, end, replicas)
}

// generateEdits returns each edit alone, the pairs that KEDA judges together, and some at random.
func generateEdits(random *rand.Rand) (cases [][]edit) {
	var all []edit
	for _, field := range editValues {
		for _, value := range field.values {
			all, cases = append(all, edit{field.path, value}), append(cases, []edit{{field.path, value}})
		}
	}
	for _, pair := range [][2]string{
		{"spec.minReplicaCount", "spec.idleReplicaCount"}, {"metadata.name", hpaConfig + ".name"},
	} {
		for _, a := range all {
			for _, b := range all {
				if pair == [2]string{a.path, b.path} {
					cases = append(cases, []edit{a, b})
				}
			}
		}
	}
	for range 20 {
		cases = append(cases, []edit{all[random.IntN(len(all))], all[random.IntN(len(all))]})
	}
	return cases
}

const (
	plainScaledObject = `{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: %[1]s}, spec: {scaleTargetRef: {name: %[1]s}},
  trigger: {type: external, name: rouse, metadata: {scalerAddress: %[2]q}}}`
	emptyDeployment = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {replicas: 0, selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: server, image: fake, resources: {requests: {cpu: 1, memory: 1Gi}}}]}}}}`
)

// A trial is one generated ScaledObject, and its Deployment.
type trial struct {
	name               string
	edits              []edit
	object, deployment rig.Fields
	// refusal is the cluster's, or empty.
	refusal string
}

func (f fixture) newTrial(name string, edits []edit) *trial {
	tr := &trial{name: name, edits: edits}
	require.NoError(f.t, yaml.Unmarshal(fmt.Appendf(nil, emptyDeployment, name), &tr.deployment))
	require.NoError(f.t, yaml.Unmarshal(fmt.Appendf(nil, plainScaledObject, name, f.ScalerAddress()), &tr.object))
	for _, e := range edits {
		var value any
		require.NoError(f.t, yaml.Unmarshal([]byte(strings.ReplaceAll(e.value, "NAME", name)), &value))
		require.NoError(f.t, unstructured.SetNestedField(tr.object, value, strings.Split(e.path, ".")...))
	}
	var triggers []any
	for _, key := range []string{"trigger", "other"} {
		if trigger, ok := tr.object[key]; ok {
			triggers = append(triggers, trigger)
			delete(tr.object, key)
		}
	}
	require.NoError(f.t, unstructured.SetNestedSlice(tr.object, triggers, "spec", "triggers"))
	return tr
}

// submit creates the objects, and waits until KEDA has made the HPA or has failed to.
func (tr *trial) submit(ctx context.Context, namespace string) error {
	deployments := shared.Dynamic.Resource(schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}).Namespace(namespace)
	objects := shared.Dynamic.Resource(schema.GroupVersionResource{Group: "keda.sh", Version: "v1alpha1", Resource: "scaledobjects"}).Namespace(namespace)
	create := func(dryRun ...string) (*unstructured.Unstructured, error) {
		return objects.Create(ctx, &unstructured.Unstructured{Object: tr.object}, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict, DryRun: dryRun})
	}
	// Most are refused at once, and so need no Deployment.
	created, err := create(metav1.DryRunAll)
	if err == nil {
		if _, err := deployments.Create(ctx, &unstructured.Unstructured{Object: tr.deployment}, metav1.CreateOptions{}); err != nil {
			return err
		}
		created, err = create()
	}
	if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) {
		tr.refusal = err.Error()
		return nil
	} else if err != nil {
		return err
	}
	err = rig.Await(ctx, func() error {
		o, err := objects.Get(ctx, created.GetName(), metav1.GetOptions{})
		if err != nil {
			return err
		}
		if hpa, _, _ := unstructured.NestedString(o.Object, "status", "hpaName"); hpa != "" {
			return nil
		}
		conditions, _, _ := unstructured.NestedSlice(o.Object, "status", "conditions")
		// KEDA tries again after a write that lost a race.
		if text := fmt.Sprint(conditions); strings.Contains(text, "ScaledObjectCheckFailed") && !strings.Contains(text, "has been modified") {
			tr.refusal = text
			return nil
		}
		return fmt.Errorf("KEDA has not judged %v: %v", tr.edits, conditions)
	})
	if err != nil {
		return err
	}
	// Or KEDA would go on trying it, and start its pods.
	return objects.Delete(ctx, created.GetName(), metav1.DeleteOptions{})
}

func TestCheckRefusesWhatTheClusterRefuses(t *testing.T) {
	f := install(t, small()) // Not in parallel: it keeps KEDA's operator busy.
	webhook, err := shared.StartKEDAWebhook(t.Context(), f.Namespace)
	require.NoError(t, err)
	defer webhook.Kill()

	dir := t.TempDir()
	var trials []*trial
	g, ctx := errgroup.WithContext(t.Context())
	g.SetLimit(16)
	for i, edits := range generateEdits(rand.New(rand.NewPCG(1, 2))) {
		tr := f.newTrial(fmt.Sprintf("m%03d", i), edits)
		text, err := yaml.Marshal(rig.Fields{"kind": "List", "items": []any{tr.object, tr.deployment}})
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(dir, tr.name+".yaml"), text, 0o600))
		trials = append(trials, tr)
		g.Go(func() error { return tr.submit(ctx, f.Namespace) })
	}
	require.NoError(t, g.Wait())

	checked := f.rouse(t, "check", "--claim=127.0.0.1", dir)
	require.Equal(t, 1, checked.status, checked.stderr)
	refused := 0
	for _, tr := range trials {
		found := regexp.MustCompile(tr.name + `\.yaml:\d+: error: .*`).FindString(checked.stdout)
		assert.Equal(t, tr.refusal != "", found != "", "%v\nthe cluster: %s\ncheck: %s", tr.edits, tr.refusal, found)
		if tr.refusal != "" {
			refused++
		}
	}
	t.Logf("the cluster refused %d of %d", refused, len(trials))
	assert.Greater(t, min(refused, len(trials)-refused), len(trials)/5, "the trials must fall on both sides")
}
