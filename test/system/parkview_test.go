package system

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/admin/history"
	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/fakemodel"
)

// This file has what operators and clients see of a parked model.

// withIdleParkedModel runs a test once the model "m" has been used, and parked for being idle.
func withIdleParkedModel(t *testing.T, test func(a, s *program, server *fakemodel.Server)) {
	inBothShapes(t, func(w *world, start func() (*program, *program)) {
		mode := &fakemodel.SleepMode{SleepTime: time.Second, WakeTime: 300 * time.Millisecond}
		server, entry := w.fake(fakemodel.Config{Model: "m", SleepMode: mode, Listen: w.network.Listen}, "park: vllm", "parkedGPUs: 0.25", "idleTimeout: 30s")
		w.pooled("1", entry)
		a, s := start()
		require.Equal(w, "200", a.ask("m").outcome())
		w.pass(time.Minute)
		require.True(w, server.Asleep())
		test(a, s, server)
	})
}

func TestParkedModelIsShownAsNoFault(t *testing.T) {
	withIdleParkedModel(t, func(a, s *program, _ *fakemodel.Server) {
		a.pass(time.Minute)
		for _, p := range []*program{a, s} {
			m := p.status().Models[0]
			assert.Equal(p, status.Parked, m.State)
			assert.Nil(p, m.Attention)
			assert.NotContains(p, p.adminGet("/metrics").body, "rouse_waiting{", "the alerts on a model go by that")
			assert.Equal(p, []float64{1, 0.75}, []float64{p.gauge("rouse_parked", "m"), p.gauge("rouse_saved_gpus", "m")})
		}
	})
}

func TestHistoryTellsAnUnparkFromALoad(t *testing.T) {
	withIdleParkedModel(t, func(a, s *program, _ *fakemodel.Server) {
		before := len(s.history().Wakes)
		require.Equal(a, "200", a.ask("m").outcome())
		a.pass(5 * time.Second)
		wakes := s.history().Wakes
		require.Len(s, wakes, before+1)
		assert.Equal(s, history.Unparked, wakes[0].Outcome)
		assert.InDelta(s, 0.4, wakes[0].Seconds, 0.15)
	})
}

func TestClientsNeitherManageNorUnparkByLooking(t *testing.T) {
	withIdleParkedModel(t, func(a, _ *program, server *fakemodel.Server) {
		before := server.Stats()
		for _, got := range []reply{a.post("/sleep", chat("m")), a.post("/wake_up", chat("m")), a.get("/is_sleeping?model=m")} {
			assert.Equal(a, "403 route_forbidden", got.outcome())
		}
		assert.Equal(a, `"parked"`, a.get("/v1/models").at("data.0.state"))
		assert.Equal(a, "[]", a.get("/api/ps").at("models"))
		assert.Equal(a, "200", a.get("/health?model=m").outcome())
		assert.Equal(a, "200", a.post("/api/show", chat("m")).outcome())
		a.pass(10 * time.Second)
		assert.Equal(a, before, server.Stats())
	})
}

func TestRouseAnswersAnUnloadForAnOllamaThatParks(t *testing.T) {
	simulate(t, func(w *world) {
		var posts atomic.Int64
		addr := w.serve(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost && r.URL.Path != "/api/show" {
				posts.Add(1)
			}
			fmt.Fprint(w, `{"models":[{"name":"up:latest"}]}`)
		})
		up := []*pod{{addr: addr}}
		w.pooled("3", entry("up", up, "park: ollama"), entry("stops", up), "model: down, park: ollama")
		a := w.activator()
		for _, name := range []string{"up", "down"} {
			for path, rest := range map[string]string{"/api/generate": `"prompt":"","keep_alive":"0s"`, "/api/chat": `"messages":[],"keep_alive":0`} {
				assert.Equal(w, `"unload"`, a.post(path, fmt.Sprintf(`{"model":%q,%s}`, name, rest)).at("done_reason"))
			}
			assert.Zero(w, a.gauge("rouse_request_rate", name))
		}
		assert.Zero(w, posts.Load())

		for i, body := range []string{
			`{"model":"up"}`, `{"model":"up","keep_alive":"5m"}`, `{"model":"up","prompt":"hi","keep_alive":0}`, `{"model":"stops","keep_alive":0}`,
		} {
			a.post("/api/generate", body)
			assert.EqualValues(w, i+1, posts.Load(), "it is work: %s", body)
		}
	})
}

func TestPoolSavesNoMoreGPUsThanItHasFree(t *testing.T) {
	inBothShapes(t, func(w *world, start func() (*program, *program)) {
		sleepers := []string{"a", "b", "c", "d"}
		entries := []string{w.pod(nil).entry("up")}
		for _, name := range sleepers {
			entries = append(entries, w.sleepingPod(nil).entry(name))
		}
		w.pooled("3", entries...)
		a, s := start()
		w.pass(time.Minute)
		for _, p := range []*program{a, s} {
			var saved float64
			for _, name := range append(sleepers, "up") {
				saved += p.gauge("rouse_saved_gpus", name)
			}
			assert.InDelta(w, 2, saved, 1e-9)
		}
	})
}

func TestServerWithoutSleepModeIsNotTakenForParked(t *testing.T) {
	inBothShapes(t, func(w *world, start func() (*program, *program)) {
		c := w.card("1", "minStay: 0", "a", "b")
		c.configs["a"].SleepMode.LacksFlag = true
		a, s := start()
		c.follow(s)
		a.use("a", "b")
		assert.Equal(w, status.Asleep, s.model("a").State)
		assert.Contains(w, fmt.Sprint(s.model("a").Warnings), "without --enable-sleep-mode")
	})
}
