package scaffold

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

func TestNothingIsDroppedWithoutANote(t *testing.T) {
	s := res(t, `{image: own}`, ownService+`scaledObjects:
  - metadata:
      name: chat
      uid: made-up
      finalizers: [finalizer.keda.sh]
      labels: {team: "no", scaledobject.keda.sh/name: chat}
      annotations: {owner: "12", rouse/sleep: "2030-01-01T00:00:00Z", kubectl.kubernetes.io/last-applied-configuration: "{}"}
    status: {hpaName: made-up}
    spec:
      scaleTargetRef: {name: chat, envSourceContainerName: server}
      cooldownPeriod: 600
      fallback: {failureThreshold: 3, replicas: 1000000}
      advanced:
        horizontalPodAutoscalerConfig:
          name: mine
          behavior: {scaleUp: {selectPolicy: Min, policies: [{type: Percent, value: 5, periodSeconds: 9}]}}
      triggers:
        - {type: cron, metadata: {timezone: UTC, start: 0 9 * * *, end: 0 18 * * *, desiredReplicas: "2"}}
        - {type: external, name: rouse, metricType: Value, metadata: {scalerAddress: "rouse-scaler.old:1", maxHeld: "5"}}`)
	p, out := plan(t, s, nil)
	for _, kept := range []string{
		`team: "no"`, `owner: "12"`, "envSourceContainerName: server", "replicas: 1000000", "name: mine", "selectPolicy: Min", "name: rouse", "start: 0 9 * * *",
	} {
		assert.Contains(t, out, kept)
	}
	assert.NotRegexp(t, "made-up|finalizer|scaledobject.keda.sh/name|last-applied|rouse/sleep|metricType", out)
	for _, note := range []string{
		"spec.cooldownPeriod from 600 to 900",
		`scaleUp.policies from [{"periodSeconds":9`, `trigger.type from "external"`, "metricType of Value",
		`maxHeld: "5"`, `"rouse-scaler.old:1"; to keep that, give it with --scaler-address`, "annotation rouse/sleep", "each cron trigger",
	} {
		assert.Contains(t, strings.Join(p.Notes, "\n"), note)
	}

	s.ScaledObjects[0] = Existing{}
	require.NoError(t, yaml.Unmarshal([]byte(out), &s.ScaledObjects[0]))
	p, again := plan(t, s, nil)
	assert.Equal(t, out, again)
	assert.NotRegexp(t, "this (changes|drops|replaces)", strings.Join(p.Notes, "\n"))
}
