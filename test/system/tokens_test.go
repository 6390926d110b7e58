package system

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/app"
	"github.com/rouse-scaler/rouse/internal/config"
	"github.com/rouse-scaler/rouse/internal/model"
)

const usageAnswer = `{"usage":{"prompt_tokens":20,"completion_tokens":7,"prompt_tokens_details":{"cached_tokens":16}}}`

func withUsage(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, usageAnswer) }

// usedBy is the status of a model that has given usageAnswer n times.
func usedBy(n uint64) []status.Tokens {
	return []status.Tokens{{Tenant: model.DefaultTenant, Input: 20 * n, Output: 7 * n, Cached: 16 * n, Answers: n}}
}

// tokenMetrics returns a model's input, output and cached tokens, and its answers without usage.
func (p *program) tokenMetrics(name string) (values []float64) {
	labels := fmt.Sprintf(`model_name=%q,namespace="default",tenant="default"`, name)
	for _, kind := range []string{"input", "output", "cached"} {
		values = append(values, p.metric(fmt.Sprintf(`rouse_tokens_total{%s,type=%q}`, labels, kind)))
	}
	return append(values, p.metric("rouse_answers_without_usage_total{"+labels+"}"))
}

var noTokenMetrics = []float64{-1, -1, -1, -1}

func TestTokensGoToTheMetricsAndTheAccessLog(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(w.pod(withUsage).entry("m"), w.pod(streaming(2, time.Second)).entry("silent"))
		a, log := w.withAccessLog()
		assert.Equal(w, usageAnswer, a.ask("m").body)
		a.ask("m")
		a.ask("silent")
		w.pass(time.Second)
		assert.Equal(w, []float64{40, 14, 32, 0}, a.tokenMetrics("m"))
		assert.Equal(w, []float64{0, 0, 0, 1}, a.tokenMetrics("silent"))
		assert.Equal(w, `[[1,"default",20,7,16],[1,"default",20,7,16],[1,"default"]]`, log().Get("#.[v,tenant,input_tokens,output_tokens,cached_tokens]").Raw)
	})
}

func TestOnlyAnswersOfInferenceAreCounted(t *testing.T) {
	simulate(t, func(w *world) {
		refuses := w.pod(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, usageAnswer, http.StatusBadRequest) })
		compresses := w.pod(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Encoding", "br")
			withUsage(w, r)
		})
		pod := w.pod(withUsage)
		w.models(pod.entry("m"), refuses.entry("refuses"), compresses.entry("compresses"), pod.service("wiki", "pathPrefix: /wiki"))
		a := w.activator()
		for _, path := range []string{"/tokenize", "/v1/messages/count_tokens", "/v1/responses/resp_1/cancel", "/wiki" + chatPath} {
			assert.Equal(w, usageAnswer, a.post(path, chat("m")).body, path)
		}
		assert.Equal(w, usageAnswer, a.get(chatPath+"?model=m").body)
		assert.Equal(w, http.StatusBadRequest, a.ask("refuses").status)
		w.pass(time.Second)
		assert.NotRegexp(w, "rouse_(tokens|answers_without_usage)_total", a.adminGet("/metrics").body)

		paths := []string{"/v1/completions", "/v1/embeddings", "/v1/responses", "/v1/messages", "/api/chat", "/api/generate", "/v1beta/models/m:generateContent"}
		for _, path := range paths {
			a.post(path, chat("m"))
		}
		a.ask("compresses")
		w.pass(time.Second)
		assert.Equal(w, float64(20*len(paths)), a.tokenMetrics("m")[0])
		assert.Equal(w, []float64{0, 0, 0, 1}, a.tokenMetrics("compresses"))
	})
}

func TestCancelledStreamCountsWhatItHadReported(t *testing.T) {
	hangsAfter := func(text string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = io.WriteString(w, text)
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}
	}
	simulate(t, func(w *world) {
		event := "data: " + usageAnswer + "\n\n"
		w.models(w.pod(hangsAfter(event)).entry("early"), w.pod(hangsAfter(event+"data: [DONE]\n\n")).entry("done"))
		a := w.activator()
		for name, without := range map[string]float64{"early": 1, "done": 0} {
			_, leave := a.begin(chatStream(name))
			w.pass(2 * time.Second)
			leave()
			w.pass(time.Second)
			assert.Equal(w, []float64{20, 7, 16, without}, a.tokenMetrics(name), name)
		}
	})
}

func TestFallbackIsCountedForTheTokensThatItComputed(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(`model: big, fallbackModel: small`, w.pod(withUsage).entry("small"))
		a := w.activator()
		require.Equal(w, usageAnswer, a.ask("big").body)
		w.pass(time.Second)
		assert.Equal(w, []float64{20, 7, 16, 0}, a.tokenMetrics("small"))
		assert.Equal(w, noTokenMetrics, a.tokenMetrics("big"))
	})
}

func TestScalersTokensNeitherFallNorDouble(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(w.pod(withUsage).entry("m", "window: 1"))
		var line cable
		scaler := w.start(config.Scaler, listeningAt("scaler:1"))
		first, second := w.activator(reportingTo("scaler:1")), w.activator(reportingTo("scaler:1"), line.to("scaler:1"))
		expect := func(answers uint64, when string) {
			w.pass(time.Hour / 4) // The model falls idle, and the cleanup runs.
			assert.Equal(w, usedBy(answers), scaler.status().Models[0].Tokens, when)
		}
		first.ask("m")
		second.ask("m")
		expect(2, "with two activators")
		assert.Equal(w, usedBy(1), first.status().Models[0].Tokens)
		assert.Equal(w, noTokenMetrics, scaler.tokenMetrics("m"), "a sum over all pods would count them twice")

		first.ask("m")
		first.stop()
		w.activator(reportingTo("scaler:1")).ask("m")
		expect(4, "after a restart")

		line.cut.Store(true)
		second.ask("m")
		expect(4, "while one is cut off")
		line.cut.Store(false)
		expect(5, "when it is back")

		scaler.stop()
		scaler = w.start(config.Scaler, listeningAt("scaler:1"))
		expect(3, "a new scaler has those of the activators that still run")
	})
}

func TestActivatorThatReportsToItselfCountsOnce(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(w.pod(withUsage).entry("m"))
		a := w.activator(listeningAt("self:1"), func(c *app.Config) { c.ReportTo = []string{"self:1"} })
		a.ask("m")
		w.activator(reportingTo("self:1")).ask("m")
		w.pass(5 * time.Second)
		assert.Equal(w, usedBy(2), a.status().Models[0].Tokens)
	})
}

func TestTokensGoWithTheirModel(t *testing.T) {
	inBothShapes(t, func(w *world, start func() (*program, *program)) {
		m := w.pod(withUsage).entry("m")
		w.models(m)
		a, s := start()
		a.ask("m")
		a.ask("m")
		w.pass(2 * time.Second)
		a.reload()
		assert.Equal(w, noTokenMetrics, a.tokenMetrics("m"))
		w.pass(2 * app.Defaults(config.Activator).CleanupInterval)
		a.reload(m)
		a.ask("m")
		w.pass(5 * time.Second)
		assert.Equal(w, usedBy(1), s.status().Models[0].Tokens)
	})
}

func TestModelsAtZeroSaveGPUHours(t *testing.T) {
	simulate(t, func(w *world) {
		up := w.pod(nil)
		w.models(up.entry("up"), `model: idle, minReplicasOnWake: 2, pool: main, gpus: 1.5`, `name: wiki, pathPrefix: /wiki`,
			`name: large, model: both, minReplicasOnWake: 2, cost: 2`, `name: small, model: both, cost: 1`)
		a := w.activator(withPool("main=4"))
		w.pass(6 * time.Minute)
		var saved []string
		for _, name := range []string{"up", "idle", "wiki", "both"} {
			saved = append(saved, fmt.Sprint(a.gauge("rouse_saved_gpus", name)))
		}
		assert.Equal(w, "0 3 0 1", strings.Join(saved, " "))
		assert.InDelta(w, 0.4, a.history().SavedGPUHours, 0.005)
	})
}
