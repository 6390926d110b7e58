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
	yamlv3 "go.yaml.in/yaml/v3"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"sigs.k8s.io/yaml"

	"github.com/rouse-scaler/rouse/internal/config"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/test/manual"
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

// tabulate adds a row for each value that has a comment, and looks within those that have none.
func tabulate(t *testing.T, table *manual.Table, prefix string, values *yamlv3.Node) {
	for pair := range slices.Chunk(values.Content, 2) {
		key, value := pair[0], pair[1]
		if key.HeadComment == "" {
			tabulate(t, table, prefix+key.Value+".", value)
			continue
		}
		value.Style = yamlv3.FlowStyle | value.Style&yamlv3.DoubleQuotedStyle
		text, err := yamlv3.Marshal(value)
		require.NoError(t, err)
		meaning := strings.Join(strings.Fields(strings.ReplaceAll(key.HeadComment, "#", "")), " ")
		table.Add(manual.Code(prefix+key.Value), manual.Code(strings.TrimSpace(string(text))), meaning)
	}
}

func TestReferenceHasEveryValue(t *testing.T) {
	var s schema
	var defaults map[string]any
	require.NoError(t, yaml.Unmarshal([]byte(read(t, chart+"values.schema.json")), &s))
	require.NoError(t, yaml.Unmarshal([]byte(read(t, chart+"values.yaml")), &defaults))
	delete(s.Properties, "global") // Helm adds it when the chart is part of another.

	var document yamlv3.Node
	require.NoError(t, yamlv3.Unmarshal([]byte(read(t, chart+"values.yaml")), &document))
	table := manual.Table{{"Value", "Default", "Meaning"}}
	tabulate(t, &table, "", document.Content[0])
	assert.ElementsMatch(t, s.leaves(t, "", defaults), manual.Names(table.String()), "each value needs a comment")
	manual.Generated(t, "reference/chart.md", "values", table.String())
}

func TestEveryAlertIsDocumentedAndTested(t *testing.T) {
	alerts := matches(`- alert: (\w+)`, read(t, chart+"files/alerts.yaml"))
	assert.Equal(t, alerts, manual.Names(manual.Section(t, "reference/monitoring.md", "Alerts")))
	assert.Equal(t, alerts, matches(`alertname: (\w+)\n\s+exp_alerts:\n`, read(t, "testdata/alerts.yaml")))
}

// A misspelt name would only keep an alert silent. Another test holds the
// reference to the real metrics.
func TestAlertsUseRealNames(t *testing.T) {
	rules := read(t, chart+"files/alerts.yaml")
	metrics := manual.Names(manual.Section(t, "reference/monitoring.md", "Metrics"))
	assert.Subset(t, metrics, matches(`(rouse_\w+?)(?:_bucket|_count)?\b`, rules))

	covered := strings.Split(strings.Join(matches(`cause=~"([^"]+)"`, rules), "|"), "|")
	intended := []string{"busy", "paused"}
	assert.ElementsMatch(t, matches(`Cause = "(\w+)"`, read(t, root+"internal/model/wait/wait.go")), append(covered, intended...))
}

func TestChartsLimitCoversTheMostMemoryThatAnActivatorCanTake(t *testing.T) {
	flags := config.Defaults(config.Activator)
	limit, err := model.ParseSize(matches(`(?s)\nactivator:.*?limits:\s+memory: (\w+)`, read(t, root+"deploy/chart/values.yaml"))[0])
	require.NoError(t, err)
	assert.GreaterOrEqual(t, limit, flags.MaxMemory())
	sum := message.NewPrinter(language.English).Sprintf("that is %d MiB", flags.MaxMemory()>>20)
	assert.Contains(t, manual.Read(t, "reference/errors.md"), sum)
}
