//go:build e2e

package cluster_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/test/cluster"
)

// The container keeps a journal of what it is put through, and ignores SIGTERM.
// The files beside the journal say how its probes go.
const scripted = `
apiVersion: v1
kind: Pod
metadata:
  name: scripted
  annotations: {fake.rouse.test/real: "true"}
spec:
  terminationGracePeriodSeconds: 2
  containers:
    - name: server
      image: any
      env: [{name: DIR, value: %q}]
      command: [sh, -c, 'trap "echo term >>$(DIR)/journal" TERM; echo start >>$DIR/journal; while :; do sleep 0.1; done']
      lifecycle:
        preStop: {exec: {command: [sh, -c, 'echo preStop >>$DIR/journal; rm -f $DIR/sick']}}
      readinessProbe: {exec: {command: [sh, -c, 'test -e $DIR/ready']}, periodSeconds: 1, timeoutSeconds: 60}
      livenessProbe: {exec: {command: [sh, -c, '! test -e $DIR/sick']}, periodSeconds: 1, timeoutSeconds: 60, failureThreshold: 1}
`

func TestKubeletRunsARealCommand(t *testing.T) {
	c, err := cluster.Start(t.Context(), cluster.Options{Dir: t.ArtifactDir()})
	require.NoError(t, err)
	defer func() { assert.NoError(t, c.Close()) }()
	kubectl := func(args ...string) {
		t.Helper()
		_, err := c.Kubectl(t.Context(), "", args...)
		require.NoError(t, err)
	}
	dir := t.TempDir()
	create := func(name string) { require.NoError(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600)) }
	await := func(want string) {
		t.Helper()
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			got, _ := c.Kubectl(context.Background(), "", "get", "pod/scripted",
				"--output=jsonpath={.status.containerStatuses[0]['ready', 'restartCount']} {..lastState.terminated.exitCode}")
			assert.Equal(t, want, got)
		}, time.Minute, 100*time.Millisecond)
	}

	kubectl("wait", "--for=create", "serviceaccount/default")
	require.NoError(t, c.Apply(t.Context(), fmt.Sprintf(scripted, dir)))
	await("false 0 ")
	create("ready")
	await("true 0 ")
	create("sick")
	await("true 1 137")

	began := time.Now()
	kubectl("delete", "pod/scripted")
	assert.GreaterOrEqual(t, time.Since(began), 2*time.Second, "it had its grace period")
	journal, err := os.ReadFile(filepath.Join(dir, "journal"))
	require.NoError(t, err)
	assert.Equal(t, "start\npreStop\nterm\nstart\npreStop\nterm\n", string(journal))
}
