// Package disrupt takes real llama-server pods away while they stream, by a
// scale-down, a rollout or an eviction, and sees which streams arrive whole.
package disrupt

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"time"

	"github.com/rouse-scaler/rouse/test/cluster"
	"github.com/rouse-scaler/rouse/test/rig"
)

const (
	// Pods is a model's size between trials.
	Pods = 4
	// tokenTime is the least that a pod takes for a token.
	tokenTime = 100 * time.Millisecond
	port      = 8080
)

// workload has no hook. A rollout replaces all pods at once. With a stream open,
// llama-server can hang at SIGTERM until its grace period ends, so that is just long
// enough for init to leave it alone. A trial's streams must be well within it.
const workload = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: 0
  strategy: {rollingUpdate: {maxSurge: 100%%, maxUnavailable: 0}}
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata:
      labels: {app: %[1]s}
      annotations: {fake.rouse.test/real: "true"}
    spec:
      terminationGracePeriodSeconds: 40
      containers:
        - name: server
          image: ghcr.io/ggml-org/llama.cpp:server
          args: [--offline, -m, %[2]q, --alias, %[1]s, --parallel, "8", --ctx-size, "4096", --threads, "1", --slots]
          env: [{name: LD_PRELOAD, value: %[3]q}]
          readinessProbe: {httpGet: {path: /health, port: %[4]d}, periodSeconds: 1}
---
apiVersion: v1
kind: Service
metadata: {name: %[1]s}
spec:
  selector: {app: %[1]s}
  ports: [{name: http, port: 80, targetPort: %[4]d}]
`

// A Model is a Deployment of llama-server pods behind Rouse. It runs one trial at a time.
type Model struct {
	name string
	rig  *rig.Rig
	in   *rig.Install
}

// A Hook says whether a model's pods have a preStop hook.
type Hook bool

// WithHook runs the patch that "rouse init" offers.
const (
	WithHook    Hook = true
	WithoutHook Hook = false
)

// Deploy creates a model.
func Deploy(ctx context.Context, r *rig.Rig, in *rig.Install, name string, hook Hook) (*Model, error) {
	m := &Model{name, r, in}
	weights, err := cluster.Installed("models/tiny.gguf")
	if err != nil {
		return nil, err
	}
	slow := filepath.Join(r.Dir(), in.Namespace+"."+name+".slow.so")
	if _, err := m.run(ctx, "cc", "-shared", "-fPIC", fmt.Sprint("-DTOKEN_MS=", tokenTime.Milliseconds()), "-o", slow,
		filepath.Join(r.Root, "test", "disrupt", "testdata", "slow.c"), "-ldl"); err != nil {
		return nil, err
	}
	if _, err := in.Kubectl(ctx, fmt.Sprintf(workload, name, weights, slow, port), "apply", "--filename=-"); err != nil {
		return nil, err
	}
	if hook {
		if err := m.takeAdvice(ctx); err != nil {
			return nil, err
		}
	}
	if err := m.resize(ctx, Pods); err != nil {
		return nil, err
	}
	if err := in.AwaitModel(ctx, name); err != nil {
		return nil, err
	}
	return m, in.Chat(ctx, m.request(tokenTime)).Err
}

var patchCommand = regexp.MustCompile(`run: (kubectl .* patch .*)`)

// takeAdvice gives the command that init prints to a shell, as a user would.
func (m *Model) takeAdvice(ctx context.Context) error {
	out, err := m.run(ctx, m.rig.Program("rouse"), "init", m.name, "--namespace="+m.in.Namespace, "--scaler-address="+m.in.ScalerAddress())
	if err != nil {
		return err
	}
	match := patchCommand.FindSubmatch(out)
	if match == nil {
		return fmt.Errorf("rouse init offers no patch:\n%s", out)
	}
	_, err = m.run(ctx, "sh", "-c", string(match[1]))
	return err
}

func (m *Model) run(ctx context.Context, program string, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + m.rig.Dir(), "KUBECONFIG=" + m.rig.AdminKubeconfig()}
	out, err := cmd.CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return out, nil
}

// resize changes the number that Rouse wants. The trials' requests are too few to raise it.
func (m *Model) resize(ctx context.Context, replicas int) error {
	return m.in.ApplyScaledObject(ctx, rig.Model{
		Name:     m.name,
		Settings: rig.Fields{"minReplicasOnWake": replicas, "capacityRPS": 1000, "idleTimeout": "1h"},
		Spec:     rig.Fields{"maxReplicaCount": Pods, "cooldownPeriod": 300},
	})
}

func (m *Model) request(length time.Duration) rig.Request {
	return rig.Request{Model: m.name, Tokens: int(length / tokenTime), Real: true}
}
