package check

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWorkloadThatWouldCutStreams(t *testing.T) {
	for file, kind := range map[string]string{
		"pod-metric.yaml":  `Deployment "phi-mini"`,
		"statefulset.yaml": `StatefulSet "granite"`,
	} {
		example, err := os.ReadFile("../../../deploy/examples/" + file)
		require.NoError(t, err)
		merge := ` \| .*merge this patch into the ` + kind
		for want, change := range map[string][2]string{
			`warning: a pod that stops would cut its streams, as the container "server" has no preStop hook` + merge: {"preStop:", "postStart:"},
			"the grace period is only 20 s" + merge:                    {"Seconds: 600", "Seconds: 20"},
			"watches the port 80, while requests go to 8000" + merge:   {" 8000 |", " 80 |"},
			"watches the port 8000, while requests go to 80" + merge:   {", targetPort: http", ""},
			"watches the port 8000, while requests go to 9000" + merge: {"- {name: http, port: 80, targetPort: http}", "[{name: a, port: 8000}, {name: http, port: 9000}]"},
			"note: not checked: whether a pod that stops finishes":     {"while printf", "until printf"},
		} {
			got := findings(Input{Name: "f", Data: []byte(strings.Replace(string(example), change[0], change[1], 1))})
			if assert.Len(t, got, 1, want) {
				assert.Regexp(t, want, got[0])
			}
		}
	}
}

func TestRoleNeedsNoHook(t *testing.T) {
	role := edit("name: a", "name: b", `capacityRPS: "2"`, "follows: a")
	const workload = "---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s}, spec: {template: {spec: {containers: [{name: s}]}}}}\n"
	assert.Empty(t, findings(Input{Name: "f", Data: []byte(object + "---\n" + role + fmt.Sprintf(workload, "b"))}))
}
