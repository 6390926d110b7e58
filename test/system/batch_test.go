package system

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/config"
)

const (
	nightKey  = "sk-night"
	chatKey   = "sk-chat"
	batchKeys = nightKey + " tenant=night class=batch\n" + chatKey + " tenant=chat"
)

// backlog sends n calls at once, and returns how many of them have been answered.
func (w *world) backlog(n int, c call, activators ...*program) *atomic.Int64 {
	answered := new(atomic.Int64)
	ctx, cancel := context.WithCancel(w.Context())
	var calls sync.WaitGroup
	for i := range n {
		to := activators[i%len(activators)]
		calls.Go(func() {
			if readReply(w.client.Do(c.to(ctx, to))).outcome() == "200" {
				answered.Add(1)
			}
		})
	}
	w.Cleanup(func() {
		cancel()
		calls.Wait()
	})
	return answered
}

func (p *program) askAs(key, name string) <-chan reply {
	answer := make(chan reply, 1)
	go func() { answer <- p.post(chatPath, chat(name), "X-Api-Key", key) }()
	p.pass(0)
	return answer
}

func TestBatchLeavesRoomAndAddsNoReplica(t *testing.T) {
	simulate(t, func(w *world) {
		pod := w.pod(working(time.Second))
		w.models(pod.entry("m", "maxConcurrency: 4", "minReplicasOnWake: 2", "maxHeld: 200"))
		a := w.activator(w.withKeys(batchKeys))
		w.pass(time.Minute)
		batch := a.burst(nightKey, 203)
		assert.Equal(w, status.Batch{InFlight: 3, Held: 200}, a.status().Models[0].Batch)
		a.keda("m").stays(1, 5*time.Second)
		assert.Contains(w, a.status().Models[0].Reason, "only batch work")

		for range 10 {
			answer := <-a.askAs(chatKey, "m")
			assert.Equal(w, "200", answer.outcome())
			assert.Empty(w, answer.header.Get("X-Rouse-Held-Ms"))
			w.pass(300 * time.Millisecond)
		}
		assert.Equal(w, 2, a.status().Models[0].Batch.InFlight, "one slot is for the usual request, and one for more")
		w.pass(31 * time.Second)
		assert.Equal(w, 3, a.status().Models[0].Batch.InFlight)

		for _, answer := range batch {
			assert.Equal(w, "200", (<-answer).outcome())
		}
		w.pass(31 * time.Second)
		assert.Zero(w, a.keda("m").desired())
		assert.True(w, a.quiet("m"))
	})
}

func TestBatchGoesOnByItselfOnceThePeakIsOver(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(w.pod(working(time.Second)).entry("m", "maxConcurrency: 1"))
		a := w.activator(w.withKeys(batchKeys))
		<-a.askAs(chatKey, "m")
		began := time.Now()
		assert.Equal(w, "200", (<-a.askAs(nightKey, "m")).outcome())
		assert.InDelta(w, 23, time.Since(began).Seconds(), 8)
	})
}

func TestBatchGivesUpItsPlaceAndItsWaitWithA429(t *testing.T) {
	simulate(t, func(w *world) {
		remote := w.hosted(answersAsRemote)
		pod := w.sleepingPod(nil)
		w.models(pod.entry("m", "maxHeld: 3", "holdTimeout: 60", "fallbackRemote: hosted", "fallbackModel: spare",
			"fallbackAfter: 50"), w.pod(nil).entry("spare"))
		a := w.activator(w.withKeys(batchKeys), w.remotes(remote.url))
		pushes := a.keda("m").listen()
		stream := make(chan reply, 1)
		go func() { stream <- a.post(chatPath, chatStream("m"), "X-Api-Key", nightKey) }()
		w.pass(0)
		assert.Positive(w, pushes.n(), "it wakes the model")
		batch := a.burst(nightKey, 1)
		interactive := a.burst(chatKey, 2)
		batch = append(batch, a.burst(nightKey, 1)[0], stream)

		for _, answer := range batch {
			got := <-answer
			assert.Equal(w, "429 queue_full", got.outcome())
			assert.NotEmpty(w, got.header.Get("Retry-After"))
		}
		for _, answer := range interactive {
			assert.Equal(w, "200", (<-answer).outcome())
		}
		assert.Zero(w, remote.count())
		assert.Equal(w, 3.0, a.gauge("rouse_batch_deferred_total", "m"))
		assert.Zero(w, a.status().Models[0].Outcomes.Failed)
	})
}

func TestBatchFindsTheRoomOfAModelWithNoSettings(t *testing.T) {
	long := call{prompt: 100, answer: 100, key: nightKey}
	whole := long
	whole.whole = true
	for name, work := range map[string]call{"streamed": long, "whole": whole} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(w *world) {
				shape := fourSlots
				shape.Slots = 16
				f := w.fleet("m", shape)
				w.models(f.entry("holdTimeout: 1h"))
				s := w.start(config.Scaler)
				keys := w.withKeys(batchKeys)
				first, second := w.activator(keys, reportingTo(s.grpc)), w.activator(keys, reportingTo(s.grpc))
				f.follow(s)
				answered := w.backlog(1000, work, first, second)
				w.pass(2 * time.Minute)
				assert.InDelta(w, 11, s.status().Models[0].Batch.InFlight, 4, "it fills the pod, but not quite")

				before := answered.Load()
				clients := w.crowd(4, call{prompt: 100, answer: 20, key: chatKey}, first, second)
				onTime, sizes := clients.watch(s, "m", time.Minute)
				assert.Equal(w, []int{1}, sizes, "a request of batch work is five times as long")
				assert.Greater(w, onTime, 0.99)
				assert.Greater(w, answered.Load(), before)
				assert.Less(w, s.status().Models[0].Latency.FirstToken, 0.2)
			})
		})
	}
}

func TestBatchDoesNotCountInAPodMetric(t *testing.T) {
	simulate(t, func(w *world) {
		var pod *pod
		pod = w.pod(func(rw http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/metrics" {
				working(time.Minute)(rw, r)
				return
			}
			open, _ := pod.load()
			fmt.Fprintln(rw, "running", open-1)
		})
		w.models(pod.entry("m", "maxConcurrency: 32", "capacityRPS: 100", "podMetric: running", "podMetricTarget: 4"))
		a := w.activator(w.withKeys(batchKeys))
		a.burst(nightKey, 20)
		a.burst(chatKey, 6)
		w.pass(20 * time.Second)
		assert.Equal(w, 2, a.keda("m").desired())
		for range 100 { // The last reading outlasts the requests.
			w.pass(500 * time.Millisecond)
			require.LessOrEqual(w, a.keda("m").desired(), 2)
		}
	})
}

func TestBatchInAPool(t *testing.T) {
	for name, apart := range shapes {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(w *world) {
				pods := map[string]*pod{"m": w.sleepingPod(working(10 * time.Minute)), "other": w.sleepingPod(nil)}
				w.pooled("1", pods["m"].entry("m", "priority: 5", "minStay: 10m"), pods["other"].entry("other"))
				a, s := w.startWith(apart, w.withKeys(batchKeys))
				node := s.runNode(pods)
				batch := a.burst(nightKey, 2)
				w.pass(loadTime + 3*time.Second)
				require.Equal(w, status.Batch{InFlight: 1, Held: 1}, s.status().Models[0].Batch, "it takes free GPUs")

				began := time.Now()
				assert.Equal(w, "200", (<-a.askAs(chatKey, "other")).outcome())
				assert.Less(w, time.Since(began), loadTime+5*time.Second, "it gives way at once")
				cut := <-batch[0]
				assert.Equal(w, "429 queue_full", cut.outcome())
				assert.NotEmpty(w, cut.header.Get("Retry-After"))

				assert.Equal(w, "202", a.post("/rouse/wake", chat("m"), "X-Api-Key", nightKey).outcome())
				assert.Equal(w, "429 queue_full", (<-batch[1]).outcome())
				loads, _ := node.history()
				assert.Equal(w, []string{"m", "other"}, loads, "it evicts no model, not even an idle one")
			})
		})
	}
}

func TestRequestsKeepTheClassThatTheyCameWith(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(w.pod(working(20*time.Second)).entry("m", "maxConcurrency: 2"))
		a := w.activator(w.withKeys(batchKeys))
		before := a.burst(nightKey, 3)
		w.withKeys(strings.Replace(batchKeys, "class=batch", "", 1))
		w.pass(10 * time.Second)
		after := a.burst(nightKey, 1)
		got := a.status().Models[0]
		assert.Equal(w, status.Batch{InFlight: 1, Held: 2}, got.Batch)
		assert.Equal(w, 2, got.InFlight)
		for _, answer := range slices.Concat(before, after) {
			assert.Equal(w, "200", (<-answer).outcome())
		}
		w.pass(0)
		assert.True(w, a.quiet("m"))
	})
}

func TestBatchThatHasEndedEarnsNoStay(t *testing.T) {
	simulate(t, func(w *world) {
		pods := map[string]*pod{"m": w.sleepingPod(nil), "other": w.sleepingPod(nil)}
		w.pooled("1", pods["m"].entry("m", "minStay: 10m"), pods["other"].entry("other"))
		a, s := w.startWith(true, w.withKeys(batchKeys))
		s.runNode(pods)
		<-a.askAs(nightKey, "m")
		w.pass(time.Minute)
		assert.Equal(w, "200", (<-a.askAs(chatKey, "other")).outcome())
	})
}

func TestBatchGivesWayToAFurtherReplica(t *testing.T) {
	simulate(t, func(w *world) {
		pods := map[string]*pod{"m": w.sleepingPod(working(time.Hour)), "other": w.sleepingPod(nil)}
		w.models(pods["m"].entry("m", "pool: main"), pods["other"].entry("other", "pool: main", "capacityRPS: 1"))
		a := w.activator(w.withKeys(batchKeys), withPool("main=2"))
		a.runNode(pods)
		batch := a.askAs(nightKey, "m")
		w.pass(15 * time.Second)
		for range 150 {
			a.askAs(chatKey, "other")
			w.pass(200 * time.Millisecond)
		}
		require.Equal(w, 2, a.keda("other").desired())
		assert.Equal(w, "429 queue_full", (<-batch).outcome())
	})
}

func TestActivatorsLeaveRoomTogether(t *testing.T) {
	simulate(t, func(w *world) {
		pod := w.pod(working(10 * time.Second))
		w.models(pod.entry("m", "maxConcurrency: 8"))
		s := w.start(config.Scaler)
		keys := w.withKeys(batchKeys)
		first, second := w.activator(keys, reportingTo(s.grpc)), w.activator(keys, reportingTo(s.grpc))
		first.burst(chatKey, 6)
		w.pass(13 * time.Second)
		second.burst(nightKey, 2)
		w.pass(5 * time.Second)
		assert.Equal(w, 1, second.workload("m").Batch.InFlight, "the other's peak counts")

		w.pass(time.Minute)
		pod.load()
		w.backlog(100, call{key: nightKey}, first, second)
		w.pass(time.Minute)
		_, peak := pod.load()
		assert.InDelta(w, 6.5, peak, 0.5)
	})
}

func TestBatchWakesOneReplicaOfAnyVariant(t *testing.T) {
	simulate(t, func(w *world) {
		w.models("model: m, name: x, cost: 1, minReplicasOnWake: 3", "model: m, name: y, cost: 9")
		a := w.activator(w.withKeys(batchKeys))
		a.burst(nightKey, 1)
		assert.Equal(w, []int{1, 0}, []int{a.keda("x").desired(), a.keda("y").desired()})
	})
}
