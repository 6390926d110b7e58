package system

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rouse-scaler/rouse/internal/app"
)

func (w *world) withKeys(text string) func(*app.Config) {
	w.write(w.file+".keys", text)
	return func(c *app.Config) { c.APIKeysFile = w.file + ".keys" }
}

// burst sends n requests for m with a key, one after another and without waiting for answers.
func (p *program) burst(key string, n int) (answers []chan reply) {
	for range n {
		answer := make(chan reply, 1)
		go func() { answer <- p.post(chatPath, chat("m"), "X-Api-Key", key) }()
		p.pass(0)
		answers = append(answers, answer)
	}
	return answers
}

func TestOneKeysBurstDoesNotMakeAnotherWait(t *testing.T) {
	const each = 300 * time.Millisecond
	for keys, ahead := range map[string]int{"sk-a tenant=a\nsk-b tenant=b": 1, "sk-a tenant=a\nsk-b tenant=a": 40, "sk-a\nsk-b": 40} {
		t.Run("", func(t *testing.T) {
			simulate(t, func(w *world) {
				w.models(w.pod(working(each)).entry("m", "maxConcurrency: 1"))
				a := w.activator(w.withKeys(keys))
				burst := a.burst("sk-a", 40)
				start := time.Now()
				assert.Equal(w, "200", a.post(chatPath, chat("m"), "X-Api-Key", "sk-b").outcome())
				assert.Equal(w, time.Duration(ahead+1)*each, time.Since(start), keys)
				for _, answer := range burst {
					assert.Equal(w, "200", (<-answer).outcome())
				}
			})
		})
	}
}

func TestFullQueueTakesAnotherTenant(t *testing.T) {
	simulate(t, func(w *world) {
		pod := w.sleepingPod(nil)
		w.models(pod.entry("m", "maxHeld: 3"))
		a := w.activator(w.withKeys("sk-a tenant=a\nsk-b tenant=b"))
		answers := append(a.burst("sk-a", 4), a.burst("sk-b", 1)...)
		pod.up()
		var got []string
		for _, answer := range answers {
			got = append(got, (<-answer).outcome())
		}
		assert.Equal(w, []string{"200", "200", "429 queue_full", "429 queue_full", "200"}, got)
		w.pass(0)
		assert.True(w, a.quiet("m"))
	})
}

func TestTenantsLimitHoldsItsRequestsAndAddsNoReplica(t *testing.T) {
	simulate(t, func(w *world) {
		pod := w.pod(working(10 * time.Second))
		w.models(pod.entry("m", "maxConcurrency: 4", "holdTimeout: 45s"))
		a := w.activator(w.withKeys("sk-a tenant=a maxConcurrency=2\nsk-b"))
		burst := a.burst("sk-a", 100)
		assert.Equal(w, []float64{2, 98}, []float64{a.gauge("rouse_requests_in_flight", "m"), a.gauge("rouse_requests_held", "m")})

		other := a.post(chatPath, chat("m"), "X-Api-Key", "sk-b")
		assert.Equal(w, "200", other.outcome())
		assert.Empty(w, other.header.Get("X-Rouse-Held-Ms"))
		a.keda("m").stays(1, 30*time.Second)

		last := <-burst[99]
		assert.Equal(w, "503 wake_timeout", last.outcome())
		assert.Contains(w, last.body, "tenant may run only 2 at once")
		_, peak := pod.load()
		assert.Equal(w, 3, peak)
	})
}

func TestLimitedTenantWakesAModelAndUsesItsFallback(t *testing.T) {
	simulate(t, func(w *world) {
		spare := w.pod(working(time.Second))
		w.models("model: m, fallbackModel: spare", spare.entry("spare"))
		a := w.activator(w.withKeys("sk-a tenant=a maxConcurrency=2"))
		for _, answer := range a.burst("sk-a", 6) {
			assert.Equal(w, "spare", (<-answer).header.Get("X-Rouse-Served-By"))
		}
		_, peak := spare.load()
		assert.Equal(w, 2, peak)
		assert.Positive(w, a.keda("m").desired())
	})
}

func TestNewLimitAppliesToHeldRequests(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(w.pod(working(time.Minute)).entry("m"))
		a := w.activator(w.withKeys("sk-a tenant=a maxConcurrency=1"))
		a.burst("sk-a", 5)
		for _, step := range []struct {
			keys string
			want float64
		}{{"sk-a tenant=a maxConcurrency=3", 3}, {"sk-a tenant=a maxConcurrency=many", 3}, {"sk-a tenant=a", 5}} {
			w.withKeys(step.keys)
			w.pass(10 * time.Second)
			assert.Equal(w, step.want, a.gauge("rouse_requests_in_flight", "m"), step.keys)
		}
	})
}

func TestActivatorsShareATenantsLimit(t *testing.T) {
	simulate(t, func(w *world) {
		pod := w.pod(working(time.Second))
		w.models(pod.entry("m"))
		keys := w.withKeys("sk-a tenant=a maxConcurrency=6")
		reporting := func(c *app.Config) { c.ReportTo = []string{"self:1"} }
		first, second := w.activator(keys, reporting, listeningAt("self:1")), w.activator(keys, reporting)
		first.burst("sk-a", 100)
		second.burst("sk-a", 100)
		w.pass(8 * time.Second)
		pod.load()
		w.pass(5 * time.Second)
		_, peak := pod.load()
		assert.InDelta(w, 7, peak, 1, "the limit, and at most one more for each activator")
	})
}
