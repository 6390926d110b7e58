package system

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

const responsesPath = "/v1/responses"

// storingPod returns one that keeps its responses to itself, as vLLM does. It
// wants the key, unless that is empty.
func (w *world) storingPod(key string) *pod {
	var kept sync.Map
	p := w.pod(nil)
	p.handler = func(w http.ResponseWriter, r *http.Request) {
		var body string
		for _, got := range p.requests() {
			if got.Request == r {
				body = got.body
			}
		}
		_, rest, byID := strings.Cut(r.URL.Path, "/responses/")
		id, _, _ := strings.Cut(rest+gjson.Get(body, "previous_response_id").Str, "/")
		_, has := kept.Load(id)
		switch {
		case key != "" && r.Header.Get("Authorization") != key:
			w.WriteHeader(http.StatusUnauthorized)
			return
		case id != "" && !has:
			w.WriteHeader(http.StatusNotFound)
			return
		case r.Method == http.MethodDelete:
			kept.Delete(id)
		case !byID:
			id = "resp_" + rand.Text()
			kept.Store(id, true)
			time.Sleep(time.Duration(gjson.Get(body, "seconds").Int()) * time.Second)
		}
		answer := fmt.Sprintf(`{"id":%q,"pod":%q}`, id, p.addr)
		if gjson.Get(body, "stream").Bool() {
			w.Header().Set("Content-Type", "text/event-stream")
			answer = "event: response.created\ndata: {\"response\":" + answer + "}\n\n"
		}
		fmt.Fprint(w, answer)
	}
	return p
}

// turn returns the body of a turn. Each of more is a further field.
func turn(name, previous string, more ...string) string {
	link := "null"
	if previous != "" {
		link = fmt.Sprintf("%q", previous)
	}
	return fmt.Sprintf(`{"model":%q,%s}`, name, strings.Join(append(more, `"previous_response_id":`+link), ","))
}

// respond returns the id of the new response.
func (p *program) respond(body string, headers ...string) string {
	p.Helper()
	answer := p.post(responsesPath, body, headers...)
	require.Equal(p, "200", answer.outcome())
	return gjson.Get(answer.body, "[id,response.id].0").Str
}

func lookups(pods ...*pod) (n int) {
	for _, p := range pods {
		for _, r := range p.requests() {
			if r.UserAgent() == "rouse-lookup" {
				n++
			}
		}
	}
	return n
}

func TestNextTurnReachesThePodThatHasTheLast(t *testing.T) {
	for _, setting := range []string{"affinity: none", "affinity: prefix", "pathPrefix: /m"} {
		t.Run(setting, func(t *testing.T) {
			simulate(t, func(w *world) {
				pods := []*pod{w.storingPod("Bearer own"), w.storingPod("Bearer own"), w.storingPod("Bearer own")}
				w.models(entry("m", pods, setting))
				path := responsesPath
				if strings.HasPrefix(setting, "pathPrefix") {
					path = "/m" + path
				}
				first, second := w.activator(), w.activator()
				w.pass(time.Second)
				converse := func(through ...*program) {
					for i := range 20 {
						id := ""
						for j, a := range through {
							answer := a.post(path, turn("m", id, fmt.Sprintf(`"input":"%d %d","stream":%t`, i, j, i%2 == 0)), "Authorization", "Bearer own")
							require.Equal(w, "200", answer.outcome())
							id = gjson.Get(answer.body, "[id,response.id].0").Str
						}
					}
				}
				converse(first, first, first)
				assert.Zero(w, lookups(pods...), "an activator knows where its own responses are")
				converse(first, second, first, second)
				for _, p := range pods {
					assert.Greater(w, len(p.requests()), lookups(p), "conversations still spread")
				}
			})
		})
	}
}

func TestCallsByIDFindTheirPodAndWakeNothing(t *testing.T) {
	simulate(t, func(w *world) {
		anything := w.pod(nil) // It answers 200 on any path.
		w.models(entry("m", []*pod{w.storingPod("own"), w.storingPod("own")}), anything.entry("other"), "model: asleep")
		first, second := w.activator(), w.activator()
		w.pass(time.Second)
		for _, a := range []*program{first, second} {
			for _, call := range []string{"GET ", "GET /input_items?limit=1", "POST /cancel", "DELETE ", "GET ?model=m", "POST /cancel?model=m"} {
				id := first.respond(turn("m", ""), "Authorization", "own")
				method, rest, _ := strings.Cut(call, " ")
				answer := a.do(w.Context(), method, responsesPath+"/"+id+rest, nil, "Authorization", "own")
				assert.Equal(w, id, gjson.Get(answer.body, "id").Str, "%s: %s", call, answer.outcome())
			}
		}
		assert.Equal(w, "404 response_not_found", second.get(responsesPath+"/resp_unknown").outcome())
		assert.Zero(w, second.keda("asleep").desired())
	})
}

func TestCancellingDoesNotWakeTheOnlyModel(t *testing.T) {
	simulate(t, func(w *world) {
		w.models("model: m")
		a := w.activator()
		assert.Equal(w, "404 response_not_found", a.post(responsesPath+"/resp_1/cancel", "").outcome())
		assert.Zero(w, a.keda("m").desired())
	})
}

func TestTurnWaitsForItsPodButACancellationDoesNot(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(entry("m", []*pod{w.storingPod(""), w.storingPod("")}, "maxConcurrency: 1"))
		a := w.activator()
		w.pass(time.Second)
		id, start := a.respond(turn("m", "")), time.Now()
		answers := make(chan reply, 2)
		for range 2 {
			go func() { answers <- a.post(responsesPath, turn("m", id, `"seconds":10`)) }()
		}
		w.pass(0)
		a.respond(turn("m", ""))
		assert.Equal(w, "200", a.post(responsesPath+"/"+id+"/cancel", "").outcome())
		assert.Zero(w, time.Since(start))
		assert.Equal(w, []string{"200", "200"}, []string{(<-answers).outcome(), (<-answers).outcome()})
		assert.Equal(w, 20*time.Second, time.Since(start))
	})
}

func TestTurnThatWaitsForTheOnlyPodIgnoresANewOne(t *testing.T) {
	simulate(t, func(w *world) {
		late := w.storingPod("")
		late.kill()
		w.models(entry("m", []*pod{w.storingPod(""), late}, "maxConcurrency: 1"))
		a := w.activator()
		w.pass(time.Second)
		id := a.respond(turn("m", ""))
		answers := make(chan reply, 2)
		for range 2 {
			go func() { answers <- a.post(responsesPath, turn("m", id, `"seconds":30`)) }()
		}
		w.pass(0)
		late.up()
		assert.Equal(w, []string{"200", "200"}, []string{(<-answers).outcome(), (<-answers).outcome()})
	})
}

func TestKeyReachesNoResponseOfAnotherNamespace(t *testing.T) {
	simulate(t, func(w *world) {
		theirs := w.storingPod("")
		w.models(theirs.entry("m", "namespace: a"), entry("m", []*pod{w.storingPod(""), w.storingPod("")}, "namespace: b"))
		keys := w.withKeys("sk-a a\nsk-b b")
		first, second := w.activator(keys), w.activator(keys)
		w.pass(time.Second)
		id := first.respond(turn("m", ""), "X-Api-Key", "sk-a")
		for _, a := range []*program{first, second} {
			assert.Equal(w, "404 response_not_found", a.get(responsesPath+"/"+id, "X-Api-Key", "sk-b").outcome())
			assert.Equal(w, "404", a.post(responsesPath, turn("m", id), "X-Api-Key", "sk-b").outcome())
			assert.Equal(w, "401 invalid_api_key", a.get(responsesPath+"/"+id).outcome())
		}
		assert.Len(w, theirs.requests(), 1)
		assert.Equal(w, "200", second.get(responsesPath+"/"+id, "X-Api-Key", "sk-a").outcome())
		for _, r := range theirs.requests() {
			assert.Empty(w, r.Header.Get("X-Api-Key"))
		}
	})
}

func TestCredentialsAreNotOfferedToSeveralNamespaces(t *testing.T) {
	simulate(t, func(w *world) {
		open := w.storingPod("")
		w.models(w.storingPod("own").entry("locked", "namespace: a"), open.entry("open", "namespace: b"))
		first, second := w.activator(), w.activator()
		w.pass(time.Second)
		locked := responsesPath + "/" + first.respond(turn("locked", ""), "Authorization", "own")
		unlocked := responsesPath + "/" + first.respond(turn("open", ""))
		assert.Equal(w, "200", first.get(locked, "Authorization", "own").outcome())
		assert.Equal(w, "404 response_not_found", second.get(locked, "Authorization", "own").outcome())
		assert.Equal(w, "200", second.get("/namespaces/a"+locked, "Authorization", "own").outcome())
		for range 2 {
			assert.Equal(w, "200", second.get(unlocked, "Authorization", "own").outcome())
		}
		for _, r := range open.requests() {
			assert.Empty(w, r.Header.Get("Authorization"))
		}
	})
}

func TestConversationStaysOnTheFallbackThatBeganIt(t *testing.T) {
	simulate(t, func(w *world) {
		own, spare := w.storingPod(""), w.storingPod("")
		own.kill()
		w.models(own.entry("m", "fallbackModel: spare"), spare.entry("spare"))
		first, second := w.activator(), w.activator()
		w.pass(time.Second)
		id := first.respond(turn("m", ""))
		own.up()
		w.pass(5 * time.Second)
		for _, a := range []*program{first, second} {
			answer := a.post(responsesPath, turn("m", id))
			assert.Equal(w, []string{"200", "spare"}, []string{answer.outcome(), answer.header.Get("X-Rouse-Served-By")})
			assert.Equal(w, turn("spare", id), spare.last().body)
		}
	})
}

func TestDeletedResponseIsNoFaultOfItsPod(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(entry("m", []*pod{w.storingPod(""), w.storingPod("")}))
		a := w.activator()
		w.pass(time.Second)
		id := a.respond(turn("m", ""))
		require.Equal(w, "200", a.do(w.Context(), http.MethodDelete, responsesPath+"/"+id, nil).outcome())
		assert.Equal(w, "404", a.get(responsesPath+"/"+id).outcome())
		for range 10 {
			assert.Equal(w, "404", a.post(responsesPath, turn("m", id)).outcome())
		}
		assert.Zero(w, a.status().Models[0].Outcomes.Failed)
	})
}

func TestSilentPodDelaysOnlyASearchThatFindsNothing(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(w.pod(working(time.Hour)).entry("silent"), w.storingPod("").entry("m"))
		first, second := w.activator(), w.activator()
		w.pass(time.Second)
		id, start := first.respond(turn("m", "")), time.Now()
		assert.Equal(w, "200", second.get(responsesPath+"/"+id).outcome())
		assert.Zero(w, time.Since(start))
		assert.Equal(w, "503 model_unavailable", second.get(responsesPath+"/resp_unknown").outcome())
		assert.Equal(w, 3*time.Second, time.Since(start))
	})
}

func TestAnIDCannotLeadToAnotherPath(t *testing.T) {
	simulate(t, func(w *world) {
		pods := []*pod{w.storingPod(""), w.storingPod("")}
		w.models(entry("m", pods))
		a := w.activator()
		w.pass(time.Second)
		for _, id := range []string{"../../slots", "..", "a%2Fb", "a?b", "a\n", strings.Repeat("a", 2000)} {
			assert.Equal(w, "404", a.post(responsesPath, turn("m", id)).outcome())
		}
		assert.Zero(w, lookups(pods...))
	})
}
