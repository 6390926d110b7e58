package system

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rouse-scaler/rouse/internal/activator/probe"
)

// These tests are of an activator that starts beside running pods, as in a rolling upgrade.
// It must not take a pod that it has yet to check for one that is not there.

// checksTake makes a pod slow to answer its readiness checks.
func (p *pod) checksTake(d time.Duration) *pod {
	p.checkTime.Store(int64(d))
	return p
}

func TestNewActivatorFindsAStoredResponse(t *testing.T) {
	simulate(t, func(w *world) {
		pods := []*pod{w.storingPod(""), w.storingPod("")}
		w.models(entry("m", pods), "model: asleep")
		id := w.activator().respond(turn("m", ""))
		for _, p := range pods {
			if holdsIt := len(p.requests()) > 0; holdsIt {
				p.checksTake(time.Second)
			}
		}
		assert.Equal(w, "200", w.activator().get(responsesPath+"/"+id).outcome())
		assert.Equal(w, "200", w.activator().post(responsesPath, turn("m", id)).outcome())
	})
}

func TestNewActivatorKeepsARunningModelsRequests(t *testing.T) {
	for _, setting := range []string{withRemote, "fallbackModel: spare"} {
		t.Run(setting, func(t *testing.T) {
			simulate(t, func(w *world) {
				own := w.pod(nil).checksTake(time.Second)
				w.models(own.entry("m", setting), w.pod(nil).entry("spare"))
				a := w.activator(w.remotes(w.hosted(answersAsRemote).url))
				assert.Equal(w, own.addr, a.ask("m").body)
			})
		})
	}
}

func TestNewActivatorPrefersARunningFallbackModelToTheRemote(t *testing.T) {
	simulate(t, func(w *world) {
		spare := w.pod(nil).checksTake(time.Second)
		w.models(entry("m", nil, withRemote, "fallbackModel: spare"), spare.entry("spare"))
		a := w.activator(w.remotes(w.hosted(answersAsRemote).url))
		assert.Equal(w, spare.addr, a.ask("m").body)
	})
}

func TestModelThatIsAddedWithARunningPodKeepsItsRequests(t *testing.T) {
	simulate(t, func(w *world) {
		spare := w.pod(nil).entry("spare")
		w.models(spare)
		a := w.activator()
		own := w.pod(nil).checksTake(2 * time.Second)
		a.reload(spare, own.entry("m", "fallbackModel: spare"))
		assert.Equal(w, own.addr, a.ask("m").body)
	})
}

func TestNewActivatorLetsARunningServerDescribeItself(t *testing.T) {
	const answer = `{"from":"the pod"}`
	simulate(t, func(w *world) {
		own := w.pod(func(rw http.ResponseWriter, _ *http.Request) { fmt.Fprint(rw, answer) })
		w.models(own.checksTake(time.Second).entry("m"))
		for _, path := range []string{"/version", "/info", "/props"} {
			assert.JSONEq(w, answer, w.activator().get(path).body, path)
		}
		assert.Contains(w, w.activator().get("/api/ps").body, `"name":"m`)
	})
}

func TestActivatorIsReadyOnceItHasCheckedThePods(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(w.pod(nil).checksTake(time.Second).entry("m"))
		a := w.activator()
		assert.Equal(w, http.StatusServiceUnavailable, a.adminGet("/readyz").status)
		w.pass(time.Second)
		assert.Equal(w, http.StatusOK, a.adminGet("/readyz").status)

		w.Log("a pod that comes later does not make it unready")
		a.reload(w.pod(nil).checksTake(time.Hour).entry("later"))
		assert.Equal(w, http.StatusOK, a.adminGet("/readyz").status)
	})
}

func TestSilentPodHoldsUpOnlyItsOwnModelAndForOneCheck(t *testing.T) {
	simulate(t, func(w *world) {
		silent, good := w.pod(nil).checksTake(time.Hour), w.pod(nil)
		w.models(entry("mixed", []*pod{silent, good}), w.pod(nil).entry("m"))
		a := w.activator()
		start := time.Now()
		assert.Equal(w, "200", a.ask("m").outcome())
		assert.Zero(w, time.Since(start))
		assert.Equal(w, good.addr, a.ask("mixed").body)
		assert.LessOrEqual(w, time.Since(start), probe.Timeout)
	})
}
