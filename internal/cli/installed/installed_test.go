package installed

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func install(t *testing.T, server string) *Install {
	t.Helper()
	var pods []Pod
	for _, text := range []string{
		`{metadata: {name: activator}, status: {phase: Running}, spec: {containers: [{ports: [{name: admin}]}]}}`,
		`{metadata: {name: pending, labels: {rouse/scaler: "true"}}, spec: {containers: [{ports: [{name: admin}]}]}}`,
		`{metadata: {name: scaler, labels: {rouse/scaler: "true"}}, status: {phase: Running},
		  spec: {containers: [{name: sidecar}, {ports: [{name: admin, containerPort: 9091}], ` + server + `}]}}`,
	} {
		var object corev1.Pod
		require.NoError(t, yaml.UnmarshalStrict([]byte(text), &object))
		p, ok := newPod(&object)
		require.True(t, ok)
		pods = append(pods, p)
	}
	return newInstall("infra", pods, func(string) (map[string]string, bool) {
		return map[string]string{"ROUSE_POOL": "main=2:maxParked=7"}, true
	})
}

func TestAnInstallIsReadFromARunningScaler(t *testing.T) {
	in := install(t, `command: [/scaler, --namespace, "a,b"], env: [{name: ROUSE_CLAIM, value: own}], envFrom: [{configMapRef: {name: flags}}]`)
	require.NoError(t, in.ConfigErr)
	assert.Equal(t, []string{"scaler", "activator", "pending"}, []string{in.Pods[0].Name, in.Pods[1].Name, in.Pods[2].Name})
	assert.EqualValues(t, 9091, in.Pods[0].AdminPort)
	assert.Equal(t, "own.infra:50051", in.ScalerAddress())
	assert.Equal(t, "main=2:maxParked=7", in.Config.Models.Pools.String())
	assert.True(t, in.Watches("b"))
	assert.False(t, in.Watches("default"))
}

func TestFlagsThatCannotBeReadRejectNoModel(t *testing.T) {
	for server, want := range map[string]string{
		`args: [--namespace=a, --from-the-future]`:                                 "unknown flag",
		`envFrom: [{secretRef: {name: flags}}]`:                                    "the Secret flags",
		`env: [{name: ROUSE_CLAIM, valueFrom: {secretKeyRef: {name: a, key: b}}}]`: "$(ROUSE_CLAIM) is not known",
	} {
		in := install(t, server)
		assert.ErrorContains(t, in.ConfigErr, want)
		assert.True(t, in.Watches("any"))
		assert.Equal(t, "rouse-scaler.infra:50051", in.ScalerAddress())
	}
}
