//go:build e2e

package e2e

import (
	"net/http"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/rouse-scaler/rouse/test/rig"
)

const costPatch = `{"metadata": {"annotations": {"controller.kubernetes.io/pod-deletion-cost": "-1"}}}`

// as runs kubectl in the models' namespace, as one of the release's accounts.
func (r release) as(account string, args ...string) error {
	args = append(args, "--namespace="+r.models, "--as=system:serviceaccount:"+r.namespace+":"+account)
	_, err := shared.Kubectl(r.t.Context(), "", args...)
	return err
}

// scalersPods is a client with the scalers' own token. kubectl would not do: it gets a pod before it patches it.
func (r release) scalersPods() dynamic.ResourceInterface {
	r.t.Helper()
	kubeconfig, err := shared.ServiceAccountKubeconfig(r.t.Context(), r.namespace, "rouse")
	require.NoError(r.t, err)
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	require.NoError(r.t, err)
	client, err := dynamic.NewForConfig(config)
	require.NoError(r.t, err)
	return client.Resource(corev1.SchemeGroupVersion.WithResource("pods")).Namespace(r.models)
}

// requireConfined checks that the scalers can change a pod's deletion cost, and nothing else of it.
func (r release) requireConfined() {
	r.t.Helper()
	r.eventually(func(c *assert.CollectT) { // A new namespace soon gets the account that a pod needs.
		_, err := shared.Kubectl(r.t.Context(), "", "run", "server", "--image=fake", "--annotations=own=kept",
			"--namespace="+r.models)
		require.NoError(c, err)
	})
	pods := r.scalersPods()
	patch := func(text string, dryRun ...string) error {
		options := metav1.PatchOptions{DryRun: dryRun}
		_, err := pods.Patch(r.t.Context(), "server", types.StrategicMergePatchType, []byte(text), options)
		return err
	}
	for _, text := range []string{
		`{"spec": {"containers": [{"name": "server", "image": "other"}]}}`,
		`{"spec": {"activeDeadlineSeconds": 1}}`,
		`{"metadata": {"labels": {"run": "other"}}}`,
		`{"metadata": {"labels": null}}`,
		`{"metadata": {"finalizers": ["example.com/keep"]}}`,
		`{"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": "x", "uid": "1"}]}}`,
		`{"metadata": {"annotations": {"own": "changed"}}}`,
		`{"metadata": {"annotations": {"own": null}}}`,
		`{"metadata": {"annotations": {"new": ""}}}`,
	} {
		// A new policy takes a moment to reach the API server.
		r.eventually(func(c *assert.CollectT) {
			assert.ErrorContains(c, patch(text, metav1.DryRunAll), "Rouse may change only", text)
		})
	}
	assert.NoError(r.t, patch(costPatch))
	assert.NoError(r.t, patch(`{"metadata": {"annotations": {"controller.kubernetes.io/pod-deletion-cost": null}}}`))
}

func (r release) eventually(check func(*assert.CollectT)) {
	r.t.Helper()
	require.EventuallyWithT(r.t, check, rig.Patience, tick)
}

func testChartConfinesWrites(t *testing.T) {
	r := newRelease(t)
	r.upgrade("watchNamespaces: [MODELS]")
	r.requireConfined()

	t.Log("the activators only read")
	assert.NoError(t, r.as("rouse-activator", "get", "pods"))
	for _, action := range [][]string{
		{"patch", "pods"}, {"update", "deployments", "--subresource=scale"}, {"create", "events"},
	} {
		assert.Error(t, r.as("rouse-activator", append([]string{"auth", "can-i"}, action...)...), action)
	}

	t.Log("two values make it read-only")
	r.upgrade("{watchNamespaces: [MODELS], directScale: false, directScaleDown: false}")
	assert.False(t, r.canScale(r.models))
	assert.False(t, r.can(r.models, "patch", "pods"))
	assert.NotContains(t, r.kubectl("get", "validatingadmissionpolicies", "--output=name"), r.namespace)
	r.uninstall()
}

func testChartWithoutClusterRights(t *testing.T) {
	r := newRelease(t)
	user := "installer-" + r.namespace
	for _, namespace := range []string{r.namespace, r.models} {
		_, err := shared.Kubectl(t.Context(), "", "create", "rolebinding", "installer",
			"--clusterrole=cluster-admin", "--user="+user, "--namespace="+namespace)
		require.NoError(t, err)
	}
	const values = "watchNamespaces: [MODELS]"
	_, err := r.tryUpgrade(shared.Root, values, "--kube-as-user="+user)
	require.ErrorContains(t, err, "Have an administrator apply it and set admissionPolicy=false")

	policy, err := shared.Helm(t.Context(), "", "template", "rouse", filepath.Join(shared.Root, "deploy", "chart"),
		"--namespace="+r.namespace, "--show-only=templates/admission-policy.yaml")
	require.NoError(t, err)
	require.NoError(t, shared.Apply(t.Context(), policy))
	r.upgrade(values, "--kube-as-user="+user, "--set=admissionPolicy=false")
	r.requireConfined()
	r.uninstall()
}

func testChartUpgradeUnderLoad(t *testing.T) {
	released := rig.ReleaseTree(t)
	r := newRelease(t)
	const values = "{watchNamespaces: [MODELS], pools: {main: {gpus: 2}}}"
	_, err := r.tryUpgrade(released, values)
	require.NoError(t, err)
	f := installExactly(t, rig.Config{Release: r.namespace, Namespace: r.models, Version: rig.LatestRelease})
	pooled := rig.Fields{"pool": "main", "maxReplicas": 1}
	require.NoError(t, f.Deploy(t.Context(),
		rig.Model{Name: "busy", Settings: pooled},
		rig.Model{Name: "idle", Settings: pooled},
		rig.Model{Name: "asleep"},
	))
	busy, idle, asleep := f.watch("busy"), f.watch("idle"), f.watch("asleep")
	f.chat("idle")
	stop := f.Load(t.Context(), rig.Request{Model: "busy", Tokens: int(2 * time.Second / rig.TokenInterval)}, 5)
	f.awaitMetric(f.Activators, "busy", "rouse_ready_pods", 1)

	r.upgrade(values)
	require.NoError(t, f.Roll(t.Context()))
	letKEDAAct()
	calls := stop()
	require.NoError(t, calls.Err())
	t.Logf("%d streams, none lost", len(calls))
	assert.Equal(t, []int{0, 1}, busy.Sizes())
	assert.Equal(t, []int{0, 1}, idle.Sizes())
	assert.Equal(t, []int{0}, asleep.Sizes())

	f.chat("asleep")
	assert.Contains(t, f.Scalers[0].Log()+f.Scalers[1].Log(), "scaled directly")
	r.uninstall()
}

// These are steps of CHANGELOG.md.
func testChartUpgradeWithOldBehaviour(t *testing.T) {
	r := newRelease(t)
	_, err := r.tryUpgrade(rig.ReleaseTree(t), "watchNamespaces: [MODELS]")
	require.NoError(t, err)
	const values = "{extraArgs: [--claim=rouse-scaler], activator: {extraArgs: [--allow-routes=/echo/open]}}"
	r.upgrade(values, "--reuse-values")
	assert.False(t, r.canScale(r.models))
	assert.False(t, r.can(r.models, "patch", "pods"))

	f := r.run()
	require.NoError(t, f.Deploy(t.Context(),
		rig.Model{Name: "as-it-was"}, rig.Model{Name: "open", Settings: rig.Fields{"routes": "*"}}))
	for target, want := range map[string]int{
		"/echo/open?model=as-it-was":  http.StatusOK,
		"/echo/other?model=as-it-was": http.StatusForbidden,
		"/echo/other?model=open":      http.StatusOK,
	} {
		assert.Equal(t, want, f.send(t, http.MethodPost, "", target, "").status, target)
	}

	t.Log("the old values lack admissionPolicy, and the policy still comes with the right to patch")
	r.upgrade("directScaleDown: true", "--reuse-values")
	r.requireConfined()
	r.uninstall()
}
