package scaffold

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/rouse-scaler/rouse/internal/cli/check"
	"github.com/rouse-scaler/rouse/internal/cli/installed"
	"github.com/rouse-scaler/rouse/internal/kube/scaledobject"
	"github.com/rouse-scaler/rouse/internal/model"
)

const (
	siteYAML = `
deployment:
  metadata: {name: chat, namespace: team}
  spec:
    selector: {matchLabels: {app: chat}}
    template:
      metadata: {labels: {app: chat, tier: gpu}}
      spec: {containers: [%s]}
%s`
	ownService = "services: [{metadata: {name: chat}, spec: {selector: {app: chat}, ports: [{port: 80, targetPort: 8000}]}}]\n"
)

func res(t *testing.T, containers, rest string) *Resources {
	t.Helper()
	s := &Resources{Target: scaledobject.Target{Name: "chat"}}
	require.NoError(t, yaml.UnmarshalStrict(fmt.Appendf(nil, siteYAML, containers, rest), s))
	return s
}

// plan requires that what it makes passes a check.
func plan(t *testing.T, s *Resources, settings map[string]string) (*Plan, string) {
	t.Helper()
	p, err := NewPlan(s, installed.Default(nil), Options{Settings: settings})
	require.NoError(t, err)
	var out strings.Builder
	require.NoError(t, p.WriteYAML(&out))
	report := check.Files([]check.Input{{Name: "out", Data: []byte(out.String())}}, "team", installed.Default(nil))
	assert.Equal(t, &check.Report{Models: 1}, report, out.String())
	return p, out.String()
}

func TestSettings(t *testing.T) {
	type settings = map[string]string
	for name, tc := range map[string]struct {
		containers, rest string
		wish, want       settings
	}{
		"behind a sidecar": {
			`{image: envoy, ports: [{containerPort: 15000}]},
			 {image: vllm, args: [--served-model-name, a, b, --max-num-seqs=8], readinessProbe: {httpGet: {path: ready, port: 8000}}}`, ownService,
			nil, settings{"model": "a", "aliases": "b", "readinessPath": "/ready", "idleTimeout": "5m"},
		},
		"a path for a name":              {`{image: vllm, args: [/models/a]}`, ownService, settings{"idleTimeout": ""}, settings{"model": "chat", "aliases": "/models/a", "servedName": "/models/a"}},
		"renamed":                        {`{image: vllm, args: [org/a]}`, ownService, settings{"model": "a"}, settings{"model": "a", "aliases": "org/a", "servedName": "org/a", "idleTimeout": "5m"}},
		"a name that YAML would misread": {`{image: llama.cpp, args: [-a, "no"]}`, ownService, settings{"aliases": "1.10"}, settings{"model": "no", "aliases": "1.10", "idleTimeout": "5m"}},
		"a model server on a host":       {`{image: ollama/ollama}`, ownService, settings{"hosts": "h"}, settings{"model": "chat", "hosts": "h", "idleTimeout": "5m"}},
		"an unknown server with a GPU": {
			`{image: own, resources: {limits: {nvidia.com/gpu: 1}}}`, ownService, settings{"hosts": "h"}, settings{"model": "chat", "hosts": "h", "idleTimeout": "5m"},
		},
		"a context length": {`{image: vllm, args: [a, --max-model-len=4K]}`, ownService, nil, settings{"model": "a", "contextLength": "4096", "idleTimeout": "5m"}},
		"a plain service":  {`{image: nginx}`, ownService, settings{"pathPrefix": "/wiki"}, settings{"pathPrefix": "/wiki", "idleTimeout": "5m"}},
		"in a pool": {
			`{image: own, resources: {limits: {nvidia.com/gpu: 2, cpu: 8}}}`, ownService,
			settings{"pool": "main"}, settings{"model": "chat", "pool": "main", "gpus": "2", "wakeTimeout": "15m"},
		},
		"among Services, with a probe on another port": {
			`{image: vllm, args: [a, --port=9000], ports: [{name: api, containerPort: 9000}], readinessProbe: {httpGet: {path: /, port: 8081}}}`, `
services:
  - {metadata: {name: all}, spec: {selector: {tier: gpu}, ports: [{port: 80, targetPort: 9000}]}}
  - {metadata: {name: chat}, spec: {selector: {app: chat}, ports: [{port: 9400, targetPort: 9400}]}}
  - {metadata: {name: front}, spec: {selector: {app: chat, tier: gpu}, ports: [{name: http, port: 81, targetPort: 8081}, {name: v1, port: 80, targetPort: api}]}}
  - {metadata: {name: other}, spec: {selector: {app: other}, ports: [{port: 80, targetPort: 9000}]}}`,
			nil, settings{"model": "a", "service": "front", "port": "v1", "idleTimeout": "5m"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			p, _ := plan(t, res(t, strings.ReplaceAll(tc.containers, "\t", "      "), tc.rest), tc.wish)
			delete(p.Settings, "affinity")
			assert.Equal(t, tc.want, p.Settings)
			assert.Nil(t, p.Service)
		})
	}
}

func TestAffinityIsOnWhereThereIsAPrefixCache(t *testing.T) {
	for container, want := range map[string]string{
		`{image: vllm, args: [a]}`:                                      "prefix",
		`{image: vllm, args: [a, --no-enable-prefix-caching]}`:          "",
		`{image: sglang, args: [--model-path=a, --disable-radix]}`:      "",
		`{image: llama.cpp, args: [-a, a]}`:                             "prefix",
		`{image: llama.cpp, args: [--no-cache-prompt, -a, a]}`:          "",
		`{image: ollama/ollama}`:                                        "prefix",
		`{image: hf/tgi, env: [{name: PREFIX_CACHING, value: "0"}]}`:    "",
		`{image: hf/tgi, env: [{name: PREFIX_CACHING, value: "true"}]}`: "prefix",
		`{image: own}`: "",
	} {
		p, _ := plan(t, res(t, container, ownService), nil)
		assert.Equal(t, want, p.Settings["affinity"], container)
	}
	p, _ := plan(t, res(t, `{image: vllm, args: [a]}`, ownService), map[string]string{"via": "service"})
	assert.NotContains(t, p.Settings, "affinity")
}

func TestARoleGetsNoSettingsOfTraffic(t *testing.T) {
	s := res(t, `{image: vllm, args: [a, --max-model-len=4K, --max-num-seqs=2]}`, ownService)
	_, err := NewPlan(s, installed.Default(nil), Options{Settings: map[string]string{"follows": "decode"}})
	assert.NoError(t, err)
}

func TestALongNameIsShortened(t *testing.T) {
	named := func(last string) string {
		s := res(t, `{image: vllm, args: [a]}`, "")
		s.Target.Name = strings.Repeat("a", 70) + last
		p, _ := plan(t, s, nil)
		return p.Name
	}
	assert.NotEqual(t, named("x"), named("y"))
}

func TestAnAliasThatTheServerLacksIsPointedOut(t *testing.T) {
	got := notes(t, res(t, `{image: vllm, args: [a, --lora-modules, sql=/s]}`, ownService), map[string]string{"aliases": "sql,hosted"})
	assert.Regexp(t, `refuses the alias "hosted".*renamedAliases`, got)
	assert.NotContains(t, got, `"sql"`)
}

func TestSidecars(t *testing.T) {
	const server = `{name: server, image: vllm, args: [a, --port=8200], readinessProbe: {httpGet: {path: /health, port: 8200}}}`
	for _, tc := range []struct {
		spec, note string
		port       int
	}{
		{`initContainers: [{name: s, restartPolicy: Always, args: [--port=9000, --vllm-port, "8200"]}]`, `"s" routes to`, 9000},
		{`containers: [{name: s, image: llm-d/llm-d-routing-sidecar}]`, "only HTTPS", 8000},
		{`containers: [{name: proxy, env: [{name: TO, value: "http://localhost:8200"}], ports: [{containerPort: 81}]}]`, `"proxy" routes to`, 81},
		{`containers: [{name: s, image: envoy, ports: [{containerPort: 81}]}]`, "may be a proxy", 8200},
		{`containers: [{name: metrics-proxy, args: ["localhost:8200"], ports: [{containerPort: 81}]}]`, "", 8200},
		{`initContainers: [{name: once, args: [--port=9000, --vllm-port=8200]}]`, "", 8200},
	} {
		s := res(t, "", "")
		pod := &s.Deployment.Spec.Template.Spec
		var only corev1.Container
		require.NoError(t, yaml.UnmarshalStrict([]byte(tc.spec), pod))
		require.NoError(t, yaml.UnmarshalStrict([]byte(server), &only))
		pod.Containers = append(pod.Containers, only)

		p, _ := plan(t, s, nil)
		assert.Equal(t, tc.port, p.Service.TargetPort, tc.spec)
		assert.Contains(t, strings.Join(p.Notes, "\n"), tc.note, tc.spec)
		// A sidecar may answer a probe while the server still loads.
		assert.Equal(t, tc.port == 8200, p.Settings["readinessPath"] != "", tc.spec)
	}

	const routed = server + `, {name: s, args: [--vllm-port=8200], ports: [{name: front, containerPort: 8000}]}`
	const service = "services: [{metadata: {name: chat}, spec: {selector: {app: chat}, ports: [{name: inner, port: 8200}%s]}}]"
	assert.Contains(t, notes(t, res(t, routed, fmt.Sprintf(service, "")), nil), "does not lead to the port 8000")
	p, _ := plan(t, res(t, routed, fmt.Sprintf(service, ", {name: outer, port: 80, targetPort: front}")), nil)
	assert.Equal(t, "outer", p.Settings["port"])
}

func TestTimers(t *testing.T) {
	for key, want := range map[string][3]int{
		"capacityRPS": {30, 900, 120}, "maxConcurrency": {30, 900, 30}, "pool": {30, 900, 300},
	} {
		p, _ := plan(t, res(t, `{image: own}`, ownService), map[string]string{key: "2"})
		assert.Equal(t, want, [3]int{p.Polling, p.Cooldown, p.Stabilization}, key)
	}
}

func TestBounds(t *testing.T) {
	s := res(t, `{image: own}`, ownService)
	s.Deployment.Spec.Replicas = new(int32(2))
	p, _ := plan(t, s, nil)
	assert.Contains(t, strings.Join(p.Notes, "\n"), "give --min-replicas 2")

	p, err := NewPlan(s, installed.Default(nil), Options{MinReplicas: new(6)})
	require.NoError(t, err)
	assert.Equal(t, []int{6, 6}, []int{p.MinReplicas, p.MaxReplicas})
	_, err = NewPlan(s, installed.Default(nil), Options{MinReplicas: new(6), MaxReplicas: 5})
	assert.ErrorContains(t, err, "below the minimum of 6")
}

func TestAServiceIsMadeIfNoneSelectsThePods(t *testing.T) {
	p, _ := plan(t, res(t, `{image: llama.cpp, args: [-m, a.gguf, --port, "8080"]}`, ""), nil)
	assert.Equal(t, &Service{"chat", map[string]string{"app": "chat"}, 8080}, p.Service)
}

func TestLlamaServersPortIsNeverAssumed(t *testing.T) {
	_, err := NewPlan(res(t, `{image: llama.cpp, args: [-m, a.gguf]}`, ""), installed.Default(nil), Options{})
	assert.ErrorContains(t, err, "nothing says on which port its server listens; state one with --port")

	const probed = `{image: llama.cpp, args: [-m, a.gguf], ports: [{containerPort: 8080}, {containerPort: 9931}],
	  readinessProbe: {httpGet: {path: /health, port: 9931}}}`
	p, _ := plan(t, res(t, probed, ""), nil)
	assert.Equal(t, 9931, p.Service.TargetPort)
}

func TestADoubtfulServiceIsPointedOut(t *testing.T) {
	p, _ := plan(t, res(t, `{image: vllm, args: [a]}`, "services: [{metadata: {name: all}, spec: {selector: {tier: gpu}, ports: [{port: 9400, targetPort: 9400}]}}]"), nil)
	assert.Regexp(t, "does not lead to the port 8000.*\n.*selects more widely", strings.Join(p.Notes, "\n"))
}

func TestOtherAutoscalers(t *testing.T) {
	p, _ := plan(t, res(t, `{image: own}`, ownService+
		"hpas: [{metadata: {name: old, namespace: team}, spec: {scaleTargetRef: {kind: Deployment, name: chat}, maxReplicas: 9}}]"), nil)
	assert.Equal(t, 9, p.MaxReplicas)
	assert.Contains(t, strings.Join(p.Notes, "\n"), "kubectl -n team delete hpa old")

	p, out := plan(t, res(t, `{image: own}`, ownService+`
scaledObjects:
  - metadata: {name: mine}
    spec:
      scaleTargetRef: {name: chat}
      minReplicaCount: 1
      maxReplicaCount: 2
      triggers: [{type: external, authenticationRef: {name: tls}, metadata: {scalerAddress: "rouse-scaler.rouse:50051", maxHeld: "5"}}]`), nil)
	assert.Equal(t, []any{"mine", 1, 2}, []any{p.Name, p.MinReplicas, p.MaxReplicas})
	assert.Contains(t, out, "name: tls\n")
	assert.Contains(t, strings.Join(p.Notes, "\n"), `which has maxHeld: "5"`)
}

func TestRefusals(t *testing.T) {
	const theirs = "scaledObjects: [{metadata: {name: theirs%s}, spec: {scaleTargetRef: {name: chat}, triggers: [{type: prometheus}]}}]"
	rouse := installed.Default(nil)
	rouse.Config.Models.Pools = model.Pools{{Name: "main", GPUs: model.OneGPU}}
	for want, s := range map[string]*Resources{
		"expose deployment chat":          res(t, `{image: own}`, ""),
		"not even the one named chat":     res(t, `{image: vllm, args: [a]}`, "services: [{metadata: {name: chat}}]"),
		"a trigger that is not Rouse's":   res(t, `{image: own}`, fmt.Sprintf(theirs, "")),
		"belongs to the Operator x":       res(t, `{image: own}`, fmt.Sprintf(theirs, ", ownerReferences: [{kind: Operator, name: x, controller: true}]")),
		"is more than the 1 of pool main": res(t, `{image: own, resources: {limits: {amd.com/gpu: 2}}}`, ownService),
	} {
		_, err := NewPlan(s, rouse, Options{Settings: map[string]string{"pool": "main"}})
		assert.ErrorContains(t, err, want)
	}
}

func TestIdleReplicaCountIsKept(t *testing.T) {
	s := res(t, `{image: own}`, ownService+`scaledObjects:
  - metadata: {name: chat}
    spec: {scaleTargetRef: {name: chat}, idleReplicaCount: 0, minReplicaCount: 2, triggers: [{type: external, metadata: {scalerAddress: "rouse-scaler:1"}}]}`)
	_, out := plan(t, s, nil)
	assert.Contains(t, out, "\n  idleReplicaCount: 0\n  minReplicaCount: 2\n")

	p, err := NewPlan(s, installed.Default(nil), Options{MinReplicas: new(0)})
	require.NoError(t, err)
	assert.Nil(t, p.IdleReplicas)
	assert.Contains(t, strings.Join(p.Notes, "\n"), "drops the idleReplicaCount of 0")
}

func TestParkingIsOfferedToAVLLMInSleepMode(t *testing.T) {
	const sleeper = `{name: s, image: vllm, args: [a, --enable-sleep-mode], env: [{name: VLLM_SERVER_DEV_MODE, value: "1"}]}`
	type settings = map[string]string
	for name, tc := range map[string]struct {
		container  string
		wish       settings
		park, note string
	}{
		"in a pool":         {sleeper, settings{"pool": "main"}, "vllm", "give --set park= to stop it"},
		"outside a pool":    {sleeper, nil, "", "could be parked, and wake in seconds; give --pool"},
		"declined":          {sleeper, settings{"pool": "main", "park": ""}, "", ""},
		"through a Service": {sleeper, settings{"pool": "main", "via": "service"}, "", ""},
		"with one flag":     {`{name: s, image: vllm, args: [a, --enable-sleep-mode]}`, settings{"pool": "main"}, "", ""},
	} {
		p, _ := plan(t, res(t, tc.container, ownService), tc.wish)
		assert.Equal(t, tc.park, p.Settings["park"], name)
		if got := strings.Join(p.Notes, "\n"); tc.note == "" {
			assert.NotContains(t, got, "park", name)
		} else {
			assert.Contains(t, got, tc.note, name)
		}
	}
}
