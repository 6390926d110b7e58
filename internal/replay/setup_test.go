package replay

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/kube/scaledobject"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/replay/sim"
)

const scaledObjects = `
kind: Deployment
spec: {triggers: not a list}
---
kind: ScaledObject
metadata: {name: tuned, namespace: lab}
spec:
  scaleTargetRef: {name: llama}
  minReplicaCount: 1
  maxReplicaCount: 6
  pollingInterval: 5
  cooldownPeriod: 0
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleUp: {policies: [{type: Pods, value: 5}]}
        scaleDown: {stabilizationWindowSeconds: 20}
  triggers:
    - type: external
      metadata: {scalerAddress: "rouse:50051", window: 10, idleTimeout: 1m}
---
kind: List
items:
  - kind: ScaledObject
    metadata: {name: plain}
    spec:
      advanced: {horizontalPodAutoscalerConfig: {behavior: {scaleUp: {policies: [{type: Percent, value: 100}]}}}}
      triggers: [{type: external-push, metadata: {pool: main}}]
  - kind: ScaledObject
    metadata: {name: foreign}
    spec: {triggers: [{type: cron}]}
`

func config(text string) File { return File{"config.yaml", []byte(text)} }

func TestScaledObjects(t *testing.T) {
	s := Setup{Config: config(scaledObjects)}
	require.NoError(t, s.AddPools("main=2"))
	require.NoError(t, s.Set("idleTimeout=2m"))
	cfg, err := s.build(nil)
	require.NoError(t, err)

	assert.Equal(t, map[model.Ref]sim.Timers{
		{Namespace: "lab", Name: "tuned"}: {
			Timers: scaledobject.Timers{Poll: 5 * time.Second, Stabilization: 20 * time.Second}, Polled: true, Sync: 15 * time.Second, QuickScaleUp: true,
		},
		{Namespace: "default", Name: "plain"}: sim.DefaultTimers,
	}, cfg.Timers)
	tuned := cfg.Content.Entries[0].Settings
	assert.Equal(t, "llama", tuned.Model)
	assert.Equal(t, []int{1, 6}, []int{tuned.MinReplicaCount, tuned.MaxReplicas})
	assert.Equal(t, []time.Duration{10 * time.Second, 2 * time.Minute}, []time.Duration{tuned.Window, tuned.IdleTimeout})
}

func TestTimersOfAModelFile(t *testing.T) {
	s := Setup{Config: config("pools: {main: 2}\nmodels: [{model: a, pool: main}, {model: b}]")}
	require.NoError(t, s.SetTimer(Timers[3], "2s"))
	cfg, err := s.build(nil)
	require.NoError(t, err)
	assert.Equal(t, map[model.Ref]sim.Timers{
		{Namespace: "default", Name: "a"}: {Timers: scaledobject.Timers{Poll: time.Second, Cooldown: 3 * time.Second}, Sync: 2 * time.Second},
		{Namespace: "default", Name: "b"}: {Timers: scaledobject.Timers{Poll: 30 * time.Second, Cooldown: 5 * time.Minute, Stabilization: 5 * time.Minute}, Sync: 2 * time.Second},
	}, cfg.Timers)
}

func TestModelsOfTheTraceJoinTheOnlyPool(t *testing.T) {
	var s Setup
	require.NoError(t, s.AddPools("main=2"))
	cfg, err := s.build([]string{"a", "b"})
	require.NoError(t, err)
	require.Len(t, cfg.Content.Entries, 2)
	assert.Equal(t, "main", cfg.Content.Entries[1].Settings.Pool)
}

func TestMistakesInASetup(t *testing.T) {
	for _, test := range []struct{ config, set, sweep, want string }{
		{config: "models: [{model: a}, {model: b}]", set: "window=soon", want: `^window: "soon": want a duration[^\n]*$`},
		{config: "models: [{model: a, window: soon}]", want: `^config.yaml: line 1: window`},
		{config: "pools: {main: 1}\nmodels: [{model: a}]", want: "no model is in a pool"},
		{config: "pools: {main: 4}\nmodels: [{model: a, pool: main, gpus: 2}]", sweep: "pool.main=4,1", want: "^with pool.main=1: a replica of a needs 2"},
		{config: "pools: {main: 4}\nmodels: [{model: a, pool: main}]", sweep: "pool.mian=1,2", want: "no model is in pool mian"},
		{config: "kind: Service", want: "no ScaledObject"},
		{config: scaledObjects, want: "ScaledObject plain: pool: .*no such pool"},
		{config: "models: []", sweep: "hpa-sync=0,1", want: "at least 1s"},
	} {
		q := Question{Setup: Setup{Config: config(test.config)}}
		if test.set != "" {
			require.NoError(t, q.Setup.Set(test.set))
		}
		if test.sweep != "" {
			q.Sweep = sweep(t, test.sweep)
		}
		err := q.Check()
		require.Error(t, err, test.want)
		assert.Regexp(t, test.want, err.Error())
	}
}
