package system

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	"github.com/rouse-scaler/rouse/internal/app"
	"github.com/rouse-scaler/rouse/internal/batching"
)

// This file has the ways in which a pod with room could be taken for a full one.

const imagesPath = "/v1/images/generations"

// assertNeverHeld checks, for a minute, a model whose pod was up before its first request.
func (p *program) assertNeverHeld() {
	p.Helper()
	p.keda("m").stays(1, time.Minute)
	assert.Zero(p, p.gauge("rouse_hold_duration_seconds_count", "m"))
	assert.Zero(p, p.capacity("m").Limit)
}

// every sends a request after each interval, for as long as the test lasts.
func (p *program) every(interval time.Duration, send func(n int)) {
	var sending sync.WaitGroup
	sending.Go(func() {
		for n := 0; p.Context().Err() == nil; n++ {
			sending.Go(func() { send(n) })
			time.Sleep(interval)
		}
	})
	p.Cleanup(sending.Wait)
}

func (w *world) withTenants(names ...string) func(*app.Config) {
	path := filepath.Join(w.TempDir(), "keys")
	var text string
	for _, name := range names {
		text += fmt.Sprintf("key-of-%s tenant=%[1]s\n", name)
	}
	w.write(path, text)
	return func(c *app.Config) { c.APIKeysFile = path }
}

func TestBurstOnARoomyServerIsNotHeldBack(t *testing.T) {
	for _, whole := range []bool{false, true} {
		t.Run(fmt.Sprint("whole=", whole), func(t *testing.T) {
			simulate(t, func(w *world) {
				shape := batching.Shape{Step: step, Prompt: 20 * time.Microsecond, Request: time.Millisecond, Slots: 64}
				f := w.fleet("m", shape)
				w.models(f.entry())
				a := w.activator()
				f.resize(1)
				w.pass(fleetLoadTime + 2*time.Second)
				burst := func(to *program) time.Duration {
					began := time.Now()
					var calls sync.WaitGroup
					for range 60 {
						calls.Go(func() {
							_, err := to.send(w.Context(), call{prompt: 500, answer: 200, whole: whole})
							assert.NoError(w, err)
						})
						time.Sleep(100 * time.Millisecond)
					}
					calls.Wait()
					return time.Since(began)
				}
				direct := burst(&program{world: w, traffic: f.addr(0)})
				for _, when := range []string{"cold", "again"} {
					took := burst(a)
					w.Logf("%s: %v, and direct %v", when, took, direct)
					assert.LessOrEqual(w, took.Seconds(), 1.2*direct.Seconds(), when)
				}
			})
		})
	}
}

func TestTinyAndHugeRequestsAreNoSignOfAFullPod(t *testing.T) {
	embeddings := func(rw http.ResponseWriter, r *http.Request) {
		tokens := r.ContentLength / 4
		time.Sleep(200*time.Millisecond + time.Duration(tokens)*100*time.Microsecond)
		fmt.Fprintf(rw, `{"usage":{"prompt_tokens":%d}}`, tokens)
	}
	audio := func(rw http.ResponseWriter, r *http.Request) {
		time.Sleep(200*time.Millisecond + time.Duration(r.ContentLength)*20*time.Microsecond)
		fmt.Fprint(rw, `{"text":"a"}`)
	}
	handlers := map[string]http.HandlerFunc{"/v1/embeddings": embeddings, "/v1/audio/transcriptions": audio}
	for path, handler := range handlers {
		t.Run(path, func(t *testing.T) {
			simulate(t, func(w *world) {
				w.models(w.pod(handler).entry("m"))
				a := w.activator()
				a.every(50*time.Millisecond, func(n int) {
					size := 10
					if n%23 == 22 {
						size = 100_000
					}
					a.post(path, fmt.Sprintf(`{"model":"m","input":%q}`, strings.Repeat("x", size)))
				})
				w.pass(time.Second)
				a.assertNeverHeld()
			})
		})
	}
}

func TestRequestsThatTurnSlowByThemselvesAreLetThroughAgain(t *testing.T) {
	for _, c := range []struct{ interval, slow time.Duration }{
		{100 * time.Millisecond, 2 * time.Second},
		{450 * time.Millisecond, 2 * time.Second},
		{70 * time.Millisecond, 500 * time.Millisecond},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			simulate(t, func(w *world) {
				slowFrom := time.Now().Add(30 * time.Second)
				w.models(w.pod(func(rw http.ResponseWriter, r *http.Request) {
					took := 200 * time.Millisecond
					if time.Now().After(slowFrom) {
						took = c.slow
					}
					working(took)(rw, r)
				}).entry("m"))
				a := w.activator()
				a.every(c.interval, func(int) { a.post(imagesPath, `{"model":"m"}`) })
				w.pass(80 * time.Second)
				assert.Zero(w, a.status().Models[0].Held)
				assert.Zero(w, a.capacity("m").Limit)
			})
		})
	}
}

func TestServerThatIsAlwaysSlowToBeginIsNotFull(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(w.pod(func(rw http.ResponseWriter, r *http.Request) {
			time.Sleep(1200 * time.Millisecond)
			streaming(40, step)(rw, r)
		}).entry("m"))
		a := w.activator()
		a.every(230*time.Millisecond, func(int) { a.post(chatPath, chatStream("m")) })
		w.pass(time.Second)
		a.assertNeverHeld()
	})
}

func TestStrayRefusalIsNoSignOfAFullPod(t *testing.T) {
	simulate(t, func(w *world) {
		var requests atomic.Int64
		w.models(w.pod(func(rw http.ResponseWriter, r *http.Request) {
			if requests.Add(1)%50 == 2 {
				rw.WriteHeader(http.StatusTooManyRequests)
				return
			}
			streaming(40, step)(rw, r)
		}).entry("m"))
		a := w.activator()
		a.every(200*time.Millisecond, func(int) { a.post(chatPath, chatStream("m")) })
		w.pass(time.Second)
		a.assertNeverHeld()
	})
}

func TestSlowReadersAreNoSignOfAFullPod(t *testing.T) {
	simulate(t, func(w *world) {
		f := w.fleet("m", roomy)
		w.models(f.entry())
		a := w.activator()
		f.resize(1)
		w.pass(fleetLoadTime + 2*time.Second)
		w.crowd(1, oneSecond, a)
		w.pass(10 * time.Second)
		a.every(2*time.Second, func(int) {
			resp, err := w.client.Do(call{answer: 1000}.to(w.Context(), a))
			if err != nil {
				return
			}
			defer resp.Body.Close()
			for ; err == nil; time.Sleep(time.Second) {
				_, err = io.CopyN(io.Discard, resp.Body, 200)
			}
		})
		a.assertNeverHeld()
	})
}

func TestOneTenantCannotMakeThePodsSeemSlow(t *testing.T) {
	// The server has room for all, and is as slow as a request tells it to be.
	server := func(rw http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Kind") == "whole" {
			working(time.Second)(rw, r)
			return
		}
		wait, _ := time.ParseDuration(r.Header.Get("Wait"))
		pace, _ := time.ParseDuration(r.Header.Get("Pace"))
		time.Sleep(wait)
		streaming(40, max(pace, step))(rw, r)
	}
	for _, trick := range [][]string{{"Wait", "20s"}, {"Wait", "5s"}, {"Pace", "1s"}} {
		for kind, honest := range map[string]string{"streamed": chatStream("m"), "whole": chat("m")} {
			t.Run(fmt.Sprint(trick, kind), func(t *testing.T) {
				simulate(t, func(w *world) {
					w.models(w.pod(server).entry("m"))
					a := w.activator(w.withTenants("honest", "tricky"))
					a.every(time.Second, func(int) {
						a.post(chatPath, honest, "Authorization", "Bearer key-of-honest", "Kind", kind)
					})
					w.pass(15 * time.Second)
					a.post(chatPath, chatStream("m"), "Authorization", "Bearer key-of-tricky")
					headers := append([]string{"Authorization", "Bearer key-of-tricky"}, trick...)
					a.every(300*time.Millisecond, func(int) { a.post(chatPath, chatStream("m"), headers...) })
					a.assertNeverHeld()
				})
			})
		}
	}
}

func TestOneTenantCannotMakeTheUsualPaceSeemSlow(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(w.pod(working(2 * time.Second)).entry("m"))
		a := w.activator(w.withTenants("honest", "tricky"))
		a.every(450*time.Millisecond, func(int) {
			a.post(imagesPath, `{"model":"m"}`, "Authorization", "Bearer key-of-honest")
		})
		w.pass(30 * time.Second)
		padded := fmt.Sprintf(`{"model":"m","pad":%q}`, strings.Repeat("x", 1<<20))
		for range 5 {
			a.post(imagesPath, padded, "Authorization", "Bearer key-of-tricky")
		}
		a.assertNeverHeld()
	})
}

func TestTenantsTakeTurnsWithNoSetting(t *testing.T) {
	simulate(t, func(w *world) {
		f := w.fleet("m", fourSlots)
		w.models(f.entry())
		a := w.activator(w.withTenants("flood", "chat"))
		f.resize(1)
		w.crowd(8, call{prompt: 100, answer: 20, key: "key-of-flood"}, a)
		chat := w.crowd(0.5, call{prompt: 100, answer: 20, key: "key-of-chat"}, a)
		w.pass(time.Minute)
		onTime, _ := chat.watch(a, "m", time.Minute)
		assert.GreaterOrEqual(w, onTime, 0.9)
		assert.Greater(w, a.status().Models[0].Held, 100)
	})
}

func TestMeasuredLimitLosesNoRequest(t *testing.T) {
	for _, bound := range []string{"maxHeld: 5", "holdTimeout: 3s"} {
		t.Run(bound, func(t *testing.T) {
			simulate(t, func(w *world) {
				f := w.fleet("m", fourSlots)
				w.models(f.entry(bound))
				a := w.activator()
				f.resize(1)
				w.pass(fleetLoadTime + 2*time.Second)
				for range 2 { // The first burst shows the limit.
					var calls sync.WaitGroup
					for range 40 {
						calls.Go(func() { assert.Equal(w, "200", a.post(chatPath, oneSecond.body()).outcome()) })
					}
					calls.Wait()
				}
				assert.Positive(w, a.gauge("rouse_hold_duration_seconds_count", "m"))
			})
		})
	}
}

func TestSocketsDoNotUseUpALearnedLimit(t *testing.T) {
	simulate(t, func(w *world) {
		slots := make(chan struct{}, 2)
		w.models(w.pod(func(rw http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Upgrade") != "" {
				echoSocket(rw, r)
				return
			}
			slots <- struct{}{}
			defer func() { <-slots }()
			streaming(20, step)(rw, r)
		}).entry("m"))
		a := w.activator()
		var burst sync.WaitGroup
		for range 20 {
			burst.Go(func() { a.post(chatPath, chatStream("m")) })
		}
		burst.Wait()
		w.pass(5 * time.Second)
		assert.Equal(w, 3, a.capacity("m").Limit)

		began := time.Now()
		for range 10 {
			a.openSocket("m")
		}
		first := strings.TrimPrefix(a.post(chatPath, chatStream("m")).body, "data: ")
		assert.Equal(w, "0", gjson.Get(first, "choices.0.delta.content").Str)
		assert.Less(w, time.Since(began), 15*time.Second)
	})
}
