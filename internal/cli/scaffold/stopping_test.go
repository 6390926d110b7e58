package scaffold

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func notes(t *testing.T, s *Resources, settings map[string]string) string {
	t.Helper()
	p, _ := plan(t, s, settings)
	return strings.Join(p.Notes, "\n")
}

func TestPatchWatchesThePortThatRouseWillUse(t *testing.T) {
	const twoPorts = "services: [{metadata: {name: chat}, spec: {selector: {app: chat}, ports: [{name: a, port: 80, targetPort: 8000}, {name: b, port: 9000}]}}]"
	const offer = `run: kubectl -n team patch deployment chat -p '.* `
	assert.Regexp(t, offer+`9931 \|`, notes(t, res(t, `{name: s, image: llama.cpp, args: [--port, "9931"]}`, ""), nil))
	assert.Regexp(t, offer+`8000 \|`, notes(t, res(t, `{name: s, image: vllm, args: [a]}`, twoPorts), nil))
	assert.Regexp(t, offer+`9000 \|`, notes(t, res(t, `{name: s, image: vllm, args: [a]}`, twoPorts), map[string]string{"port": "b"}))
}

func TestOwnHookIsLeftAsItIs(t *testing.T) {
	got := notes(t, res(t, `{name: s, image: own, lifecycle: {preStop: {exec: {command: [save-cache]}}}}`, ownService), nil)
	assert.Contains(t, got, `-p '{"spec":{"template":{"spec":{"terminationGracePeriodSeconds":600}}}}'`)
	assert.Contains(t, got, `"s" has a preStop hook of its own, which is left as it is`)
}

func TestOwnedDeploymentGetsNoCommand(t *testing.T) {
	s := res(t, `{name: s, image: own}`, ownService)
	s.Deployment.OwnerReferences = []metav1.OwnerReference{{Kind: "Operator", Name: "x", Controller: new(true)}}
	got := notes(t, s, nil)
	assert.Contains(t, got, "the Operator x would undo a patch")
	assert.NotContains(t, got, "kubectl")
}
