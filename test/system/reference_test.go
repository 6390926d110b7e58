package system

import (
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/admin/attention"
	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/app"
	"github.com/rouse-scaler/rouse/internal/catalog/file"
	"github.com/rouse-scaler/rouse/internal/config"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/model/wait"
)

// section returns the text under a heading of the reference.
func section(t *testing.T, heading string) string {
	_, text, ok := strings.Cut(string(must(os.ReadFile("../../docs/reference.md"))), "\n## "+heading+"\n")
	require.True(t, ok, heading)
	text, _, _ = strings.Cut(text, "\n## ")
	return text
}

// documented returns the names in the first column of a section's tables.
func documented(t *testing.T, heading string) []string {
	var names []string
	for _, cell := range regexp.MustCompile(`(?m)^\|[^|(]*`).FindAllString(section(t, heading), -1) {
		for _, name := range regexp.MustCompile("`([^`]+)`").FindAllStringSubmatch(cell, -1) {
			names = append(names, name[1])
		}
	}
	return names
}

func TestReferenceListsEveryFlagAndSetting(t *testing.T) {
	var flags []string
	for _, match := range regexp.MustCompile(`(?m)^ +(?:-h, )?(--[a-z-]+) `).FindAllStringSubmatch(config.Usage(config.Activator), -1) {
		flags = append(flags, match[1])
	}
	assert.ElementsMatch(t, flags, documented(t, "Flags"))
	assert.ElementsMatch(t, model.Keys(), documented(t, "Settings"))
}

func TestReferenceModelFileParses(t *testing.T) {
	example := strings.Split(section(t, "The model file"), "```")[1]
	content, err := file.Parse([]byte(strings.TrimPrefix(example, "yaml")), model.StandardDefaults)
	require.NoError(t, err)
	assert.NotEmpty(t, content.Entries)
}

func TestReferenceListsEveryMetric(t *testing.T) {
	want := documented(t, "Metrics")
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
		var got []string
		for _, name := range regexp.MustCompile(`# TYPE ((?:rouse|vllm)\S+)`).FindAllStringSubmatch(a.adminGet("/metrics").body, -1) {
			got = append(got, name[1])
		}
		assert.ElementsMatch(w, want, got)
	})
}

func TestTroubleshootingGivesTheAdviceOfTheStatus(t *testing.T) {
	text := string(must(os.ReadFile("../../docs/operating.md")))
	text, _, _ = strings.Cut(text, "\n## Other questions\n")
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
