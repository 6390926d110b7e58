package check

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/cli/installed"
)

const (
	object = `apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: a}
spec:
  scaleTargetRef: {name: a}
  maxReplicaCount: 4
  triggers:
    - type: external-push
      metadata:
        scalerAddress: rouse-scaler.rouse:50051
        capacityRPS: "2"
`
	deployment = "---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {template: {metadata: {labels: {app: a}}}}}\n"
	service    = "---\n{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {selector: {app: %s}, ports: [{name: web, port: 80}]}}\n"
)

func edit(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(object) }

func findings(inputs ...Input) []string {
	var texts []string
	for _, f := range Files(inputs, "default", installed.Default(nil)).Findings {
		texts = append(texts, fmt.Sprintf("%s: %s: %s | %s", f.Place, f.Severity, f.Text, f.Fix))
	}
	return texts
}

func TestEachMistakeIsFoundOnce(t *testing.T) {
	for want, text := range map[string]string{
		`f:11: error: capacityRps: "2": unknown key | did you mean capacityRPS?`:                      edit("RPS", "Rps"),
		`f:11: error: enableTls: "2": unknown key | did you mean enableTLS?`:                          edit("capacityRPS", "enableTls"),
		`f:11: error: cooldownPeriod: "2": is not a key of the metadata | it belongs in`:              edit("capacityRPS", "cooldownPeriod"),
		`f:11: error: capacityRPS: "a; b": want a number above zero, such as 2 or 0.5 |`:              edit(`"2"`, `"a; b"`),
		`f:11: error: capacityRPS: 2: Kubernetes takes only text here | write "2"`:                    edit(`"2"`, "2"),
		`f:12: error: model: no: Kubernetes takes only text here`:                                     object + "        model: no",
		`f:6: error: maxReplicaCont: unknown key | did you mean maxReplicaCount?`:                     edit("Count", "Cont"),
		`f:6: error: cooldownPeriod: "5m": want a whole number`:                                       edit("maxReplicaCount: 4", "cooldownPeriod: 5m"),
		`f:12: warning: cooldownPeriod is 0, so KEDA can stop the model`:                              object + "  cooldownPeriod: 0",
		`f:12: error: minReplicaCount: 5 is above`:                                                    object + "  minReplicaCount: 5",
		`f:12: error: minReplicaCount: 101 is above the maxReplicaCount of 100`:                       edit("maxReplicaCount: 4", "pollingInterval: 9") + "  minReplicaCount: 101",
		`f:12: error: idleReplicaCount: 2 is not below`:                                               object + "  idleReplicaCount: 2\n  minReplicaCount: 2",
		`f:12: error: idleReplicaCount: needs a minReplicaCount`:                                      object + "  idleReplicaCount: 0",
		`f:12: error: cooldownPeriod: -1: want 0 or more`:                                             object + "  cooldownPeriod: -1",
		`f:3: error: name: has 55 characters`:                                                         edit("metadata: {name: a}", "metadata: {name: "+strings.Repeat("a", 55)+"}"),
		`f:3: error: lables: unknown key | did you mean labels?`:                                      edit("metadata: {name: a}", "metadata: {name: a, lables: {}}"),
		`f:3: error: model: Invalid value: "org/a"`:                                                   edit("metadata: {name: a}", "metadata: {name: a, labels: {model: org/a}}"),
		`f:5: error: scaleTargetRef: apps/v1 has no kind Rollout`:                                     edit("Ref: {name: a", "Ref: {kind: Rollout, name: a"),
		`f:12: error: useCachedMetrics: "true": want true or false`:                                   object + `      useCachedMetrics: "true"`,
		`f:12: error: fallback: needs the key replicas`:                                               object + "  fallback: {failureThreshold: 3}",
		`f:12: error: formula: unknown name b |`:                                                      object + `  advanced: {scalingModifiers: {formula: b, target: "1"}}`,
		`f:12: error: stabilizationWindowSeconds: 3601: want 3600 or less`:                            object + "  advanced: {horizontalPodAutoscalerConfig: {behavior: {scaleUp: {stabilizationWindowSeconds: 3601}}}}",
		`f:12: error: metadata: KEDA cannot follow the cron trigger: start`:                           object + "    - {type: cron, metadata: {timezone: UTC, start: daily}}",
		`f:2: error: kind: want ScaledObject`:                                                         edit("ScaledObject", "ScaledObjet"),
		`f:12: error: metricType: "Value": would multiply the replicas by themselves | us`:            object + "      metricType: Value",
		`f:8: error: type: "external_push"`:                                                           edit("l-push", "l_push"),
		`f:10: error: scalerAddress: "rouse.rouse:50051": is not claimed`:                             edit("rouse-scaler", "rouse"),
		`f:10: note: scalerAddress: "add-on.keda:50051": is not claimed`:                              edit("rouse-scaler.rouse", "add-on.keda", "capacityRPS", "hosts"),
		`f:10: error: the trigger has no scalerAddress | rename scalerAddr to`:                        edit("Address", "Addr"),
		`f:10: error: scalerAddress: "rouse-scaler.rouse": has no port`:                               edit(":50051", ""),
		`f:12: error: follows: "b": no object named "b"`:                                              object + "        follows: b",
		`f:7: warning: fallbackModel "b" is not a model in namespace default | add`:                   object + "        fallbackModel: b",
		`f:24: error: model: "a": is already served by default/a | to share it`:                       object + "---\n" + edit("name: a", "name: b") + "        model: a",
		`f:16: error: the ScaledObject default/a is already defined at f:4`:                           object + "---\n" + object,
		`f:12: error: apiVersion: is already set on line 1`:                                           object + object,
		`f:9: warning: its Deployment is in these files, but its Service "a" is not | set service: b`: object + deployment + fmt.Sprintf(service, "b", "a"),
		`f:9: error: its Service "a" does not select the pods`:                                        object + deployment + fmt.Sprintf(service, "a", "b"),
		`f:12: error: its Service "a" has no TCP port "http" | set port to web or 80`:                 object + "        port: http\n" + fmt.Sprintf(service, "a", "a"),
		`f:5: error: the HPA old also scales the Deployment "a"`: object +
			"---\n{kind: HorizontalPodAutoscaler, metadata: {name: old}, spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}}",
		`f:6: error: a colon is followed by a no-break space`:       edit("Count: ", "Count:\u00a0"),
		`f:1: error: this is Markdown's fence`:                      "```yaml\n" + object + "```",
		`f:13: note: not checked: this Service, which is malformed`: object + strings.Replace(fmt.Sprintf(service, "a", "a"), "80", `"80"`, 1),
		`f:14: error: capacityRps`:                                  "kind: List\nitems:\n-\n  " + strings.ReplaceAll(edit("RPS", "Rps"), "\n", "\n  "),
		`| if this is a template, check what it renders`:            "{{- if .Values.on }}\n" + object,

		`f:3: error: windw: "1": unknown key | did you mean window?`: "models:\n- model: a\n  windw: 1",
		`f:2: error: pool: "p": no such pool`:                        "models:\n- {model: a, pool: p}",
		`f:3: warning: the name "a" leads to default/a`:              "models:\n- model: a\n- {model: b, aliases: a}",
		`f:1: error: the file is empty`:                              "",
	} {
		if got := findings(Input{Name: "f", Data: []byte(text)}); assert.Len(t, got, 1, want) {
			assert.Contains(t, got[0], want)
		}
	}
}

func TestWhatKEDARefusesAmongObjects(t *testing.T) {
	const pods = "---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {template: {spec: {containers: [{name: server}]}}}}"
	for want, text := range map[string]string{
		"the HPA of the ScaledObject a is named keda-hpa-a too": object + "---\n" + edit("name: a", "name: b") + "  advanced: {horizontalPodAutoscalerConfig: {name: keda-hpa-a}}",
		`error: its pods have no container "sever"`:             edit("Ref: {name: a", "Ref: {envSourceContainerName: sever, name: a") + pods,
		`the container "server" requests no cpu`:                object + `    - {type: cpu, metricType: Utilization, metadata: {value: "50"}}` + "\n" + pods,
	} {
		assert.Contains(t, strings.Join(findings(Input{Name: "f", Data: []byte(text)}), "\n"), want)
	}
}

func TestKServesLabelNamesTheModel(t *testing.T) {
	const label = "{name: a, labels: {serving.kserve.io/inferenceservice: chat}}"
	kserve := edit(`capacityRPS: "2"`, `metricQuery: 'sum(queue{namespace="default", deployment="a"})'`+"\n        targetValue: \"2\"")
	rival := "---\n" + edit("name: a", "name: b") + "        model: chat\n"
	for _, text := range []string{
		strings.Replace(kserve, "{name: a}", label, 1) + rival,
		kserve + rival + strings.Replace(deployment, "{name: a}", label, 1),
	} {
		assert.Contains(t, strings.Join(findings(Input{Name: "f", Data: []byte(text)}), "\n"), `model: "chat": is already served by default/a`)
	}
}

func TestWhatIsRightPasses(t *testing.T) {
	examples, err := Read([]string{"../../../deploy/examples"}, nil)
	require.NoError(t, err)
	assert.Empty(t, findings(examples...))

	for _, text := range []string{
		"\uFEFF---\r\n" + strings.ReplaceAll(object, "\n", "\r\n") + "---\r\n# The end.\r\n",
		object + "---\n" + edit("{name: a}\nspec", "{name: a, namespace: other}\nspec") + "        model: b",
		edit("metadata: {name: a}", `metadata: {name: a, annotations: {scaledobject.keda.sh/transfer-hpa-ownership: "true"}}`) +
			"  advanced: {horizontalPodAutoscalerConfig: {name: old}}\n---\n" +
			"{kind: HorizontalPodAutoscaler, metadata: {name: old}, spec: {scaleTargetRef: {kind: Deployment, name: a}}}",
	} {
		report := Files([]Input{{Name: "f", Data: []byte(text)}}, "default", installed.Default(nil))
		assert.Empty(t, report.Findings, text)
		assert.NotZero(t, report.Models, text)
	}
}

func TestADirectoryMayHoldOtherFiles(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"a/object.YML": edit("RPS", "Rps"), "models.yaml": "models: [{model: a, windw: 1}]", ".git/object.yaml": object,
		"values.yaml": "models: [{name: a, size: 7}]", "broken.yaml": "a: [", "README.md": object,
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	inputs, err := Read([]string{dir, filepath.Join(dir, "a")}, nil)
	require.NoError(t, err)
	got := findings(inputs...)
	require.Len(t, got, 2)
	assert.Contains(t, got[0], "models.yaml:1: error: windw")
	assert.Contains(t, got[1], "object.YML:11: error: capacityRps")
}

func FuzzFiles(f *testing.F) {
	f.Add(object + deployment + fmt.Sprintf(service, "a", "a"))
	f.Add("models:\n- &a {model: a}\n- {<<: *a, name: b}")
	f.Fuzz(func(t *testing.T, text string) {
		for _, finding := range Files([]Input{{Name: "f", Data: []byte(text)}}, "default", installed.Default(nil)).Findings {
			assert.NotZero(t, finding.Place.Line, finding)
			assert.NotEmpty(t, finding.Fix, finding)
		}
	})
}

func TestPolledTriggerIsSlowOnlyWithoutDirectScaling(t *testing.T) {
	polled := []Input{{Name: "f", Data: []byte(strings.Replace(object, "-push", "", 1))}}
	rouse := installed.Default(nil)
	assert.Empty(t, Files(polled, "default", rouse).Findings)

	rouse.SetDirectScaling(false, false)
	assert.Contains(t, fmt.Sprint(Files(polled, "default", rouse).Findings), "the trigger's type is external")
}

func TestShortCooldownIsToBeRaisedPastAnOutage(t *testing.T) {
	got := findings(Input{Name: "f", Data: []byte(object + "  cooldownPeriod: 10")})
	require.Len(t, got, 1)
	assert.Contains(t, got[0], "when this object is edited | set it to 900")

	got = findings(Input{Name: "f", Data: []byte(object + "        idleTimeout: 5m\n  cooldownPeriod: 60")})
	require.Len(t, got, 1)
	assert.Contains(t, got[0], "when no scaler answers | set it to 900")
}

func TestUnknownTriggerTypes(t *testing.T) {
	for kind, want := range map[string]string{
		"corn":              `f:12: warning: type: "corn": KEDA 2.21 has no such trigger | did you mean cron?`,
		"Message Queue":     `f:12: warning: type: "Message Queue": KEDA 2.21 has no such trigger`,
		"kafka-share-group": `f:12: warning: type: "kafka-share-group": KEDA 2.21 has no such trigger`,
	} {
		got := findings(Input{Name: "f", Data: []byte(object + "    - {type: " + kind + ", metadata: {}}")})
		require.Len(t, got, 1, kind)
		assert.Contains(t, got[0], want)
	}
}

func TestRemotesFileIsChecked(t *testing.T) {
	const remotes = "remotes:\n- name: a\n  model: m\n  url: "
	assert.Empty(t, findings(Input{Name: "f", Data: []byte(remotes + "https://a.test/v1")}))
	found := findings(Input{Name: "f", Data: []byte(remotes + "a.test")})
	require.Len(t, found, 1)
	assert.Contains(t, found[0], "f:4: error: url: want one such as")
}
