//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/test/rig"
)

// An outcome is how a command ended.
type outcome struct {
	stdout, stderr string
	status         int
}

// rouseAs runs the rouse command with a kubeconfig.
func (f fixture) rouseAs(t require.TestingT, kubeconfig, stdin string, args ...string) outcome {
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(f.t.Context(), shared.Program("rouse"), args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.Env = strings.NewReader(stdin), &stdout, &stderr, []string{"KUBECONFIG=" + kubeconfig}
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		require.NoError(t, err)
	}
	return outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// rouse runs the rouse command as the administrator, in the test's namespace.
func (f fixture) rouse(t require.TestingT, args ...string) outcome {
	return f.rouseAs(t, shared.AdminKubeconfig(), "", append(args, "--namespace="+f.Namespace)...)
}

// account makes a service account with no rights, and returns its kubeconfig.
func (f fixture) account(name string) string {
	f.kubectl("create", "serviceaccount", name)
	kubeconfig, err := shared.ServiceAccountKubeconfig(f.t.Context(), f.Namespace, name)
	require.NoError(f.t, err)
	return kubeconfig
}

// The simulated server takes the first port, and leaves the admin port free.
const rousePod = `
apiVersion: v1
kind: Pod
metadata:
  name: %s
  labels: {app.kubernetes.io/name: rouse, rouse/scaler: "%t"}
spec:
  containers:
    - name: rouse
      image: fake
      command: [/scaler]
      args: [--claim=127.0.0.1, --namespace=$(OWN), %s]
      env:
        - {name: OWN, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
        - {name: ROUSE_POOL, value: %q}
      ports: [{containerPort: 8000}, {name: admin, containerPort: 9090}]
`

// showAsPod gives a process a pod in the test's namespace, at whose address its
// admin port answers until unplug is called.
func (f fixture) showAsPod(p *rig.Process, pools string, flags ...string) (unplug func()) {
	f.t.Helper()
	f.kubectl("wait", "--for=create", "serviceaccount/default")
	f.apply(fmt.Sprintf(rousePod, p.Name, p.GRPCAddr != "", strings.Join(flags, ", "), pools))
	f.t.Cleanup(func() {
		_, err := f.Kubectl(context.Background(), "", "delete", "pod", p.Name, "--wait=false")
		assert.NoError(f.t, err)
	})
	f.kubectl("wait", "--for=condition=Ready", "--timeout="+rig.Patience.String(), "pod/"+p.Name)
	ln, err := net.Listen("tcp", f.kubectl("get", "pod", p.Name, "--output=jsonpath={.status.podIP}")+":9090")
	require.NoError(f.t, err)
	server := &http.Server{Handler: httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: p.AdminAddr})}
	go func() { _ = server.Serve(ln) }()
	unplug = func() { _ = server.Close() }
	f.t.Cleanup(unplug)
	return unplug
}

func TestStatusThroughThePodProxy(t *testing.T) {
	t.Parallel()
	f := install(t, rig.Config{Activators: 1}, rig.Model{Name: "llama", Settings: rig.Fields{"model": "meta/llama", "servedName": "llama", "idleTimeout": "1h"}}, rig.Model{Name: "falcon"})
	unplugActivator := f.showAsPod(f.Activators[0], "")
	unplugOlder, unplugNewer := f.showAsPod(f.Scalers[1], ""), f.showAsPod(f.Scalers[0], "")
	f.chat("meta/llama")
	f.eventually(func(c *assert.CollectT) {
		table := f.rouse(c, "status").stdout
		assert.Regexp(c, `falcon +falcon +asleep +0/0 .* no request within idleTimeout\n`, table)
		assert.Regexp(c, `meta/llama +llama +ready +1/1 `, table)
	})
	assert.Regexp(t, `Replicas: +1 ready of 1, 1 desired`, f.rouse(t, "status", f.Namespace+"/llama").stdout)
	assert.Contains(t, f.rouse(t, "status", "falcom").stderr, `did you mean "falcon"?`)
	assert.Contains(t, f.rouseAs(t, shared.AdminKubeconfig(), "", "__complete", "status", "-n", f.Namespace, "").stdout, "falcon\nllama\nmeta/llama\n")

	t.Log("-n may also name the namespace of Rouse itself")
	home := *f.Install
	home.Namespace = newNamespace(t)
	f.kubectl("create", "namespace", home.Namespace)
	fixture{&home, t}.showAsPod(f.Scalers[0], "")
	assert.Contains(t, f.rouseAs(t, shared.AdminKubeconfig(), "", "status", "-n", home.Namespace).stdout, "meta/llama")

	t.Log("a user is told which right is lacking, and the command that is offered grants it")
	user := f.account("user")
	assert.Contains(t, f.rouseAs(t, user, "", "status").stderr, "you may not list pods in the namespace rouse")
	f.kubectl("create", "role", "pods", "--verb=list", "--resource=pods")
	f.kubectl("create", "rolebinding", "pods", "--role=pods", "--serviceaccount="+f.Namespace+":user")
	var refusal string
	f.eventually(func(c *assert.CollectT) {
		refusal = f.rouseAs(c, user, "", "status").stderr
		assert.Contains(c, refusal, "you may not get pods/proxy in the namespace "+f.Namespace)
	})
	for line := range strings.Lines(strings.ReplaceAll(refusal, "YOU", "system:serviceaccount:"+f.Namespace+":user")) {
		if words := strings.Fields(line); words[0] == "kubectl" {
			f.kubectl(words[1:]...)
		}
	}
	f.eventually(func(c *assert.CollectT) { assert.Contains(c, f.rouseAs(c, user, "", "status").stdout, "meta/llama") })

	t.Log("the pods are asked in turn")
	unplugNewer()
	whole := f.rouse(t, "status", "-o", "json").stdout
	assert.Contains(t, whole, `"desiredReplicas": 1`)
	unplugOlder()
	partial := f.rouse(t, "status").stdout
	assert.Contains(t, partial, "one activator's counts")
	assert.Regexp(t, `no answer from scaler-0: .*connection refused`, partial)
	assert.Regexp(t, `ready +1/\? `, partial)
	unplugActivator()
	none := f.rouse(t, "status")
	assert.Equal(t, 1, none.status)
	assert.Contains(t, none.stderr, "no pod of Rouse in the namespace "+f.Namespace+" answers")
}
