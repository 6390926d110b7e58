//go:build e2e

package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/test/rig"
)

const restrictedNamespace = `
apiVersion: v1
kind: Namespace
metadata: {name: %s, labels: {pod-security.kubernetes.io/enforce: restricted}}
`

// A release is the chart in a namespace of its own, and another for its models.
type release struct {
	t                 *testing.T
	namespace, models string
}

func newRelease(t *testing.T) release {
	t.Parallel()
	r := release{t, newNamespace(t), newNamespace(t)}
	require.NoError(t, shared.Apply(t.Context(), fmt.Sprintf(restrictedNamespace, r.namespace)))
	r.kubectl("create", "namespace", r.models)
	return r
}

func (r release) kubectl(args ...string) string {
	r.t.Helper()
	out, err := shared.Kubectl(r.t.Context(), "", append(args, "--namespace="+r.namespace)...)
	require.NoError(r.t, err)
	return out
}

// upgrade installs or upgrades the release, and returns its notes. It waits for
// the pods, which stand-ins play, so they must have been admitted.
func (r release) upgrade(values string, flags ...string) string {
	r.t.Helper()
	notes, err := r.tryUpgrade(shared.Root, values, flags...)
	require.NoError(r.t, err)
	assert.NotContains(r.t, notes, "PodSecurity")
	return notes
}

// tryUpgrade uses the chart of the source tree at root.
func (r release) tryUpgrade(root, values string, flags ...string) (notes string, err error) {
	chart := filepath.Join(root, "deploy", "chart")
	args := []string{"upgrade", "--install", "rouse", chart, "--namespace=" + r.namespace, "--values=-", "--wait"}
	return shared.Helm(r.t.Context(), strings.ReplaceAll(values, "MODELS", r.models), append(args, flags...)...)
}

// run starts Rouse as the release's Deployments would.
func (r release) run() fixture {
	r.t.Helper()
	return installExactly(r.t, rig.Config{Release: r.namespace, Namespace: r.models})
}

// uninstall requires that nothing is left, in any namespace.
func (r release) uninstall() {
	r.t.Helper()
	_, err := shared.Helm(r.t.Context(), "", "uninstall", "rouse", "--namespace="+r.namespace)
	require.NoError(r.t, err)
	require.EventuallyWithT(r.t, func(c *assert.CollectT) {
		left, err := shared.Kubectl(r.t.Context(), "", "get", "pods,deployments,services,networkpolicies,poddisruptionbudgets", "--namespace="+r.namespace)
		require.NoError(c, err)
		assert.Empty(c, left)
	}, rig.Patience, tick)
	assert.NotContains(r.t, r.kubectl("get", "roles,clusterroles", "--all-namespaces", "--output=name"), r.namespace)
}

// can reports whether the release's account may do something in a namespace.
func (r release) can(namespace string, action ...string) bool {
	r.t.Helper()
	answer, err := shared.Kubectl(r.t.Context(), "", append([]string{
		"auth", "can-i", "--as=system:serviceaccount:" + r.namespace + ":rouse", "--namespace=" + namespace,
	}, action...)...)
	require.Regexp(r.t, `^(yes|no)\b`, answer, err)
	return err == nil
}

func (r release) canScale(namespace string) bool {
	return r.can(namespace, "update", "deployments", "--subresource=scale")
}

// backends returns the component of each pod that a Service selects.
func (r release) backends(service string) []string {
	r.t.Helper()
	selector := r.kubectl("get", "service", service, `--output=go-template={{range $k, $v := .spec.selector}}{{$k}}={{$v}},{{end}}`)
	return strings.Fields(r.kubectl("get", "pods", "--selector="+strings.TrimSuffix(selector, ","),
		`--output=jsonpath={.items[*].metadata.labels.app\.kubernetes\.io/component}`))
}

// This test runs alone: its pods would be found by whatever looks for Rouse's,
// and one release watches every namespace.
func TestChart(t *testing.T) {
	t.Run("split", testChartDefaults)
	t.Run("all-in-one", testChartAllInOne)
	t.Run("mirror", testChartMirror)
	t.Run("writes", testChartConfinesWrites)
	t.Run("no cluster rights", testChartWithoutClusterRights)
	t.Run("upgrade", testChartUpgradeUnderLoad)
	t.Run("upgrade with the old behaviour", testChartUpgradeWithOldBehaviour)
	for _, shape := range rig.Shapes {
		for _, mutual := range []bool{false, true} {
			t.Run(fmt.Sprintf("tls %v mutual %v", shape, mutual), func(t *testing.T) { testChartSecured(t, shape, mutual) })
		}
	}
}

func testChartDefaults(t *testing.T) {
	r := newRelease(t)
	notes := r.upgrade("{}")
	assert.Contains(t, notes, "scalerAddress: rouse-scaler."+r.namespace+":50051")
	assert.NotContains(t, notes, "KEDA is not installed")
	assert.Equal(t, []string{"activator", "activator"}, r.backends("rouse"))
	assert.Equal(t, []string{"scaler", "scaler"}, r.backends("rouse-scaler"))
	assert.Equal(t, []string{"scaler", "scaler"}, r.backends("rouse-reports"))
	assert.Len(t, r.backends("rouse-admin"), 4)
	_, err := shared.Kubectl(t.Context(), "", "run", "unconfined", "--image=fake", "--dry-run=server", "--namespace="+r.namespace)
	assert.ErrorContains(t, err, `violates PodSecurity "restricted`)

	assert.True(t, r.can("kube-system", "watch", "pods"))
	assert.True(t, r.canScale(r.models))
	assert.True(t, r.can(r.models, "create", "events"))
	assert.True(t, r.can(r.namespace, "create", "leases"))
	assert.False(t, r.can(r.models, "create", "leases"))

	f := r.run()
	require.NoError(t, f.Deploy(t.Context(), rig.Model{Name: "by-default", Settings: rig.Fields{"window": "2s"}}))
	f.chat("by-default")
	f.awaitSleep("by-default")

	t.Log("an upgrade can change the shape, and the address stays")
	r.upgrade("shape: all-in-one")
	f.eventually(func(c *assert.CollectT) { assert.Equal(c, []string{"activator"}, r.backends("rouse-scaler")) })
	r.uninstall()
}

func testChartAllInOne(t *testing.T) {
	r := newRelease(t)
	r.upgrade(`{shape: all-in-one, watchNamespaces: [MODELS, kube-public], directScale: true, pools: {main: {gpus: 1.5, namespaces: [MODELS]}}}`)
	for _, service := range []string{"rouse", "rouse-scaler", "rouse-reports", "rouse-admin"} {
		assert.Equal(t, []string{"activator"}, r.backends(service), service)
	}
	for namespace, want := range map[string]bool{r.models: true, "kube-public": true, "default": false} {
		assert.Equal(t, want, r.can(namespace, "watch", "pods"), namespace)
		assert.Equal(t, want, r.canScale(namespace), namespace)
		assert.False(t, r.can(namespace, "create", "leases"), namespace)
	}

	// KEDA never looks again, so only Rouse's own write can wake the model, and
	// that needs the pool's grant, which needs the Leases.
	f := r.run()
	require.NoError(t, f.Deploy(t.Context(), rig.Model{
		Name: "llama", Settings: rig.Fields{"pool": "main"}, Trigger: rig.Fields{"type": "external"},
		Spec: rig.Fields{"pollingInterval": 3600, "cooldownPeriod": 3600, "initialCooldownPeriod": 3600},
	}))
	f.chat("llama")
	f.awaitMetric(f.Scalers, "", "rouse_pool_gpus", 1.5)
	f.awaitMetric(f.Scalers, "", "rouse_catalog_up", 1)
	r.uninstall()
}

func testChartMirror(t *testing.T) {
	r := newRelease(t)
	r.upgrade(`{shape: all-in-one, mirror: true, watchNamespaces: [MODELS], extraArgs: [--window=1000s], extraEnv: [{name: CAPACITY_RPS, value: "0.001"}]}`)
	f := r.run()
	f.deployForAIBrix("llama")
	f.mirror("llama", 3)
	f.awaitAIBrix(sizes{"llama": 3})
	r.uninstall()
}

const chartSecrets = `
apiVersion: v1
kind: Secret
metadata: {name: certs, namespace: %[1]s}
stringData: {ca.crt: %[2]q, tls.crt: %[3]q, tls.key: %[4]q}
---
apiVersion: v1
kind: Secret
metadata: {name: rouse-keys, namespace: %[1]s}
stringData: {keys: sk-right, remotes.yaml: "remotes: []"}
`

func testChartSecured(t *testing.T, shape rig.Shape, mutual bool) {
	r := newRelease(t)
	cert, err := shared.IssueCert("rouse")
	require.NoError(t, err)
	require.NoError(t, shared.Apply(t.Context(), fmt.Sprintf(chartSecrets, r.namespace, cert.CA, cert.Cert, cert.Key)))
	r.upgrade(fmt.Sprintf(`{shape: %v, watchNamespaces: [MODELS], activator: {replicas: 1}, apiKeys: {secretName: rouse-keys},
		remotes: {secretName: rouse-keys},
		tls: {traffic: {secretName: certs}, grpc: {secretName: certs, mutual: %v}}}`, shape, mutual))

	f := r.run()
	f.apply(fmt.Sprintf(credentials, cert.CA, cert.Cert, cert.Key))
	model := func(auth string) rig.Model {
		return rig.Model{Name: auth, Trigger: rig.Fields{"authenticationRef": rig.Fields{"name": auth}}}
	}
	admitted := model("anonymous")
	if mutual {
		require.NoError(t, f.ApplyWorkload(t.Context(), admitted))
		require.NoError(t, f.ApplyScaledObject(t.Context(), admitted))
		f.eventually(func(c *assert.CollectT) { assert.Contains(c, f.kedaLog(), "certificate required") })
		admitted = model("certified")
	}
	require.NoError(t, f.Deploy(t.Context(), admitted))

	authorities := x509.NewCertPool()
	require.True(t, authorities.AppendCertsFromPEM(cert.CA))
	client := &http.Client{Timeout: rig.Patience, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: authorities}, DisableKeepAlives: true}}
	for key, want := range map[string]int{"sk-wrong": http.StatusUnauthorized, "sk-right": http.StatusOK} {
		body := strings.NewReader(fmt.Sprintf(`{"model": %q, "max_tokens": 1}`, admitted.Name))
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "https://"+f.Activators[0].Addr+"/v1/chat/completions", body)
		require.NoError(t, err)
		req.Header.Set("Authorization", "Bearer "+key)
		resp, err := client.Do(req)
		require.NoError(t, err)
		assert.Equal(t, want, resp.StatusCode, key)
		assert.NoError(t, resp.Body.Close())
	}
	r.uninstall()
}
