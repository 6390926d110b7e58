package prestop

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"sigs.k8s.io/yaml"
)

const proxy = "{name: proxy, ports: [{containerPort: 4180}]}"

// podOf returns a pod whose server listens on 8000, and is reached on port.
func podOf(t *testing.T, spec string, port int) Pod {
	t.Helper()
	var s corev1.PodSpec
	require.NoError(t, yaml.UnmarshalStrict([]byte(spec), &s))
	return Pod{Spec: &s, Server: &s.Containers[0], ServerPort: 8000, Port: port}
}

func withPreStop(hook string) string {
	return "terminationGracePeriodSeconds: 300\ncontainers:\n- {name: s, lifecycle: {postStart: {sleep: {seconds: 1}}, preStop: " + hook + "}}\n"
}

func shell(script string) string { return fmt.Sprintf("{exec: {command: [sh, -c, %q]}}", script) }

// patched applies a patch as the API server would.
func patched(t *testing.T, p Pod, patch string) Pod {
	t.Helper()
	var before, after appsv1.Deployment
	before.Spec.Template.Spec = *p.Spec
	data, err := json.Marshal(before)
	require.NoError(t, err)
	data, err = strategicpatch.StrategicMergePatch(data, []byte(patch), before)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &after))
	p.Spec = &after.Spec.Template.Spec
	p.Server = &p.Spec.Containers[0]
	return p
}

func TestPatchCuresEachProblem(t *testing.T) {
	for want, p := range map[string]Pod{
		`"s" has no preStop hook, and the grace period is only 30 s`: podOf(t, "containers: [{name: s}]", 0),
		"only sleeps for 5 s":                              podOf(t, withPreStop("{sleep: {seconds: 5}}"), 8000),
		"only sleeps for 30 s":                             podOf(t, withPreStop("{exec: {command: [/bin/sleep, '30']}}"), 8000),
		"only sleeps for 0.5 s":                            podOf(t, withPreStop(shell("sleep 0.5\n")), 8000),
		"watches the port 8000, while requests go to 9000": podOf(t, withPreStop(shell(Script(8000))), 9000),
		`as the container "proxy" has no preStop hook`:     podOf(t, withPreStop(shell(Script(8000)))+"- "+proxy, 4180),
		"as the grace period is only 0 s":                  podOf(t, "terminationGracePeriodSeconds: 0\ncontainers: [{name: s, lifecycle: {preStop: "+shell(Script(8000))+"}}]", 8000),
	} {
		advice := Review(p)
		assert.Contains(t, advice.Summary(), want)
		assert.NotRegexp(t, "['$`]", advice.Patch, "it must survive a shell's quotes, and any expansion of variables")
		assert.Zero(t, Review(patched(t, p, advice.Patch)), want)
	}
}

func TestPatchReplacesOnlyTheSleepAndSaysSo(t *testing.T) {
	p := podOf(t, withPreStop("{sleep: {seconds: 5}}"), 8000)
	advice := Review(p)
	assert.Contains(t, advice.Caveats, `the patch replaces the preStop hook of "s"`)
	after := patched(t, p, advice.Patch)
	assert.EqualValues(t, 300, *after.Spec.TerminationGracePeriodSeconds)
	assert.Equal(t, &corev1.Lifecycle{
		PostStart: p.Server.Lifecycle.PostStart, PreStop: &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: Command(8000)}},
	}, after.Server.Lifecycle)
}

func TestPodThatWaitsGetsNoAdvice(t *testing.T) {
	for name, p := range map[string]Pod{
		"a long sleep":            podOf(t, withPreStop("{sleep: {seconds: 120}}"), 8000),
		"a sleep in minutes":      podOf(t, withPreStop(shell("sleep 2m")), 8000),
		"further commands":        podOf(t, withPreStop(shell(Script(8000)+"; save-cache")), 8000),
		"an unknown Service":      podOf(t, withPreStop(shell(Script(9000))), 0),
		"behind a native sidecar": podOf(t, withPreStop(shell(Script(8000)))+"initContainers: ["+proxy+"]", 4180),
		"beside another sidecar":  podOf(t, withPreStop(shell(Script(8000)))+"- "+proxy, 8000),
	} {
		assert.Zero(t, Review(p), name)
	}
}

func TestUsersOwnHookIsNeverPatched(t *testing.T) {
	for _, hook := range []string{"{httpGet: {path: /drain, port: 8000}}", shell("sleep 5; save-cache"), shell("save-cache; sleep 5")} {
		advice := Review(podOf(t, withPreStop(hook), 8000))
		assert.Empty(t, advice.Patch, hook)
		require.Len(t, advice.Unchecked, 1, hook)
		assert.Contains(t, advice.Unchecked[0].Fix, Script(8000))
	}

	advice := Review(podOf(t, withPreStop(shell(Script(9000)+"; save-cache")), 8000))
	assert.Empty(t, advice.Patch)
	assert.Equal(t, []string{`have the preStop hook of "s" run this: ` + Script(8000)}, advice.Steps)
}

func TestNoHookIsPatchedInForAnUnknownPort(t *testing.T) {
	p := podOf(t, withPreStop("null"), 0)
	p.ServerPort = 0
	advice := Review(p)
	assert.Empty(t, advice.Patch)
	require.Len(t, advice.Steps, 1)
	assert.Contains(t, advice.Steps[0], "with its own port")
}
