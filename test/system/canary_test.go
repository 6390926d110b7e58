package system

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/admin/status"
)

// side returns the line of one of the workloads that share the model m.
func (p *pod) side(name string, weight int, settings ...string) string {
	return p.entry("m", append(settings, "name: "+name, fmt.Sprint("trafficWeight: ", weight))...)
}

func conversation(id, turns int) string {
	messages := fmt.Sprintf(`{"role":"user","content":"question %d"}`, id)
	for range turns {
		messages += `,{"role":"assistant","content":"yes"},{"role":"user","content":"and?"}`
	}
	return `{"model":"m","messages":[` + messages + `]}`
}

func (p *program) workload(name string) status.Model {
	p.Helper()
	for _, m := range p.status().Models {
		if m.Name == name {
			return m
		}
	}
	require.Fail(p, "no such workload", name)
	return status.Model{}
}

func TestWeightsSplitConversationsAndOnlyMoveThemOneWay(t *testing.T) {
	simulate(t, func(w *world) {
		stable, canary := w.pod(nil), w.pod(nil)
		w.models(stable.side("stable", 90), canary.side("canary", 10))
		first, second := w.activator(), w.activator()
		w.pass(time.Second)
		const conversations = 500
		onCanary := map[int]bool{}
		for id := range conversations {
			pod := first.post(chatPath, conversation(id, 0)).body
			require.Equal(w, pod, second.post(chatPath, conversation(id, 2)).body)
			if pod == canary.addr {
				onCanary[id] = true
			}
		}
		assert.InDelta(w, 50, len(onCanary), 15)

		first.reload(stable.side("stable", 50), canary.side("canary", 50))
		now := 0
		for id := range conversations {
			if first.post(chatPath, conversation(id, 3)).body == canary.addr {
				now++
			} else {
				require.False(w, onCanary[id], "it has gone back")
			}
		}
		assert.InDelta(w, 250, now, 30)

		before := len(canary.requests())
		for range 500 {
			first.post("/v1/embeddings", `{"model":"m","input":"the same"}`)
		}
		assert.InDelta(w, 250, len(canary.requests())-before, 70, "these are of no conversation")
	})
}

func TestEachSideIsSizedForWhatItGets(t *testing.T) {
	inBothShapes(t, func(w *world, start func() (*program, *program)) {
		stable, canary := w.pod(nil), w.sleepingPod(nil)
		sized := []string{"capacityRPS: 2.1", "maxReplicas: 20", "window: 10"}
		weigh := func(old, next int) []string {
			return []string{stable.side("stable", old, sized...), canary.side("canary", next, sized...)}
		}
		w.models(weigh(75, 25)...)
		a, s := start()
		desired := func() []int { return []int{s.keda("stable").desired(), s.keda("canary").desired()} }
		sent := 0
		send := func(d time.Duration, body func() string) {
			for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
				sent++
				answer := a.post(chatPath, body())
				require.Equal(w, "200", answer.outcome())
				require.Empty(w, answer.header.Get("X-Rouse-Held-Ms"))
			}
		}
		varied := func() string { return conversation(sent, 0) }

		send(20*time.Second, varied)
		assert.Equal(w, []int{10, 3}, desired(), "one serves all while the other wakes")
		canary.up()
		send(time.Minute, varied)
		assert.Equal(w, []int{8, 3}, desired())

		for a.post(chatPath, varied()).body != canary.addr {
			sent++
		}
		one := varied()
		send(time.Minute, func() string { return one })
		assert.Equal(w, 10, desired()[1], "one conversation has all the traffic")

		a.reload(weigh(0, 100)...)
		before := len(stable.requests())
		send(20*time.Second, varied)
		assert.Len(w, stable.requests(), before)
		assert.Equal(w, []int{0, 10}, desired())
		assert.Contains(w, s.workload("stable").Reason, "its trafficWeight is 0")
		w.pass(20 * time.Second)
		assert.Equal(w, []int{0, 0}, desired())
	})
}

func TestSideWithNoWeightServesUntilTheOtherCan(t *testing.T) {
	simulate(t, func(w *world) {
		stable, canary := w.pod(nil), w.sleepingPod(nil)
		w.models(stable.side("stable", 0), canary.side("canary", 1))
		a := w.activator()
		w.pass(time.Minute)
		assert.Equal(w, stable.addr, a.ask("m").body)
		assert.Equal(w, 1, a.keda("stable").desired())
		assert.Equal(w, 1, a.keda("canary").desired())
		canary.up()
		w.pass(3 * time.Second)
		assert.Equal(w, canary.addr, a.ask("m").body)
		assert.Zero(w, a.keda("stable").desired())
	})
}

func TestFullSideHoldsUpNoOther(t *testing.T) {
	simulate(t, func(w *world) {
		stable, canary := w.pod(nil), w.pod(working(time.Second))
		w.models(stable.side("stable", 1), canary.side("canary", 1, "maxConcurrency: 1"))
		a := w.activator()
		w.pass(time.Second)
		var calls sync.WaitGroup
		for id := range 40 {
			calls.Go(func() { assert.Equal(w, "200", a.post(chatPath, conversation(id, 0)).outcome()) })
			w.pass(0)
		}
		assert.Equal(w, 40-len(stable.requests())-1, a.workload("canary").Held)
		calls.Wait()
		assert.InDelta(w, 20, len(canary.requests()), 8, "its requests wait for it")
	})
}

func TestSidesCanBeCompared(t *testing.T) {
	inBothShapes(t, func(w *world, start func() (*program, *program)) {
		calls := 0
		stable := w.pod(streaming(2, 100*time.Millisecond))
		canary := w.pod(func(rw http.ResponseWriter, r *http.Request) {
			if calls++; calls%2 == 0 {
				rw.WriteHeader(http.StatusInternalServerError)
				return
			}
			time.Sleep(time.Second)
			streaming(2, 100*time.Millisecond)(rw, r)
		})
		w.models(stable.side("stable", 3), canary.side("canary", 1))
		a, s := start()
		w.pass(time.Second)
		for id := range 40 {
			a.post(chatPath, conversation(id, 0))
		}
		w.pass(2 * time.Second)

		good, bad := s.workload("stable"), s.workload("canary")
		assert.Equal(w, 0.25, *bad.TrafficShare)
		assert.Equal(w, 40, good.Served.Ended+bad.Served.Ended)
		assert.Zero(w, good.Served.Failed)
		assert.Equal(w, bad.Served.Ended/2, bad.Served.Failed)
		assert.InEpsilon(w, 0.2, good.Served.Duration, 0.1)
		assert.InEpsilon(w, 1, bad.Served.FirstToken, 0.1)
		const failures = `rouse_workload_requests_total` +
			`{code="500",model_name="m",namespace="default",workload="canary"}`
		assert.Equal(w, float64(bad.Served.Failed), a.metric(failures))

		a.reload(stable.side("stable", 3))
		assert.NotContains(w, a.adminGet("/metrics").body, `workload="canary"`)
	})
}

func TestSideThatKeepsFailingIsLeftOut(t *testing.T) {
	simulate(t, func(w *world) {
		canary := w.pod(func(rw http.ResponseWriter, _ *http.Request) { rw.WriteHeader(http.StatusBadGateway) })
		w.models(w.pod(nil).side("stable", 1), canary.side("canary", 1))
		a := w.activator()
		for id := range 200 {
			w.pass(50 * time.Millisecond)
			a.post(chatPath, conversation(id, 0))
		}
		assert.Less(w, len(canary.requests()), 15)
	})
}

func TestBatchWakesOneSide(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(w.sleepingPod(nil).side("canary", 1), w.sleepingPod(nil).side("stable", 9))
		a := w.activator(w.withKeys(batchKeys))
		a.burst(nightKey, 5)
		assert.Equal(w, 1, a.keda("stable").desired())
		assert.Zero(w, a.keda("canary").desired())
	})
}

func TestBatchMovesOffASideWithNoWeight(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(w.pod(working(time.Second)).side("stable", 0), w.sleepingPod(nil).side("canary", 1))
		a := w.activator(w.withKeys(batchKeys))
		for range 60 {
			<-a.askAs(nightKey, "m")
		}
		assert.Equal(w, []int{1, 1}, []int{a.keda("stable").desired(), a.keda("canary").desired()})
	})
}

func TestSlowerSideGetsMoreReplicas(t *testing.T) {
	inBothShapes(t, func(w *world, start func() (*program, *program)) {
		w.models(w.pod(working(time.Second)).side("stable", 90, "maxConcurrency: 40"),
			w.pod(working(10*time.Second)).side("canary", 10, "maxConcurrency: 4"))
		a, s := start()
		for id := range 600 {
			a.begin(conversation(id, 0))
			w.pass(100 * time.Millisecond)
		}
		assert.Equal(w, 1, s.keda("stable").desired())
		assert.GreaterOrEqual(w, s.keda("canary").desired(), 3, "it gets a request a second, and each takes ten")
	})
}

func TestLargerSideKeepsAPoolWithRoomForOne(t *testing.T) {
	simulate(t, func(w *world) {
		pods := map[string]*pod{"stable": w.sleepingPod(working(time.Second)), "canary": w.sleepingPod(nil)}
		w.pooled("1", pods["canary"].side("canary", 1), pods["stable"].side("stable", 99, "maxConcurrency: 1"))
		a := w.activator()
		node := a.runNode(pods)
		for id := range 60 {
			a.begin(conversation(id, 1))
			assert.Equal(w, "200", a.post(chatPath, conversation(id, 0)).outcome())
			w.pass(2 * time.Second)
		}
		loads, _ := node.history()
		assert.Equal(w, []string{"stable"}, loads)
	})
}
