package system

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/app"
	"github.com/rouse-scaler/rouse/internal/config"
)

func TestBadFileAtStartNamesItsLine(t *testing.T) {
	w := onLoopback(t)
	w.write(w.file, "models:\n  - model: m\n    window: soon\n")
	cfg := app.Defaults(config.Activator)
	cfg.ModelFile, cfg.Listen, cfg.AdminListen, cfg.GRPCListen = w.file, anyPort, anyPort, anyPort
	assert.ErrorContains(t, app.Run(t.Context(), cfg), `models.yaml: line 3: window: "soon"`)
}

func TestReloadKeepsTheWindowAndTheLastGoodFile(t *testing.T) {
	simulate(t, func(w *world) {
		pod := w.pod(nil)
		w.models(pod.entry("m"))
		a := w.activator(byRate)
		for range 60 {
			a.ask("m")
		}
		keda := a.keda("m")
		assert.Equal(w, 2, keda.desired())
		a.reload(pod.entry("m", "capacityRPS: 0.5"))
		assert.Equal(w, 4, keda.desired())

		w.models(pod.entry("m", "capacityRPS: -1"))
		w.pass(time.Second)
		assert.Equal(w, 4, keda.desired())
		assert.Equal(w, "200", a.ask("m").outcome())
		assert.Equal(w, 1, a.logged("last good"))
		assert.Zero(w, a.metric("rouse_catalog_up"))
		assert.Contains(w, strings.Join(a.status().Warnings, ""), `capacityRPS: "-1"`)
	})
}

func TestLongerWindowDoesNotShrinkABusyModel(t *testing.T) {
	simulate(t, func(w *world) {
		pods := []*pod{w.pod(nil), w.pod(nil), w.pod(nil)}
		w.models(entry("m", pods, "window: 5"))
		a := w.activator(byRate)
		a.steadily("m", time.Second/3)
		w.pass(10 * time.Second)
		a.reload(entry("m", pods, "window: 30"))
		a.keda("m").stays(3, 35*time.Second)
	})
}

func TestDeletedModelLeavesNothingBehind(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(`model: gone`, `model: stays`)
		a := w.activator()
		answer, _ := a.begin(chat("gone"))
		w.pass(time.Second)
		a.reload(`model: stays`)

		got := <-answer
		assert.Equal(w, "503 model_unavailable", got.outcome())
		assert.Contains(w, got.body, "deleted")
		assert.Equal(w, "404 model_not_found", a.ask("gone").outcome())
		assert.NotContains(w, a.adminGet("/metrics").body, `"gone"`)

		w.pass(5 * time.Minute)
		assert.Equal(w, 1, a.logged("pruned"))
		a.reload(`model: gone`)
		assert.NotContains(w, a.adminGet("/metrics").body, "rouse_requests_total", "it comes back as new")
		assert.Zero(w, a.keda("gone").desired())
	})
}

func TestMetrics(t *testing.T) {
	simulate(t, func(w *world) {
		const odd = `org/"Name":Q4`
		pod := w.sleepingPod(nil)
		w.models(pod.entry(odd, "window: 10"), `model: idle`)
		a := w.activator(byRate)
		time.AfterFunc(2*time.Second, pod.up)
		for range 15 {
			require.Equal(w, "200", a.ask(odd).outcome())
		}
		w.pass(0)
		for metric, want := range map[string]float64{
			"rouse_desired_replicas": 2, "vllm_deployment_replicas": 2, "vllm:deployment_replicas": 2,
			"rouse_request_rate": 1.5, "vllm_observed_rps": 1.5, "vllm:observed_rps": 1.5,
			"rouse_requests_in_flight": 0, "rouse_requests_held": 0, "rouse_ready_pods": 1,
		} {
			assert.Equal(w, want, a.gauge(metric, odd), metric)
			assert.Zero(w, a.gauge(metric, "idle"), metric)
		}
		assert.Equal(w, 1.0, a.gauge("rouse_hold_duration_seconds_count", odd))
		assert.InDelta(w, 2, a.gauge("rouse_wake_duration_seconds_sum", odd), 0.2)
		assert.Equal(w, 15.0, a.gauge("rouse_time_to_first_byte_seconds_count", odd))

		one := a.adminGet("/metrics/default/" + odd).body
		assert.Contains(w, one, `vllm:deployment_replicas{model_name="org/\"Name\":Q4",namespace="default"} 2`)
		assert.NotContains(w, one, "idle")
		assert.Equal(w, 404, a.adminGet("/metrics/default/nothing").status)
	})
}

func TestSameNameInTwoNamespaces(t *testing.T) {
	simulate(t, func(w *world) {
		first, second := w.pod(nil), w.pod(nil)
		w.models(first.entry("m"), second.entry("m", "namespace: team"))
		a := w.activator()

		assert.Equal(w, first.addr, a.ask("m").body)
		assert.Equal(w, second.addr, a.post(chatPath, chat("m"), "X-Rouse-Namespace", "team").body)
		assert.Equal(w, second.addr, a.post("/namespaces/team"+chatPath, chat("m")).body)
		assert.Equal(w, chatPath, second.last().RequestURI)
		assert.Equal(w, "404 model_not_found", a.post("/namespaces/third"+chatPath, chat("m")).outcome())

		assert.InDelta(w, 1.0/30, a.gauge("rouse_request_rate", "m"), 1e-9)
		assert.InDelta(w, 2.0/30, a.metric(`rouse_request_rate{model_name="m",namespace="team"}`), 1e-9)
		assert.Equal(w, 1.0, a.metric(`rouse_name_conflicts{model_name="m",namespace="team"}`))
		assert.Equal(w, []string{`the name "m" leads to default/m; reach this model under /namespaces/team`}, a.status().Models[1].Warnings)
		assert.Equal(w, 1, strings.Count(a.get("/v1/models").body, `"id"`))
	})
}
