//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/test/rig"
)

const credentials = `
apiVersion: v1
kind: Secret
metadata: {name: keda}
stringData: {ca: %q, cert: %q, key: %q}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata: {name: certified}
spec:
  secretTargetRef:
    - {parameter: caCert, name: keda, key: ca}
    - {parameter: tlsClientCert, name: keda, key: cert}
    - {parameter: tlsClientKey, name: keda, key: key}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata: {name: anonymous}
spec:
  secretTargetRef:
    - {parameter: caCert, name: keda, key: ca}
`

func TestMutualTLS(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	ours, err := shared.IssueCert("rouse")
	require.NoError(t, err)
	require.NoError(t, ours.WriteDir(dir))
	f := install(t, rig.Config{
		Args: []string{
			"--grpc-tls-cert-file=" + filepath.Join(dir, "tls.crt"),
			"--grpc-tls-key-file=" + filepath.Join(dir, "tls.key"),
		},
		ScalerArgs:    []string{"--grpc-client-ca-file=" + filepath.Join(dir, "ca.crt")},
		ActivatorArgs: []string{"--report-ca-file=" + filepath.Join(dir, "ca.crt")},
	})
	keda, err := shared.IssueCert("keda")
	require.NoError(t, err)
	f.apply(fmt.Sprintf(credentials, keda.CA, keda.Cert, keda.Key))
	model := func(auth string) rig.Model {
		return rig.Model{Name: auth, Trigger: rig.Fields{"authenticationRef": rig.Fields{"name": auth}}}
	}

	t.Log("a wake travels over both links")
	require.NoError(t, f.Deploy(t.Context(), model("certified")))
	f.chat("certified")

	t.Log("KEDA is refused without a certificate")
	require.NoError(t, f.ApplyWorkload(t.Context(), model("anonymous")))
	require.NoError(t, f.ApplyScaledObject(t.Context(), model("anonymous")))
	f.eventually(func(c *assert.CollectT) {
		assert.Contains(c, f.kedaLog(), "certificate required")
	})

	t.Log("and so is an activator")
	stranger := f.Activators[0]
	stranger.Args = append(stranger.Args, "--grpc-tls-cert-file=", "--grpc-tls-key-file=")
	require.NoError(t, stranger.Restart(t.Context()))
	f.eventually(func(c *assert.CollectT) {
		assert.Greater(c, f.metrics(c, stranger, "")["rouse_report_failures_total"], 10.0)
	})
	assert.Zero(t, f.metrics(t, stranger, "")["rouse_scalers_connected"])
	f.awaitMetric(f.Scalers, "", "rouse_activators_reporting", 1)
}
