//go:build e2e

package deploy

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// run returns all that a program printed. test/isolate.sh puts the tools on PATH.
func run(t *testing.T, stdin, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stdin, cmd.Env = strings.NewReader(stdin), []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func mustRun(t *testing.T, program string, args ...string) {
	t.Helper()
	out, err := run(t, "", program, args...)
	require.NoError(t, err, out)
}

func TestAlerts(t *testing.T) {
	mustRun(t, "promtool", "check", "rules", chart+"files/alerts.yaml")
	mustRun(t, "promtool", "test", "rules", "testdata/alerts.yaml")
}

func TestManifestsMatchChart(t *testing.T) {
	files := func(dir string) map[string]string {
		found := map[string]string{}
		require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				found[path] = read(t, filepath.Join(dir, path))
			}
			return err
		}))
		return found
	}
	fresh := t.TempDir()
	mustRun(t, root+"deploy/render.sh", fresh)
	want, got := files(fresh), files(root+"deploy/manifests")
	for path := range got {
		assert.NotEmpty(t, want[path], "the chart does not make %s", path)
	}
	for path := range want {
		assert.Equal(t, want[path], got[path], `%s is out of date; run "make manifests"`, path)
	}
}

func TestDashboardCountsAParkedModelOnceAndNotAsAtZero(t *testing.T) {
	const rules = `
tests:
  - interval: 1m
    input_series:
      - {series: 'rouse_ready_pods{namespace="ml", model_name="asleep"}', values: "0"}
      - {series: 'rouse_ready_pods{namespace="ml", model_name="dropped"}', values: "0"}
      - {series: 'rouse_parked{namespace="ml", model_name="dropped"}', values: "0"}
      - {series: 'rouse_ready_pods{namespace="ml", model_name="parked"}', values: "0"}
      - {series: 'rouse_parked{namespace="ml", model_name="parked", instance="a"}', values: "1"}
      - {series: 'rouse_parked{namespace="ml", model_name="parked", instance="b"}', values: "1"}
    promql_expr_test:
      - {expr: %s, exp_samples: [{labels: "{}", value: 1}]}
      - {expr: %s, exp_samples: [{labels: "{}", value: 2}]}
`
	board := strings.NewReplacer("$namespace", "ml", "$model", ".*").Replace(read(t, chart+"files/dashboard.json"))
	query := func(title string) string { return gjson.Get(board, `panels.#(title=="`+title+`").targets.0.expr`).Raw }
	file := filepath.Join(t.TempDir(), "test.yaml")
	require.NoError(t, os.WriteFile(file, fmt.Appendf(nil, rules, query("Parked"), query("At zero")), 0o600))
	mustRun(t, "promtool", "test", "rules", file)
}
