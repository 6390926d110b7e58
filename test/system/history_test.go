package system

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/admin/history"
	"github.com/rouse-scaler/rouse/internal/config"
)

func (p *program) history() (r history.Report) {
	require.NoError(p, json.Unmarshal([]byte(p.adminGet("/page/history?object=default/m&object=default/idle").body), &r))
	return r
}

func TestHistoryHasAWakeThatFellBetweenTwoReadings(t *testing.T) {
	simulate(t, func(w *world) {
		pod := w.sleepingPod(nil)
		w.models(pod.entry("m", "window: 10"), `model: idle`)
		scaler := w.start(config.Scaler, listeningAt("scaler:1"))
		activator := w.activator(reportingTo("scaler:1"))
		allInOne := w.activator()
		w.pass(10*time.Second + 200*time.Millisecond)

		first, _ := activator.begin(chat("m"))
		second, _ := allInOne.begin(chat("m"))
		w.pass(250 * time.Millisecond)
		pod.up()
		assert.Equal(w, []int{200, 200}, []int{(<-first).status, (<-second).status})
		w.pass(time.Minute)

		for p, desired := range map[*program]float32{scaler: 1, allInOne: 1, activator: 0} {
			got := p.history()
			require.Len(w, got.Wakes, 1)
			assert.Equal(w, history.Woke, got.Wakes[0].Outcome)
			assert.InDelta(w, 0.3, got.Wakes[0].Seconds, 0.06)
			points := got.Objects["default/m"].Points
			require.NotEmpty(w, points)
			assert.Equal(w, []float32{0.1, desired}, points[0][1:3], "the rate and the desired replicas")
			assert.Equal(w, []float32{0, 0, 1}, points[len(points)-1][1:], "only the pod is left")
			assert.NotContains(w, got.Objects, "default/idle")
		}
	})
}

func TestReplicasFollowTheEndpoints(t *testing.T) {
	inBothShapes(t, func(w *world, start func() (*program, *program)) {
		pod := w.sleepingPod(nil)
		w.models(pod.entry("m"))
		a, s := start()
		for _, step := range []struct {
			change func()
			want   int
		}{{pod.up, 1}, {pod.kill, 0}} {
			step.change()
			w.pass(2 * time.Second)
			assert.Equal(w, []int{step.want, step.want}, []int{a.status().Models[0].Replicas, s.status().Models[0].Replicas})
			w.pass(time.Minute)
		}
	})
}
