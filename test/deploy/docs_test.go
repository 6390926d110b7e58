// Package deploy tests what is under deploy/, without a cluster. The tests that
// need Helm or promtool have the tag e2e.
package deploy

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"sigs.k8s.io/yaml"

	"github.com/rouse-scaler/rouse/internal/config"
	"github.com/rouse-scaler/rouse/internal/model"
)

const (
	root  = "../../"
	chart = root + "deploy/chart/"
)

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

// matches returns what the pattern's group matches, without repeats.
func matches(pattern, text string) []string {
	var found []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// documented returns the names in the first column of a section's tables.
func documented(t *testing.T, page, heading string) []string {
	t.Helper()
	_, text, ok := strings.Cut(read(t, root+"docs/"+page), "\n## "+heading+"\n")
	require.True(t, ok, heading)
	text, _, _ = strings.Cut(text, "\n## ")
	return matches("`([^`]+)`", strings.Join(matches(`(?m)^\|([^|]*)`, text), ""))
}

type schema struct {
	Properties           map[string]schema
	AdditionalProperties any
}

// leaves returns the paths of the values that a schema allows, and checks that
// the defaults have the same.
func (s schema) leaves(t *testing.T, prefix string, defaults map[string]any) []string {
	assert.Equal(t, false, s.AdditionalProperties, "%s takes unknown keys", prefix)
	assert.Len(t, defaults, len(s.Properties), prefix)
	var paths []string
	for name, child := range s.Properties {
		require.Contains(t, defaults, name)
		if child.Properties == nil {
			paths = append(paths, prefix+name)
		} else {
			paths = append(paths, child.leaves(t, prefix+name+".", defaults[name].(map[string]any))...)
		}
	}
	return paths
}

func TestInstallPageListsEveryValue(t *testing.T) {
	var s schema
	var defaults map[string]any
	require.NoError(t, yaml.Unmarshal([]byte(read(t, chart+"values.schema.json")), &s))
	require.NoError(t, yaml.Unmarshal([]byte(read(t, chart+"values.yaml")), &defaults))
	delete(s.Properties, "global") // Helm adds it when the chart is part of another.
	assert.ElementsMatch(t, s.leaves(t, "", defaults), documented(t, "install.md", "Chart values"))
}

func TestEveryAlertIsDocumentedAndTested(t *testing.T) {
	alerts := matches(`- alert: (\w+)`, read(t, chart+"files/alerts.yaml"))
	assert.Equal(t, alerts, documented(t, "monitoring.md", "Alerts"))
	assert.Equal(t, alerts, matches(`alertname: (\w+)\n\s+exp_alerts:\n`, read(t, "testdata/alerts.yaml")))
}

// A misspelt name would only keep an alert silent. Another test holds the
// reference to the real metrics.
func TestAlertsUseRealNames(t *testing.T) {
	rules := read(t, chart+"files/alerts.yaml")
	assert.Subset(t, documented(t, "reference.md", "Metrics"), matches(`(rouse_\w+?)(?:_bucket|_count)?\b`, rules))

	covered := strings.Split(strings.Join(matches(`cause=~"([^"]+)"`, rules), "|"), "|")
	intended := []string{"busy", "paused"}
	assert.ElementsMatch(t, matches(`Cause = "(\w+)"`, read(t, root+"internal/model/wait/wait.go")), append(covered, intended...))
}

func TestChartsLimitCoversTheMostMemoryThatAnActivatorCanTake(t *testing.T) {
	flags := config.Defaults(config.Activator)
	limit, err := model.ParseSize(matches(`(?s)\nactivator:.*?limits:\s+memory: (\w+)`, read(t, root+"deploy/chart/values.yaml"))[0])
	require.NoError(t, err)
	assert.GreaterOrEqual(t, limit, flags.MaxMemory())
	assert.Contains(t, read(t, root+"docs/limits.md"), message.NewPrinter(language.English).Sprintf("that is %d MiB", flags.MaxMemory()>>20))
}
