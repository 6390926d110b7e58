package system

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/model/wait"
)

func TestLoadingIsExplainedWithItsUsualTime(t *testing.T) {
	simulate(t, func(w *world) {
		pod := w.sleepingPod(nil)
		w.models(pod.entry("m", "holdTimeout: 10", "idleTimeout: 1"))
		a := w.activator()
		assert.Contains(w, a.get("/v1/models").body, `"state":"asleep"}`)
		assert.Equal(w, "5", a.ask("m").header.Get("Retry-After"), "nothing is known of a first load")
		w.pass(40*time.Second - time.Millisecond)
		pod.up()
		w.pass(time.Second)
		assert.Contains(w, a.get("/v1/models/m").body, `"state":"ready"`)
		pod.kill()
		w.pass(time.Minute)

		got := a.ask("m")
		assert.Equal(w, "503 wake_timeout", got.outcome())
		assert.Regexp(w, `it is loading, which usually takes 5[01]s.*"cause":"loading"`, got.body)
		assert.Regexp(w, "^4[01]$", got.header.Get("Retry-After"))
		assert.Contains(w, a.get("/v1/models").body, `"state":"waking","cause":"loading"`)
		m := a.status().Models[0]
		require.NotNil(w, m.Wait)
		assert.Equal(w, 10.0, m.Wait.Seconds)
		assert.InDelta(w, 50, m.UsualLoadSeconds, 1)
		assert.Equal(w, 1.0, a.metric(`rouse_waiting{cause="loading",model_name="m",namespace="default"}`))
	})
}

func TestBusyModelIsNotSaidToBeLoading(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(w.pod(working(time.Minute)).entry("m", "maxConcurrency: 1", "holdTimeout: 10"))
		a := w.activator()
		a.begin(chat("m"))
		w.pass(time.Second)
		assert.Nil(w, a.status().Models[0].Wait)
		second, _ := a.begin(chat("m"))
		w.pass(time.Second)
		m := a.status().Models[0]
		assert.Equal(w, status.Ready, m.State)
		assert.Equal(w, wait.Busy, m.Wait.Cause)
		assert.Contains(w, (<-second).body, `"cause":"busy"`)
	})
}

func TestBlipIsNotALoad(t *testing.T) {
	simulate(t, func(w *world) {
		pod := w.sleepingPod(nil)
		w.models(pod.entry("m"))
		a := w.activator()
		usualAfter := func(outage time.Duration, mend func()) float64 {
			answer, _ := a.begin(chat("m"))
			w.pass(outage)
			mend()
			require.Equal(w, "200", (<-answer).outcome())
			return a.status().Models[0].UsualLoadSeconds
		}
		assert.InDelta(w, 40, usualAfter(40*time.Second, pod.up), 0.2)

		pod.kill()
		w.pass(0)
		assert.InDelta(w, 40, usualAfter(300*time.Millisecond, pod.up), 0.2, "a refused dial")

		pod.health.Store(http.StatusServiceUnavailable)
		w.pass(2 * time.Second)
		assert.InDelta(w, 40, usualAfter(time.Second, func() { pod.health.Store(0) }), 0.2, "a lapse in readiness")

		pod.kill()
		w.pass(time.Minute)
		assert.InDelta(w, 20, usualAfter(20*time.Second, pod.up), 0.2, "a server that had stopped")
	})
}

func TestWaitForAPoolIsNotALoad(t *testing.T) {
	inBothShapes(t, func(w *world, start func() (*program, *program)) {
		pods := map[string]*pod{"a": w.sleepingPod(nil), "b": w.sleepingPod(nil)}
		w.pooled("1", pods["a"].entry("a", "minStay: 100"), pods["b"].entry("b"))
		a, s := start()
		s.runNode(pods)
		require.Equal(w, "200", a.ask("a").outcome())
		require.Equal(w, "200", a.ask("b").outcome())
		w.pass(time.Second)
		assert.InDelta(w, loadTime.Seconds(), s.status().Models[1].UsualLoadSeconds, 1.5)
	})
}
