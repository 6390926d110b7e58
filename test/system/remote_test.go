package system

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/app"
)

const (
	remoteKey    = "sk-of-the-remote"
	remoteAnswer = `{"usage":{"prompt_tokens":5,"completion_tokens":7}}`
	withRemote   = "fallbackRemote: hosted"
	servedBy     = "X-Rouse-Served-By"
)

// A hosted is a remote, which keeps what it is sent.
type hosted struct {
	url string

	mu     sync.Mutex
	calls  []*http.Request
	bodies []string
}

func (w *world) hosted(handler http.HandlerFunc) *hosted {
	h := new(hosted)
	h.url = "http://" + w.serve(func(rw http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		h.mu.Lock()
		h.calls = append(h.calls, r)
		h.bodies = append(h.bodies, string(body))
		h.mu.Unlock()
		handler(rw, r)
	}) + "/api"
	return h
}

func (h *hosted) seen() (calls []*http.Request, bodies []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.calls, h.bodies
}

func (h *hosted) count() int {
	calls, _ := h.seen()
	return len(calls)
}

func answersAsRemote(rw http.ResponseWriter, _ *http.Request) {
	rw.Header().Set("Content-Type", "application/json")
	rw.Header().Set("Set-Cookie", "account=1")
	rw.Header().Set("Trailer", "Account")
	fmt.Fprint(rw, remoteAnswer)
	rw.Header().Set("Account", "1")
}

func (w *world) remotes(url string, fields ...string) func(*app.Config) {
	fields = append(fields, "name: hosted", "model: large", "apiKey: "+remoteKey, fmt.Sprintf("url: %q", url))
	path := w.file + ".remotes"
	w.write(path, "remotes: [{"+strings.Join(fields, ", ")+"}]")
	return func(c *app.Config) { c.RemotesFile = path }
}

func TestRemoteAnswersWhileTheWakeGoesOn(t *testing.T) {
	simulate(t, func(w *world) {
		pod, remote := w.sleepingPod(nil), w.hosted(answersAsRemote)
		w.models(pod.entry("m", withRemote, "fallbackAfter: 2"))
		a, lines := w.withAccessLog(w.remotes(remote.url), w.withTenants("lab"))
		key := []string{"Authorization", "Bearer key-of-lab"}

		got := a.post(chatPath+"?key=own", chat("m"), append(key, "Content-Type", "application/json", "Cookie", "a=b",
			"X-Forwarded-For", "10.0.0.1", "X-Api-Key", "key-of-lab", "Origin", "http://a.test", "X-Own", "1")...)
		assert.Equal(w, remoteAnswer, got.body)
		assert.Equal(w, "remote:hosted", got.header.Get(servedBy))
		assert.Equal(w, "2000", got.header.Get("X-Rouse-Held-Ms"))
		assert.NotContains(w, fmt.Sprint(got.header), "ccount")

		calls, bodies := remote.seen()
		assert.Equal(w, []string{chat("large")}, bodies)
		assert.Equal(w, "/api/chat/completions", calls[0].RequestURI)
		assert.Equal(w, http.Header{
			"Authorization":   {"Bearer " + remoteKey},
			"Content-Length":  {fmt.Sprint(len(bodies[0]))},
			"Content-Type":    {"application/json"},
			"User-Agent":      {"rouse"},
			"X-Rouse-Relayed": {"1"},
		}, calls[0].Header)

		a.keda("m").stays(1, time.Minute)
		pod.up()
		assert.Equal(w, pod.addr, a.post(chatPath, chat("m"), key...).body)

		const labels = `{model_name="m",namespace="default",%stenant="lab",type="output"}`
		assert.Equal(w, 7.0, a.metric("rouse_remote_tokens_total"+fmt.Sprintf(labels, `remote="hosted",`)))
		assert.Zero(w, a.metric("rouse_tokens_total"+fmt.Sprintf(labels, "")))
		assert.Equal(w, `["hosted"]`, lines().Get("#.remote").Raw)
	})
}

func TestRemoteThatDoesNoWorkLosesNoRequest(t *testing.T) {
	refusing := func(status int) func(*world) string {
		return func(w *world) string {
			return w.hosted(func(rw http.ResponseWriter, r *http.Request) {
				assert.NotEqual(w, "/elsewhere", r.URL.Path)
				rw.Header().Set("Location", "/elsewhere")
				http.Error(rw, "wrong key "+remoteKey, status)
			}).url
		}
	}
	for name, start := range map[string]func(*world) (url string){
		"307": refusing(307), "401": refusing(401), "429": refusing(429), "503": refusing(503),
		"down":      func(*world) string { return "http://127.0.0.1:1/v1" },
		"untrusted": (*world).untrusted,
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(w *world) {
				url := start(w)
				pod := w.sleepingPod(nil)
				w.models(pod.entry("m", withRemote))
				a := w.activator(w.remotes(url))
				first, _ := a.begin(chat("m"))
				w.pass(time.Second)
				second, _ := a.begin(chat("m"))
				w.pass(5 * time.Second)
				pod.up()

				assert.Equal(w, pod.addr, (<-first).body)
				assert.Equal(w, pod.addr, (<-second).body)
				assert.Equal(w, chat("m"), pod.last().body)
				declined := a.metric(`rouse_remote_declined_total{model_name="m",namespace="default",remote="hosted"}`)
				assert.Equal(w, 1.0, declined, "it is then left alone")
				assert.NotContains(w, fmt.Sprint(a.logs.All()), remoteKey)
			})
		})
	}
}

// untrusted returns the URL of a remote whose certificate no root has signed.
func (w *world) untrusted() string {
	id := w.identity()
	listener := must(w.network.Listen(anyPort))
	secure := &tls.Config{Certificates: []tls.Certificate{must(tls.LoadX509KeyPair(id.cert, id.key))}}
	server := &http.Server{Handler: http.HandlerFunc(answersAsRemote), ErrorLog: log.New(io.Discard, "", 0)}
	w.Cleanup(func() { _ = server.Close() })
	go func() { _ = server.Serve(tls.NewListener(listener, secure)) }()
	return "https://" + listener.Addr().String()
}

func TestRequestThatARemoteMayHaveRunIsNotRunAgain(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"hangs up": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"fails": func(rw http.ResponseWriter, _ *http.Request) {
			http.Error(rw, remoteKey, http.StatusInternalServerError)
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(w *world) {
				remote := w.hosted(handler)
				w.models(w.sleepingPod(nil).entry("m", withRemote))
				got := w.activator(w.remotes(remote.url)).ask("m")
				assert.Equal(w, http.StatusBadGateway, got.status)
				assert.NotContains(w, got.body, remoteKey)
				assert.Equal(w, 1, remote.count())
			})
		})
	}
}

func TestRemoteThatIsSlowOrFullGetsNoMore(t *testing.T) {
	for name, tc := range map[string]struct {
		body   string
		fields []string
	}{
		"slow": {body: chatStream("m")},
		"full": {chat("m"), []string{"maxConcurrency: 1"}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(w *world) {
				pod, remote := w.sleepingPod(nil), w.hosted(working(time.Minute))
				w.models(pod.entry("m", withRemote))
				a := w.activator(w.remotes(remote.url, tc.fields...))
				first, _ := a.begin(tc.body)
				w.pass(6 * time.Second)
				second, _ := a.begin(chat("m"))
				w.pass(2 * time.Second)
				pod.up()
				assert.Equal(w, pod.addr, (<-second).body)
				assert.Equal(w, "remote:hosted", (<-first).header.Get(servedBy))
			})
		})
	}
}

func TestOnlyWhatBothHaveChosenGoesToARemote(t *testing.T) {
	for name, tc := range map[string]struct {
		fields, settings []string
		path, body       string
		headers          []string
	}{
		"another namespace":  {fields: []string{"namespaces: [lab]"}},
		"another remote":     {settings: []string{"fallbackRemote: other"}},
		"no remote":          {settings: []string{"idleTimeout: 1m"}},
		"a stored response":  {path: "/v1/responses"},
		"a name in a query":  {path: chatPath + "?model=m", body: "{}"},
		"from another Rouse": {headers: []string{"X-Rouse-Relayed", "1"}},
		"two names":          {body: `{"model":"m","Model":"dear"}`},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(w *world) {
				if tc.settings == nil {
					tc.settings = []string{withRemote}
				}
				remote := w.hosted(answersAsRemote)
				w.models(w.sleepingPod(nil).entry("m", append(tc.settings, "holdTimeout: 5")...))
				a := w.activator(w.remotes(remote.url, tc.fields...))
				got := a.post(cmp.Or(tc.path, chatPath), cmp.Or(tc.body, chat("m")), tc.headers...)
				assert.GreaterOrEqual(w, got.status, 400)
				assert.Zero(w, remote.count())
			})
		})
	}
}

func TestFallbackModelGoesBeforeARemote(t *testing.T) {
	simulate(t, func(w *world) {
		small, remote := w.pod(nil), w.hosted(answersAsRemote)
		w.models(w.sleepingPod(nil).entry("m", withRemote, "fallbackModel: small", "fallbackAfter: 1"),
			small.entry("small"))
		assert.Equal(w, small.addr, w.activator(w.remotes(remote.url)).ask("m").body)
	})
}

func TestRemoteTakesTheQueueOfABusyModel(t *testing.T) {
	simulate(t, func(w *world) {
		remote := w.hosted(streaming(3, step))
		w.models(w.pod(working(time.Minute)).entry("m", withRemote, "maxConcurrency: 1", "fallbackAfter: 40s"))
		a := w.activator(w.remotes(remote.url))
		first, _ := a.begin(chat("m"))
		w.pass(time.Second)
		got := a.post(chatPath, chatStream("m"))
		assert.Contains(w, got.body, ": X-Rouse-Served-By: remote:hosted\ndata: ", "its heartbeats have begun")
		assert.Empty(w, (<-first).header.Get(servedBy))
	})
}

func TestRemoteAnswersForAModelThatCannotWake(t *testing.T) {
	simulate(t, func(w *world) {
		remote := w.hosted(answersAsRemote)
		w.models(w.sleepingPod(nil).entry("m", withRemote, "fallbackAfter: 1h"))
		a := w.activator(w.remotes(remote.url))
		answer, _ := a.begin(chat("m"))
		w.pass(time.Second)
		a.reload()
		assert.Equal(w, remoteAnswer, (<-answer).body)
	})
}

func TestStatusWarnsOfARemoteThatMayNotBeUsed(t *testing.T) {
	simulate(t, func(w *world) {
		w.models("model: m, "+withRemote, "model: n, namespace: lab, "+withRemote)
		models := w.activator(w.remotes("https://a.test/v1", "namespaces: [lab]")).status().Models
		const warning = `fallbackRemote "hosted" is not in --remotes-file for this namespace`
		assert.Equal(w, []string{warning}, models[0].Warnings)
		assert.Empty(w, models[1].Warnings)
	})
}

func TestModelThatIsReachedByItsPathUsesItsRemote(t *testing.T) {
	simulate(t, func(w *world) {
		remote := w.hosted(answersAsRemote)
		w.models(w.sleepingPod(nil).entry("m", withRemote, "pathPrefix: /m", "stripPrefix: true"))
		assert.Equal(w, remoteAnswer, w.activator(w.remotes(remote.url)).post("/m"+chatPath, chat("m")).body)
	})
}

func TestRequestThatARemoteDeclinesKeepsItsPlace(t *testing.T) {
	simulate(t, func(w *world) {
		remote := w.hosted(func(rw http.ResponseWriter, _ *http.Request) {
			time.Sleep(2 * time.Second)
			rw.WriteHeader(http.StatusBadRequest)
		})
		var order []string
		pod := w.sleepingPod(func(_ http.ResponseWriter, r *http.Request) { order = append(order, r.URL.RawQuery) })
		w.models(pod.entry("m", withRemote, "maxConcurrency: 1"))
		a := w.activator(w.remotes(remote.url))
		var calls sync.WaitGroup
		for i, path := range []string{"/v1/responses", chatPath, "/v1/responses"} {
			calls.Go(func() { a.post(fmt.Sprint(path, "?", i), chat("m")) })
			w.pass(time.Second)
		}
		w.pass(5 * time.Second)
		pod.up()
		calls.Wait()
		assert.Equal(w, []string{"0", "1", "2"}, order)
		assert.Equal(w, 1, remote.count())
	})
}

func TestMistakeInTheRemotesFileKeepsTheLastGoodOne(t *testing.T) {
	simulate(t, func(w *world) {
		old, next := w.hosted(answersAsRemote), w.hosted(answersAsRemote)
		w.models(w.sleepingPod(nil).entry("m", withRemote))
		a := w.activator(w.remotes(old.url))
		w.remotes(next.url, "maxConcurency: 1")
		w.pass(time.Minute)
		require.Equal(w, "200", a.ask("m").outcome())
		w.remotes(next.url)
		w.pass(time.Minute)
		require.Equal(w, "200", a.ask("m").outcome())
		assert.Equal(w, []int{1, 1}, []int{old.count(), next.count()})
	})
}
