package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/config"
	"github.com/rouse-scaler/rouse/test/manual"
)

// invoke runs a command line, which sees no kubeconfig but the one that it names.
func invoke(t *testing.T, stdin, line string) (stdout, stderr string, status int) {
	t.Helper()
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	t.Setenv("ROUSE_ADMIN_LISTEN", "127.0.0.1:1") // Nor any rouse serve.
	var out, errs strings.Builder
	status = Run(t.Context(), strings.Split(line, " "), strings.NewReader(stdin), &out, &errs)
	return out.String(), errs.String(), status
}

func TestReferenceHasEveryCommandsHelp(t *testing.T) {
	const page = "reference/commands.md"
	for _, cmd := range rootCommand().Commands() {
		name := "rouse " + cmd.Name()
		help, _, _ := invoke(t, "", name+" --help")
		manual.Generated(t, page, name, manual.Block(help))
	}
	manual.Generated(t, page, "activator", manual.Block(config.Usage(config.Activator)))
}

func TestAsAPluginOfKubectl(t *testing.T) {
	help, _, _ := invoke(t, "", "/bin/kubectl-rouse init --help")
	assert.Contains(t, help, "Usage:\n  kubectl rouse init DEPLOYMENT")
	assert.Contains(t, help, "  kubectl rouse init llama | kubectl apply")
	_, stderr, _ := invoke(t, "", "kubectl-rouse status --wach")
	assert.Contains(t, stderr, "see kubectl rouse status --help")
	completions, _, _ := invoke(t, "", "kubectl_complete-rouse sta")
	assert.Regexp(t, `^status\t`, completions)
}

func TestStatusAtAURL(t *testing.T) {
	admin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/api/v1/models" {
			fmt.Fprint(w, "<html>")
			return
		}
		fmt.Fprint(w, `{"models": [{"namespace": "a", "name": "one", "model": "$(one)"}, {"namespace": "b", "name": "two", "model": "two\u001b"}]}`)
	}))
	defer admin.Close()
	for _, url := range []string{admin.URL + "/", admin.URL + "/api/v1/models", admin.Listener.Addr().String()} {
		stdout, stderr, _ := invoke(t, "", "rouse status -n a --url "+url)
		assert.Regexp(t, `^NAMESPACE.*\na .*one.*\n$`, stdout, stderr)
	}
	completions, _, _ := invoke(t, "", "rouse __complete status --url "+admin.URL+" ")
	assert.Equal(t, "one\ntwo\n:4\n", completions)
	_, stderr, status := invoke(t, "", "rouse status --url "+admin.URL+"/other")
	assert.Contains(t, stderr, "is that Rouse's admin port")
	assert.Equal(t, 1, status)
}

func TestExitStatusOfCheck(t *testing.T) {
	const warned = "models: [{model: a, fallbackModel: b}]"
	for _, tc := range []struct {
		stdin, line string
		status      int
	}{
		{warned, "rouse check -", 0},
		{"models: []", "rouse check -", 0},
		{warned, "rouse check - --strict", 1},
		{"models: [{model: a, pool: p}]", "rouse check -", 1},
		{"models: [{model: a, pool: p}]", "rouse check - --pool p=1", 0},
		{"kind: Service", "rouse check -", 2},
		{"", "rouse check absent.yaml", 2},
		{"", "rouse check --strikt", 2},
	} {
		stdout, stderr, status := invoke(t, tc.stdin, tc.line)
		assert.Equal(t, tc.status, status, "%s: %s%s", tc.line, stdout, stderr)
	}
}

func TestMistakesInACommandLine(t *testing.T) {
	for line, want := range map[string]string{
		"rouse status":                       "no cluster found",
		"rouse status a b":                   "at most one model",
		"rouse status -o yaml":               "want table or json",
		"rouse status -n Team":               "want a Kubernetes name",
		"rouse status --url a --context b":   "--context has no effect with --url",
		"rouse status --context b":           `context "b" does not exist`,
		"rouse sleep a --url a --context b":  "--context has no effect with --url",
		"rouse serve":                        "want a model file",
		"rouse serve a b":                    `unexpected argument "b"`,
		"rouse serve a --events":             "--events (ROUSE_EVENTS) has no effect with rouse serve",
		"rouse init":                         "one Deployment",
		"rouse init statefulset/a":           "not a kind that init reads",
		"rouse init a --set idletimeout=1":   "did you mean idleTimeout?",
		"rouse init a --scaler-address host": "want host:port",
		"rouse check --pool a=1":             "--pool has no effect on a cluster",
		"rouse check - --pool a":             "want name=gpus",
		"rouse check a\x1b[2J":               `open a\x1b[2J`,
	} {
		stdout, stderr, status := invoke(t, "", line)
		assert.Contains(t, stderr, want)
		assert.Empty(t, stdout)
		assert.NotZero(t, status)
	}
}

func TestCheckAndReplayReadAFileOfServe(t *testing.T) {
	const models = "pools: {main: {devices: [0]}}\nmodels:\n- name: a\n  pool: main\n  command: /no/server ${PORT}\n"
	stdout, _, status := invoke(t, models, "rouse check -")
	assert.Zero(t, status)
	assert.Contains(t, stdout, `stdin:5: warning: command: exec: "/no/server"`)

	file := filepath.Join(t.TempDir(), "models.yaml")
	require.NoError(t, os.WriteFile(file, []byte(models), 0o600))
	const log, replay = "time,model,duration\n0,a,1\n100,a,1\n", "rouse replay - --load-time 10s --config "
	stdout, stderr, status := invoke(t, log, replay+file)
	assert.Zero(t, status, stderr)
	assert.Contains(t, stdout, "keda=none")
	_, stderr, _ = invoke(t, log, replay+file+" --cooldown-period 1m")
	assert.Contains(t, stderr, "has no KEDA")
}
