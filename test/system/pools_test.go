package system

import (
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/app"
	"github.com/rouse-scaler/rouse/internal/model"
)

func withPool(text string) func(*app.Config) {
	return func(c *app.Config) { c.Models.Pools = append(c.Models.Pools, must(model.ParsePool(text))) }
}

func (w *world) pooled(gpus string, entries ...string) {
	text := "pools: {main: " + gpus + "}\nmodels:\n"
	for _, entry := range entries {
		text += "- {" + entry + ", pool: main, maxReplicas: 1}\n"
	}
	w.write(w.file, text)
}

const loadTime = 10 * time.Second

// A node starts and stops pods as KEDA would, polling each second. It stops a
// pod abruptly, so any request that Rouse left open on it fails.
type node struct {
	mu    sync.Mutex
	loads []string
	up    map[string]bool
	peak  int
}

func (s *program) runNode(pods map[string]*pod) *node {
	n := &node{up: map[string]bool{}}
	var wg sync.WaitGroup
	s.Cleanup(wg.Wait)
	for name, pod := range pods {
		keda := s.keda(name)
		wg.Go(func() {
			for ; s.Context().Err() == nil; time.Sleep(time.Second) {
				active, err := keda.IsActive(s.Context(), keda.ref)
				if err != nil || !n.set(name, active.GetResult()) {
					continue
				}
				if pod.kill(); active.GetResult() {
					pod.health.Store(http.StatusServiceUnavailable)
					pod.up()
					time.AfterFunc(loadTime, func() { pod.health.Store(0) })
				}
			}
		})
	}
	return n
}

// set reports whether that is a change.
func (n *node) set(name string, up bool) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.up[name] == up {
		return false
	}
	if delete(n.up, name); up {
		n.up[name], n.loads = true, append(n.loads, name)
	}
	n.peak = max(n.peak, len(n.up))
	return true
}

func (n *node) history() (loads []string, peak int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return append([]string(nil), n.loads...), n.peak
}

func TestAlternatingRequestsCostTwoLoads(t *testing.T) {
	inBothShapes(t, func(w *world, start func() (*program, *program)) {
		pods := map[string]*pod{"a": w.sleepingPod(working(2 * time.Second)), "b": w.sleepingPod(working(2 * time.Second))}
		w.pooled("1", pods["a"].entry("a", "minStay: 0", "maxConcurrency: 1"), pods["b"].entry("b", "minStay: 0"))
		a, s := start()
		node := s.runNode(pods)
		var answers []<-chan reply
		for _, name := range []string{"a", "b", "a", "b", "a", "b"} {
			answer, _ := a.begin(chat(name))
			answers = append(answers, answer)
			w.pass(time.Millisecond)
		}
		for _, answer := range answers {
			assert.Equal(w, "200", (<-answer).outcome())
		}
		s.keda("b").stays(1, 45*time.Second) // Longer than its window: it stays until its room is needed.
		loads, peak := node.history()
		assert.Equal(w, []string{"a", "b"}, loads)
		assert.Equal(w, 1, peak)
	})
}

func TestBusyModelIsDrainedAndTakesItsTurnAgain(t *testing.T) {
	inBothShapes(t, func(w *world, start func() (*program, *program)) {
		const stream, maxWait = 8 * time.Second, 20 * time.Second
		pods := map[string]*pod{"a": w.sleepingPod(streaming(8, time.Second)), "b": w.sleepingPod(nil)}
		w.pooled("1", pods["a"].entry("a", "minStay: 5"), pods["b"].entry("b", "minStay: 5", "maxWait: 20"))
		a, s := start()
		node := s.runNode(pods)
		var streams sync.WaitGroup
		for i := range 25 {
			streams.Go(func() {
				time.Sleep(time.Duration(i) * 3 * time.Second)
				assert.Contains(w, a.post(chatPath, chatStream("a")).body, "[DONE]")
			})
		}
		w.pass(20 * time.Second)

		asked := time.Now()
		answer, _ := a.begin(chat("b"))
		w.pass(maxWait - time.Second)
		assert.Equal(w, status.Queued, s.status().Models[1].State)
		assert.Equal(w, 1.0, s.metric(`rouse_pool_turn{name="b",namespace="default",pool="main"}`))
		assert.Zero(w, s.keda("b").desired(), "a model that waits is not active to KEDA")
		w.pass(2 * time.Second)
		assert.Equal(w, []status.Pool{{
			Name: "main", GPUs: 1, GrantedGPUs: 1, MaxParked: 4, Waiting: []string{"default/b"},
			Holders: []status.Holder{{Object: "default/a", GPUs: 1, Draining: true}},
		}}, s.status().Pools)

		assert.Equal(w, "200", (<-answer).outcome())
		assert.LessOrEqual(w, time.Since(asked), maxWait+stream+loadTime+3*time.Second)
		streams.Wait()
		loads, peak := node.history()
		assert.Equal(w, []string{"a", "b", "a"}, loads)
		assert.Equal(w, 1, peak)
	})
}

func TestHeldRequestLearnsWhoHoldsThePool(t *testing.T) {
	inBothShapes(t, func(w *world, start func() (*program, *program)) {
		w.pooled("2", w.pod(nil).entry("ours", "minStay: 1h"), w.pod(nil).entry("secret", "namespace: other", "minStay: 1h"),
			`model: first`, `model: second, holdTimeout: 5`)
		a, _ := start()
		a.begin(chat("first"))
		w.pass(time.Second)
		got := a.ask("second")
		assert.Equal(w, "503 wake_timeout", got.outcome())
		assert.Contains(w, got.body, "number 2 in line for pool main, which is held by ours, a model of another namespace; next is first")
	})
}

func TestLeastPopularIdleModelGivesWay(t *testing.T) {
	simulate(t, func(w *world) {
		pods := map[string]*pod{"often": w.pod(nil), "lately": w.pod(nil), "new": w.sleepingPod(nil)}
		w.pooled("2", pods["often"].entry("often"), pods["lately"].entry("lately"), pods["new"].entry("new"))
		a := w.activator()
		for range 10 {
			a.ask("often")
		}
		w.pass(time.Minute)
		a.ask("lately")
		w.pass(time.Minute)
		a.begin(chat("new"))
		w.pass(time.Second)
		assert.Equal(w, []int{1, 0, 0}, []int{a.keda("often").desired(), a.keda("lately").desired(), a.keda("new").desired()},
			"the room is not asked for while the old pod is there")
		pods["lately"].kill()
		w.pass(300 * time.Millisecond)
		assert.Equal(w, 1, a.keda("new").desired())
	})
}

func TestModelThatNeverLoadsGivesItsRoomBack(t *testing.T) {
	simulate(t, func(w *world) {
		good := w.sleepingPod(nil)
		w.pooled("1", `model: broken, wakeTimeout: 20`, good.entry("good", "idleTimeout: 2"))
		a := w.activator()
		node := a.runNode(map[string]*pod{"broken": w.sleepingPod(nil), "good": good})
		a.begin(chat("broken"))
		w.pass(time.Second)
		require.Equal(w, "200", a.ask("good").outcome())
		w.pass(5 * time.Second)
		assert.Zero(w, a.keda("good").desired(), "with an idleTimeout it does not stay")
		assert.Contains(w, a.status().Models[0].Reason, "gave its room in pool main back")
		w.pass(20 * time.Second)
		loads, _ := node.history()
		assert.Equal(w, []string{"broken", "good", "broken"}, loads)
	})
}

func TestModelAndRoleGetRoomTogether(t *testing.T) {
	simulate(t, func(w *world) {
		other := w.pod(nil)
		w.pooled("2", `model: decode`, `model: prefill, follows: decode`, other.entry("other", "minStay: 10"))
		a := w.activator()
		both := func() [2]int { return [2]int{a.keda("decode").desired(), a.keda("prefill").desired()} }
		a.begin(chat("decode"))
		w.pass(5 * time.Second)
		assert.Equal(w, [2]int{0, 0}, both(), "one free GPU is no use to them")
		w.pass(7 * time.Second)
		require.Zero(w, a.keda("other").desired())
		other.kill()
		w.pass(time.Second)
		assert.Equal(w, [2]int{1, 1}, both())
	})
}

func TestDemandMovesOnFromAVariantWithoutRoom(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(w.pod(nil).entry("other", "pool: main", "minStay: 1h"), `model: m, name: cheap, cost: 1, pool: main`, `model: m, name: dear, cost: 9`)
		a := w.activator(withPool("main=1"))
		a.begin(chat("m"))
		w.pass(time.Second)
		assert.Zero(w, a.keda("cheap").desired())
		assert.Equal(w, 1, a.keda("dear").desired())
	})
}

func TestVariantIsDrainedWhileItsSiblingServes(t *testing.T) {
	inBothShapes(t, func(w *world, start func() (*program, *program)) {
		pooled, outside := w.pod(streaming(20, time.Second)), w.sleepingPod(nil)
		w.write(w.file, "pools: {main: 1}\nmodels:\n- {"+pooled.entry("m", "name: pooled", "cost: 1", "pool: main", "minStay: 0")+
			"}\n- {"+outside.entry("m", "name: outside", "cost: 9")+"}\n- {model: b, pool: main, maxWait: 1}")
		a, s := start()
		stream, _ := a.begin(chatStream("m"))
		w.pass(time.Second)
		outside.up()
		a.begin(chat("b"))
		w.pass(3 * time.Second)
		for range 5 {
			assert.Equal(w, outside.addr, a.ask("m").body)
		}
		s.keda("pooled").stays(1, 15*time.Second)
		assert.Contains(w, (<-stream).body, "[DONE]")
		w.pass(0)
		s.keda("pooled").stays(0, 5*time.Second)
		pooled.kill()
		w.pass(time.Second)
		assert.Equal(w, 1, s.keda("b").desired())
	})
}

func TestModelWithAFallbackStillGetsItsTurn(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(w.pod(working(2*time.Second)).entry("busy", "pool: main", "minStay: 0"), w.pod(nil).entry("small"),
			`model: b, pool: main, maxWait: 5, fallbackModel: small`)
		a := w.activator(withPool("main=1"))
		a.steadily("busy", time.Second)
		a.steadily("b", 3*time.Second)
		w.pass(10 * time.Second)
		assert.Zero(w, a.keda("busy").desired())
	})
}

func TestPushIsNotRepeatedOnceAPooledModelHasItsPod(t *testing.T) {
	simulate(t, func(w *world) {
		pod := w.sleepingPod(nil)
		w.pooled("1", pod.entry("m"))
		a := w.activator()
		pushes := a.keda("m").listen()
		a.begin(chat("m"))
		w.pass(time.Second)
		require.Equal(w, 2, pushes.n())
		pod.health.Store(http.StatusServiceUnavailable)
		pod.up()
		w.pass(time.Minute)
		assert.Equal(w, 2, pushes.n())
	})
}

func TestOfEqualsTheOneUsedLastStays(t *testing.T) {
	simulate(t, func(w *world) {
		w.pooled("2", w.pod(nil).entry("earlier", "minStay: 0"), w.pod(nil).entry("later", "minStay: 0"), `model: new`)
		a := w.activator()
		a.ask("earlier")
		w.pass(time.Minute)
		a.ask("later")
		w.pass(time.Second)
		a.begin(chat("new"))
		w.pass(time.Second)
		assert.Equal(w, []int{0, 1}, []int{a.keda("earlier").desired(), a.keda("later").desired()})
	})
}
