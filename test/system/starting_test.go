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
		assert.Equal(w, `"ready"`, w.activator().get("/v1/models/m").at("state"))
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

func TestModelThatComesBackIsCheckedAgain(t *testing.T) {
	simulate(t, func(w *world) {
		own, spare := w.storingPod(""), w.pod(nil).entry("spare")
		w.models(spare, own.entry("m", "fallbackModel: spare"))
		a := w.activator()
		id := a.respond(turn("m", ""))
		a.reload(spare)
		own.checksTake(2 * time.Second)
		a.reload(spare, own.entry("m", "fallbackModel: spare"))
		answer, _ := a.begin(chat("m"))
		assert.Equal(w, "200", a.get(responsesPath+"/"+id).outcome())
		assert.Contains(w, (<-answer).body, own.addr)
	})
}

func TestNewActivatorFindsAResponseOnAParkedPod(t *testing.T) {
	simulate(t, func(w *world) {
		parked := w.serve(func(rw http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(rw, `{"is_sleeping":true,"id":"resp_kept"}`)
		})
		w.pooled("1", entry("m", []*pod{{addr: parked}}, "park: vllm"))
		cutOff := w.activator(reportingTo(w.sleepingPod(nil).addr))
		assert.Equal(w, "200", cutOff.get(responsesPath+"/resp_kept").outcome())
	})
}

func TestWaitForAFirstCheckIsNotMeasuredAsAWake(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(w.pod(nil).checksTake(time.Second).entry("m"))
		a := w.activator()
		assert.Equal(w, "200", a.ask("m").outcome())
		assert.Equal(w, 1.0, a.gauge("rouse_hold_duration_seconds_count", "m"))
		assert.LessOrEqual(w, a.gauge("rouse_wake_duration_seconds_count", "m"), 0.0)
		assert.Zero(w, a.model("m").UsualLoadSeconds)
	})
}

func TestSilentPodHoldsUpNoWorkThatAnotherCanDo(t *testing.T) {
	simulate(t, func(w *world) {
		silent, good := w.pod(nil).checksTake(time.Hour), w.storingPod("")
		w.models(entry("mixed", []*pod{silent, good}), w.pod(nil).entry("m", "pathPrefix: /m", "contextLength: 512"))
		a := w.activator()
		start := time.Now()
		assert.Equal(w, "200", a.ask("m").outcome())
		assert.Equal(w, "200", a.get("/m/v1/models").outcome())
		id := a.respond(turn("mixed", ""))
		assert.Equal(w, "200", a.get(responsesPath+"/"+id).outcome())
		assert.Equal(w, "200", a.post(responsesPath, turn("mixed", id)).outcome())
		assert.Equal(w, "200", a.get("/version?model=mixed").outcome())
		assert.Contains(w, a.get("/api/ps").body, "mixed")
		assert.Zero(w, time.Since(start))

		w.Log("a search waits, for one check")
		assert.Equal(w, "404 response_not_found", a.get(responsesPath+"/resp_unknown").outcome())
		assert.InDelta(w, probe.Timeout.Seconds(), time.Since(start).Seconds(), 0.1)
	})
}

func TestSilentFallbackHoldsUpNeitherAWakeNorItsTimeout(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(
			w.pod(nil).checksTake(time.Hour).entry("spare"),
			w.pod(nil).checksTake(time.Second).entry("slow", "fallbackModel: spare"),
			entry("asleep", nil, "fallbackModel: spare", "holdTimeout: 2"))
		a := w.activator()
		start := time.Now()
		timedOut, _ := a.begin(chat("asleep"))
		assert.Equal(w, "200", a.ask("slow").outcome())
		assert.LessOrEqual(w, time.Since(start), time.Second)
		assert.Equal(w, "503 wake_timeout", (<-timedOut).outcome())
		assert.Equal(w, 2*time.Second, time.Since(start))
	})
}

func TestClientThatLeavesDuringAFirstCheckCostsNoRemote(t *testing.T) {
	simulate(t, func(w *world) {
		remote := w.hosted(answersAsRemote)
		w.models(w.pod(nil).checksTake(time.Hour).entry("m", withRemote))
		a := w.activator(w.remotes(remote.url))
		_, leave := a.begin(chat("m"))
		w.pass(time.Second)
		leave()
		w.pass(probe.Timeout)
		assert.NotContains(w, a.adminGet("/metrics").body, "rouse_remote_requests_total{")

		w.Log("once the pod has failed its check, the remote answers")
		assert.Equal(w, "200", a.ask("m").outcome())
		assert.Equal(w, 1, remote.count())
	})
}

func TestNewActivatorFindsAResponseOnTheFallback(t *testing.T) {
	simulate(t, func(w *world) {
		spare := w.storingPod("")
		w.models(entry("m", nil, "fallbackModel: spare"), spare.entry("spare"))
		id := w.activator().respond(turn("m", ""))
		w.models(w.storingPod("").entry("m", "fallbackModel: spare"), spare.checksTake(time.Second).entry("spare"))
		assert.Equal(w, "200", w.activator().post(responsesPath, turn("m", id)).outcome())
	})
}

func TestFallbackTakesARequestWhoseHoldEndsBeforeTheFirstCheck(t *testing.T) {
	for _, setting := range []string{withRemote, "fallbackModel: spare"} {
		t.Run(setting, func(t *testing.T) {
			simulate(t, func(w *world) {
				silent := w.pod(nil).checksTake(time.Hour)
				w.models(silent.entry("m", setting, "holdTimeout: 2"), w.pod(nil).entry("spare"))
				a := w.activator(w.remotes(w.hosted(answersAsRemote).url))
				assert.Equal(w, "200", a.ask("m").outcome())
			})
		})
	}
}

func TestFallbackThatIsNotYetDueTakesNothingWhenAHoldEnds(t *testing.T) {
	simulate(t, func(w *world) {
		remote := w.hosted(answersAsRemote)
		w.models(entry("m", nil, withRemote, "holdTimeout: 2", "fallbackAfter: 1h"))
		assert.Equal(w, "503 wake_timeout", w.activator(w.remotes(remote.url)).ask("m").outcome())
		assert.Zero(w, remote.count())
	})
}

func TestWakesAndHealthChecksWaitForNoCheck(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(w.pod(nil).checksTake(time.Hour).entry("m", "pathPrefix: /m"))
		a := w.activator()
		start := time.Now()
		assert.Equal(w, "200", a.get("/m/health").outcome())
		assert.Equal(w, `"waking"`, a.post("/rouse/wake", chat("m")).at("state"))
		assert.Zero(w, time.Since(start))
	})
}

func TestListHasWhatWasLearnedWhileItWaited(t *testing.T) {
	simulate(t, func(w *world) {
		described := w.serve(func(rw http.ResponseWriter, r *http.Request) {
			if takes(r, 100*time.Millisecond) {
				fmt.Fprint(rw, `{"data":[{"id":"m","max_model_len":4096}]}`)
			}
		})
		w.models(entry("m", []*pod{{addr: described}}), w.pod(nil).checksTake(time.Hour).entry("silent"))
		assert.Equal(w, "4096", w.activator().get("/v1/models").at("data.0.context_length"))
	})
}
