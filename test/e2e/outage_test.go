//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/test/rig"
)

// tenant holds the shipped role in one namespace, through a binding that the
// test can take away without harm to any other install.
const tenant = `
{apiVersion: v1, kind: Namespace, metadata: {name: %[1]s}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: rouse, namespace: %[1]s}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: rouse, namespace: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rouse}
subjects: [{kind: ServiceAccount, name: rouse, namespace: %[1]s}]
`

// This test runs alone: it stops the API server.
func TestAPIServerOutage(t *testing.T) {
	namespace := newNamespace(t)
	access := "---" + fmt.Sprintf(tenant, namespace)
	require.NoError(t, shared.Apply(t.Context(), access))
	kubeconfig, err := shared.ServiceAccountKubeconfig(t.Context(), namespace, "rouse")
	require.NoError(t, err)
	f := install(t, rig.Config{Namespace: namespace, Args: []string{"--kubeconfig=" + kubeconfig, "--cleanup-interval=200ms"}},
		rig.Model{Name: "awake", Settings: rig.Fields{"window": "1000s"}}, rig.Model{Name: "asleep"})
	awake, asleep := f.watch("awake"), f.watch("asleep")
	f.chat("awake")
	f.awaitMetric(f.Activators, "awake", "rouse_ready_pods", 1)
	asked := 1

	requireServesDespite := func(warning string) {
		f.eventually(func(c *assert.CollectT) {
			for _, p := range f.Processes() {
				status, err := p.Status(t.Context())
				require.NoError(c, err)
				assert.Contains(c, strings.Join(status.Warnings, "\n"), warning, p.Name)
			}
		})
		f.awaitMetric(f.Processes(), "", "rouse_catalog_up", 0)
		stop := f.load("awake", 5)
		letKEDAAct()
		calls := stop()
		require.NoError(t, calls.Err())

		// Many sweeps later, no request is missing from the window, and no series is gone.
		asked += len(calls)
		f.awaitMetric(f.Scalers, "awake", "rouse_request_rate", float64(asked)/1000)
		f.awaitMetric(f.Processes(), "asleep", "rouse_requests_held", 0)
	}

	// Open watches outlive the binding, until the outage breaks them.
	f.kubectl("delete", "rolebinding", "rouse")
	func() {
		shared.StopAPIServer()
		defer func() { require.NoError(t, shared.StartAPIServer(t.Context())) }()
		requireServesDespite("connection refused")
	}()
	requireServesDespite("forbidden")

	f.apply(access)
	f.awaitMetric(f.Processes(), "", "rouse_catalog_up", 1)
	assert.Equal(t, []int{0, 1}, awake.Sizes())
	assert.Equal(t, []int{0}, asleep.Sizes())
	f.chat("asleep")
}
