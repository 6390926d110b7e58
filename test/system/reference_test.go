package system

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	prommodel "github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/admin/attention"
	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/app"
	"github.com/rouse-scaler/rouse/internal/catalog/file"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/model/wait"
	"github.com/rouse-scaler/rouse/test/manual"
)

const settingsPage = "reference/settings.md"

func TestReferenceHasEverySetting(t *testing.T) {
	var keys []string
	var text strings.Builder
	for _, group := range model.SettingGroups {
		table := manual.Table{{"Key", "Default", "Meaning"}}
		for _, s := range group.Settings {
			keys = append(keys, s.Key)
			table.Add(manual.Code(s.Key), s.Default, s.Meaning)
		}
		fmt.Fprintf(&text, "### %s\n\n%s\n", group.Title, &table)
	}
	assert.ElementsMatch(t, model.Keys(), keys)
	manual.Generated(t, settingsPage, "settings", text.String())
}

func TestReferenceModelFileParses(t *testing.T) {
	example := strings.Split(manual.Section(t, settingsPage, "The model file"), "```")[1]
	content, err := file.Parse([]byte(strings.TrimPrefix(example, "yaml")), model.StandardDefaults)
	require.NoError(t, err)
	assert.NotEmpty(t, content.Entries)
}

// tabulateMetrics leaves out those of Go and of the process.
func tabulateMetrics(t *testing.T, exposition string) string {
	parser := expfmt.NewTextParser(prommodel.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(exposition))
	require.NoError(t, err)
	table := manual.Table{{"Metric", "Type", "Labels", "Meaning"}}
	for _, name := range slices.Sorted(maps.Keys(families)) {
		if !strings.HasPrefix(name, "rouse_") && !strings.HasPrefix(name, "vllm") {
			continue
		}
		family := families[name]
		var labels []string
		for _, metric := range family.GetMetric() {
			for _, label := range metric.GetLabel() {
				labels = append(labels, label.GetName())
			}
		}
		slices.Sort(labels)
		kind := strings.ToLower(family.GetType().String())
		table.Add(manual.Code(name), kind, strings.Join(slices.Compact(labels), ", "), family.GetHelp())
	}
	return table.String()
}

// The traffic is such that every metric appears.
func TestReferenceHasEveryMetric(t *testing.T) {
	slowToBegin := func(rw http.ResponseWriter, r *http.Request) {
		time.Sleep(time.Millisecond)
		streaming(2, time.Millisecond)(rw, r)
	}
	simulate(t, func(w *world) {
		w.models(w.pod(nil).entry("m", "pool: main"), w.pod(slowToBegin).entry("canary", "trafficWeight: 1"),
			`model: m, namespace: other, capacityRPS: 1, maxConcurrency: 2`,
			`model: waits, pool: main, park: vllm`, w.sleepingPod(nil).entry("far", withRemote, "holdTimeout: 1"))
		remote := w.hosted(func(rw http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, "/embeddings") {
				rw.WriteHeader(http.StatusNotFound)
			}
		})
		reporting := func(c *app.Config) { c.ReportTo = []string{"self:1"} }
		a := w.activator(listeningAt("self:1"), withPool("main=1"), reporting, w.remotes(remote.url),
			w.withKeys(batchKeys))
		a.post("/v1/embeddings", chat("far"), "X-Api-Key", chatKey)
		for _, name := range []string{"far", "m", "canary", "unknown"} {
			<-a.askAs(chatKey, name)
		}
		a.askAs(chatKey, "waits")
		w.pass(5 * time.Second)
		manual.Generated(w, "reference/monitoring.md", "metrics", tabulateMetrics(w.T, a.adminGet("/metrics").body))
	})
}

func TestTroubleshootingGivesTheAdviceOfTheStatus(t *testing.T) {
	const page = "troubleshooting.md"
	text := manual.Section(t, page, "A request waits, or gets a 503") +
		manual.Section(t, page, "A model is marked as needing attention")
	text = regexp.MustCompile(`\[(.*?)\]\(.*?\)`).ReplaceAllString(text, "$1") // The status has no links.
	got, want := map[string]string{}, map[string]string{string(status.Stuck): "What the table of causes says"}
	for _, row := range regexp.MustCompile("(?m)^\\| `([a-z_]+)` \\|.*\\| (.+) \\|$").FindAllStringSubmatch(text, -1) {
		got[row[1]] = row[2]
	}
	for _, cause := range wait.Causes() {
		want[string(cause)] = cause.Advice()
	}
	for symptom, advice := range attention.Advice {
		want[string(symptom)] = advice
	}
	assert.Equal(t, want, got)
}
