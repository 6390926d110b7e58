package check

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/cli/installed"
)

// assertFinds wants the one finding that has some text, or none for no text.
func assertFinds(t *testing.T, want, file string) {
	t.Helper()
	got := findings(Input{Name: "f", Data: []byte(file)})
	if want == "" {
		assert.Empty(t, got, file)
	} else if assert.Len(t, got, 1, file) {
		assert.Regexp(t, want, got[0])
	}
}

func TestCronTriggerIsJudgedAsKEDADoes(t *testing.T) {
	const unpaired = "warning: the cron trigger's start and end fall on different days.* so KEDA "
	for _, tc := range []struct{ start, end, replicas, want string }{
		{"0 7 * * *", " 0 7 * * * ", "1", "error: .*start and end are the same"},
		{"@daily", "0 7 * * *", "1", "error: .*start: "},
		{"CRON_TZ=UTC", "0 7 * * *", "1", "error: .*start: "},
		{"0 7 * * 7", "0 9 * * 7", "1", "error: .*start: "},
		{"0 7 * * *", "0 9 * * *", "+1", "error: .*desiredReplicas: "},
		{"0 7 * * *", "0 9 * * *", "02", "error: .*desiredReplicas: "},
		{"0 7 * * *", "0 9 * * *", "0", "error: .*desiredReplicas: "},

		{"0 7 * * *", "0 9 * * *", "-1", "warning: .*below zero"},
		{"0 7 * * *", "0 9 30 2 *", "1", "warning: .*that day never comes"},
		{"30 9 * * MON-FRI", "0 17 * * *", "1", unpaired + "keeps its replicas from Fri 17:00 to Sat 17:00 too"},
		{"30 9 * * *", "0 17 * * 1-5", "1", unpaired + "starts nothing on Sat 09:30"},
		{"0 9 * 1-6 *", "0 17 * * *", "1", unpaired + "keeps"},

		{"0\t7\t*\t*\t*", "0 9 * * ?", " 2 ", ""},
		{"0 8 * * 1", "0 18 * * 5", "1", ""},
		{"0 22 * * 1-5", "0 6 * * 2-6", "1", ""},
		{"30 2 * * *", "0 4 * * *", "1", ""},
		{"*/10 * * * *", "5-59/10 * * * *", "1", ""},
	} {
		const trigger = "    - {type: cron, metadata: {timezone: CET, start: %q, end: %q, desiredReplicas: %q}}"
		assertFinds(t, tc.want, object+fmt.Sprintf(trigger, tc.start, tc.end, tc.replicas))
	}
}

func TestWhatTheHPAWouldUndoOrMultiply(t *testing.T) {
	const modifiers = "      name: r\n  advanced: {scalingModifiers: {formula: r + 1, target: '1', metricType: %s}}"
	for fields, want := range map[string]string{
		"  minReplicaCount: 3\n  idleReplicaCount: 2": "f:13: warning: idleReplicaCount: 2 has no lasting effect",
		"  minReplicaCount: 3\n  idleReplicaCount: 0": "",
		fmt.Sprintf(modifiers, "Value"):               "f:13: error: .*multiply Rouse's number by the present replicas",
		fmt.Sprintf(modifiers, "AverageValue"):        "",
	} {
		assertFinds(t, want, object+fields)
	}
}

func TestSuggestionsAreCloseAndValid(t *testing.T) {
	const none = "unknown key . the keys are"
	for key, want := range map[string]string{
		"host":         "did you mean hosts",
		"idle_timeout": "did you mean idleTimeout",
		"widnow":       "did you mean window",
		"minReplicas":  "belongs in the ScaledObject's spec, as minReplicaCount",
		"timeout":      none,
		"name":         none,
		"path":         none,
		"minWait":      none,
		"modelPath":    none,
	} {
		assertFinds(t, want, edit("capacityRPS", key))
	}
	for key, want := range map[string]string{
		"maxReplicaCount": "did you mean maxReplicas",
		"ports":           none,
		"servce":          none,
	} {
		assertFinds(t, want, "models:\n- {model: a, "+key+": 1}")
	}
	found := findings(Input{Name: "f", Data: []byte("models:\n- {model: a, ports: 1}")})
	assert.NotContains(t, found[0], " port,")
}

func TestKeyFileIsChecked(t *testing.T) {
	const good = "# For models: lab\r\nsk-secret1 lab tenant=lab weight=2\r\n\r\n# All\r\nsk:secret2\r\n"
	assertFinds(t, "", good)
	assertFinds(t, "", strings.ReplaceAll(good, "\n", ""))

	got := findings(Input{Name: "keys.txt", Data: []byte(good + "sk-secret3 tenant: lab\nsk-secret1\n")})
	require.Len(t, got, 2)
	assert.Contains(t, got[0], "keys.txt:6: error: after the key, want")
	assert.Contains(t, got[1], "keys.txt:7: error: repeats the key of line 2")
	assert.NotContains(t, strings.Join(got, ""), "secret")

	assert.Empty(t, findings(Input{Name: "keys.yaml", Data: []byte(good)}))
	assert.Contains(t, findings(Input{Name: "keys", Data: []byte("# None yet")})[0], "holds no key")
	for _, text := range []string{"---\n# Source: a\n---\n", "null", "{}", "Models: []"} {
		report := Files([]Input{{Name: "stdin", Data: []byte(text)}}, "default", installed.Default(nil))
		assert.Zero(t, report.KeyFiles, text)
	}
	assertFinds(t, "did you mean models", "modesl:\n- model: a\n")
}
