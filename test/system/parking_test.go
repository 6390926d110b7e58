package system

import (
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
	"github.com/rouse-scaler/rouse/internal/app"
	"github.com/rouse-scaler/rouse/internal/config"
	"github.com/rouse-scaler/rouse/internal/fakemodel"
)

const parkTime, unparkTime = 3 * time.Second, 2 * time.Second

// A card is one GPU with simulated vLLMs, which it starts and stops as KEDA would.
// The test fails if any of them is misused.
type card struct {
	*world
	gpu     fakemodel.Card
	configs map[string]*fakemodel.Config
	addrs   map[string]string
	scaler  atomic.Pointer[program]

	mu      sync.Mutex
	servers map[string]*fakemodel.Server
	loads   []string
}

// card writes a model file in which each name is a model that takes 0.8 of one GPU, or 0.1 parked.
func (w *world) card(pool string, settings string, names ...string) *card {
	c := &card{world: w, configs: map[string]*fakemodel.Config{}, addrs: map[string]string{}, servers: map[string]*fakemodel.Server{}}
	for _, name := range names {
		c.addrs[name] = w.sleepingPod(nil).addr
		c.configs[name] = &fakemodel.Config{
			Model: name, LoadTime: loadTime, Tokens: 1, Card: &c.gpu, Share: 0.8, Listen: w.network.Listen,
			SleepMode: &fakemodel.SleepMode{SleepTime: parkTime, WakeTime: unparkTime, Remainder: 0.1},
		}
	}
	c.configure(pool, "park: vllm, gpus: 0.8, parkedGPUs: 0.1, "+settings)
	w.Cleanup(func() {
		for name := range c.addrs {
			c.set(name, false)
		}
		assert.Empty(w, c.gpu.Misuses())
	})
	return c
}

func (c *card) configure(pool, settings string) {
	var entries []string
	for name, addr := range c.addrs {
		entries = append(entries, entry(name, []*pod{{addr: addr}}, settings))
	}
	c.pooled(pool, entries...)
}

// follow has the card do as a scaler says, from now on.
func (c *card) follow(s *program) {
	c.scaler.Store(s)
	var wg sync.WaitGroup
	c.Cleanup(wg.Wait)
	for name := range c.addrs {
		keda := s.keda(name)
		wg.Go(func() {
			for ; c.Context().Err() == nil && c.scaler.Load() == s; time.Sleep(time.Second) {
				if active, err := keda.IsActive(c.Context(), keda.ref); err == nil {
					c.set(name, active.GetResult())
				}
			}
		})
	}
}

func (c *card) set(name string, up bool) {
	c.mu.Lock()
	server := c.servers[name]
	if up && server == nil {
		if server, err := fakemodel.Start(c.addrs[name], *c.configs[name]); err == nil {
			c.servers[name], c.loads = server, append(c.loads, name)
		}
	} else if !up {
		delete(c.servers, name)
	}
	c.mu.Unlock()
	if !up && server != nil {
		server.Kill()
	}
}

func (c *card) server(name string) *fakemodel.Server {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.servers[name]
}

func (c *card) loaded() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.loads)
}

// use asks each model in turn, and returns how long the last took.
func (p *program) use(names ...string) (took time.Duration) {
	p.Helper()
	for _, name := range names {
		asked := time.Now()
		answer := p.ask(name)
		require.Equal(p, "200", answer.outcome(), answer.body)
		took = time.Since(asked)
		p.pass(time.Second)
	}
	return took
}

func (p *program) model(name string) status.Model {
	models := p.status().Models
	return models[slices.IndexFunc(models, func(m status.Model) bool { return m.Name == name })]
}

func TestSwapsWaitOnlyForTheServers(t *testing.T) {
	inBothShapes(t, func(w *world, start func() (*program, *program)) {
		c := w.card("1", "minStay: 0", "a", "b", "c")
		a, s := start()
		c.follow(s)
		a.use("a", "b", "c")
		for _, name := range slices.Repeat([]string{"a", "c", "b"}, 5) {
			assert.Equal(w, parkTime+unparkTime, a.use(name))
		}
		assert.Equal(w, []string{"a", "b", "c"}, c.loaded())

		s.keda("a").stays(1, time.Minute)
		parked := s.model("a")
		assert.Equal(w, status.Parked, parked.State)
		assert.Zero(w, parked.ReadyReplicas)
		assert.Nil(w, parked.Wait)
		assert.Nil(w, parked.Attention)
		assert.InDelta(w, unparkTime.Seconds(), parked.UsualUnparkSeconds, 0.01)
		assert.Equal(w, status.Parked, a.model("a").State)
		assert.GreaterOrEqual(w, a.model("a").UsualLoadSeconds, loadTime.Seconds(), "an unpark is no load")
		assert.Equal(w, `["parked","ready","parked"]`, a.get("/v1/models").at("data.#.state"))
		assert.Equal(w, []float64{1, 0}, []float64{s.gauge("rouse_parked", "a"), s.gauge("rouse_parked", "b")})
		assert.InDelta(w, 0, a.gauge("rouse_saved_gpus", "a"), 1e-9, "the card is full")
		pool := s.status().Pools[0]
		assert.InDelta(w, 1, pool.GrantedGPUs, 1e-9)
		assert.Len(w, pool.Parked, 2)
		assert.Empty(w, pool.Stopping)
		assert.True(w, c.server("a").Asleep(), "looking wakes nothing")
	})
}

func TestStreamsOfEveryActivatorEndBeforeParking(t *testing.T) {
	simulate(t, func(w *world) {
		c := w.card("1", "minStay: 2, maxWait: 1", "a", "b")
		for _, cfg := range c.configs {
			cfg.Tokens, cfg.TokenInterval = 7, 300*time.Millisecond
		}
		s := w.start(config.Scaler)
		activators := []*program{w.activator(reportingTo(s.grpc)), w.activator(reportingTo(s.grpc))}
		w.pass(3 * time.Second)
		c.follow(s)
		var streams sync.WaitGroup
		for i := range 300 {
			streams.Go(func() {
				assert.Contains(w, activators[i%2].post(chatPath, chatStream(string("aab"[i%3]))).body, "[DONE]")
			})
			w.pass(time.Duration(i%7) * 111 * time.Millisecond)
		}
		streams.Wait()
		assert.Equal(w, []string{"a", "b"}, c.loaded())
		assert.Greater(w, c.server("a").Stats().Sleeps, 3)
	})
}

func TestIdleModelIsParkedAndTellsItsUnparkTime(t *testing.T) {
	inBothShapes(t, func(w *world, start func() (*program, *program)) {
		c := w.card("1", "idleTimeout: 20", "a")
		c.configs["a"].SleepMode.WakeTime = 8 * time.Second
		a, s := start()
		c.follow(s)
		for range 2 {
			a.use("a")
			w.pass(40 * time.Second)
			require.Equal(w, status.Parked, s.model("a").State)
		}
		c.configure("1", "park: vllm, gpus: 0.8, parkedGPUs: 0.1, idleTimeout: 20, holdTimeout: 1")
		w.pass(5 * time.Second)

		late := a.ask("a")
		assert.Equal(w, "503 wake_timeout", late.outcome())
		assert.Contains(w, late.body, "it is being unparked, which usually takes 8s")
		assert.Equal(w, "8", late.header.Get("Retry-After"))
		assert.Equal(w, "8", a.post("/rouse/wake", chat("a")).at("usualWaitSeconds"))
		assert.EqualValues(w, "unparking", s.model("a").Wait.Cause)
		w.pass(8 * time.Second)
		assert.Zero(w, a.use("a"))
		assert.Equal(w, []string{"a"}, c.loaded())
	})
}

func TestLeastUsedParkedModelGoesToZero(t *testing.T) {
	for name, pool := range map[string]string{"beyond maxParked": "{gpus: 1, maxParked: 1}", "when its remainder is in the way": "0.95"} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(w *world) {
				c := w.card(pool, "minStay: 0", "often", "seldom", "new")
				a := w.activator()
				c.follow(a)
				a.use("often", "often", "often", "seldom", "often", "new")
				w.pass(5 * time.Second)
				assert.Equal(w, status.Parked, a.model("often").State)
				assert.Equal(w, status.Asleep, a.model("seldom").State)
				assert.Nil(w, c.server("seldom"))
				a.use("often", "seldom")
				assert.Equal(w, []string{"often", "seldom", "new", "seldom"}, c.loaded())
			})
		})
	}
}

func TestFailedCallFallsBackToAStop(t *testing.T) {
	for name, tc := range map[string]struct {
		fault   func(*fakemodel.Server)
		warning string
	}{
		"a sleep that hangs": {(*fakemodel.Server).HangNextSleep, "failed to park: POST /sleep?level=1: context deadline exceeded"},
		"a wake that fails":  {(*fakemodel.Server).FailWakes, "failed to unpark: POST /wake_up got the status 500"},
	} {
		t.Run(name, func(t *testing.T) {
			inBothShapes(t, func(w *world, start func() (*program, *program)) {
				c := w.card("1", "minStay: 0", "a", "b")
				a, s := start()
				c.follow(s)
				a.use("a")
				tc.fault(c.server("a"))
				a.use("b", "a")
				assert.Equal(w, []string{"a", "b", "a"}, c.loaded())
				assert.Contains(w, strings.Join(s.model("a").Warnings, ""), tc.warning)

				assert.Equal(w, parkTime+unparkTime, a.use("b", "a"), "its new server is parked as usual")
				assert.Empty(w, s.model("a").Warnings)
			})
		})
	}
}

func TestServerWithoutTheRoutesIsStoppedAsUsual(t *testing.T) {
	inBothShapes(t, func(w *world, start func() (*program, *program)) {
		c := w.card("1", "minStay: 0", "a", "b")
		c.configs["a"].SleepMode = nil
		a, s := start()
		c.follow(s)
		a.use("a")
		assert.Contains(w, strings.Join(s.model("a").Warnings, ""), "--enable-sleep-mode and VLLM_SERVER_DEV_MODE=1")
		assert.Less(w, a.use("b"), loadTime+3*time.Second)
		a.use("a")
		assert.Equal(w, []string{"a", "b", "a"}, c.loaded())
		assert.Equal(w, 1, s.logged("park has no effect"))
	})
}

func TestRestartAtAnyStageOfASwap(t *testing.T) {
	for _, after := range []time.Duration{0, time.Second, parkTime, parkTime + time.Second, parkTime + unparkTime, 20 * time.Second} {
		t.Run(fmt.Sprint(after), func(t *testing.T) {
			simulate(t, func(w *world) {
				c := w.card("1", "minStay: 0", "a", "b")
				first := w.activator(func(c *app.Config) { c.DrainTimeout = time.Millisecond })
				c.follow(first)
				first.use("a", "b")
				_, leave := first.begin(chat("a"))
				w.pass(after)
				leave()
				first.stop()

				second := w.activator()
				c.follow(second)
				second.use("b", "a", "b")
				assert.Equal(w, []string{"a", "b"}, c.loaded())
			})
		})
	}
}

func TestParkedServerThatRestarts(t *testing.T) {
	for name, tc := range map[string]struct {
		load time.Duration
		want status.State
	}{"and loads is stopped": {loadTime, status.Asleep}, "and is awake at once is parked again": {0, status.Parked}} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(w *world) {
				c := w.card("1", "idleTimeout: 5", "a")
				c.configs["a"].LoadTime = tc.load
				a := w.activator()
				c.follow(a)
				a.use("a")
				w.pass(time.Minute + 50*time.Millisecond)
				c.set("a", false)
				c.set("a", true)
				w.pass(time.Minute)
				assert.Equal(w, tc.want, a.model("a").State)
				assert.True(w, c.server("a") == nil || c.server("a").Asleep())
				a.use("a")
			})
		})
	}
}

func TestActivatorWithNoScalerSendsNothingToAParkedServer(t *testing.T) {
	simulate(t, func(w *world) {
		c := w.card("1", "minStay: 0, holdTimeout: 30", "a", "b")
		a := w.activator()
		c.follow(a)
		a.use("a", "b")
		cutOff := w.activator(reportingTo(w.sleepingPod(nil).addr))
		assert.Equal(w, "503 wake_timeout", cutOff.ask("a").outcome())
		assert.Equal(w, http.StatusOK, cutOff.ask("b").status)
		a.use("a")
		assert.Equal(w, "503 wake_timeout", cutOff.ask("b").outcome())
	})
}

func TestParkedModelThatLeavesItsPoolIsWoken(t *testing.T) {
	simulate(t, func(w *world) {
		c := w.card("1", "idleTimeout: 5", "a")
		a := w.activator()
		c.follow(a)
		a.use("a")
		w.pass(time.Minute)
		c.scaler.Store(nil) // KEDA's cooldown keeps the pod.
		w.pass(time.Second)
		require.True(w, c.server("a").Asleep())
		a.reload(entry("a", []*pod{{addr: c.addrs["a"]}}))
		w.pass(5 * time.Second)
		assert.False(w, c.server("a").Asleep())
	})
}

func TestServerThatNobodyStopsGetsAnotherChance(t *testing.T) {
	simulate(t, func(w *world) {
		var asleep, failed atomic.Bool
		addr := w.serve(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.URL.Path == "/sleep" && !failed.Swap(true):
				w.WriteHeader(http.StatusBadGateway)
			case r.URL.Path == "/sleep" || r.URL.Path == "/wake_up":
				asleep.Store(r.URL.Path == "/sleep")
			}
			fmt.Fprintf(w, `{"is_sleeping":%t}`, asleep.Load())
		})
		w.pooled("1", entry("a", []*pod{{addr: addr}}, "park: vllm, idleTimeout: 5"))
		a := w.activator()
		a.use("a")
		w.pass(16 * time.Minute)
		assert.Equal(w, status.Parked, a.model("a").State)
		a.use("a")
	})
}

func TestModelThatKeepsFailingToUnparkSaysSo(t *testing.T) {
	simulate(t, func(w *world) {
		c := w.card("1", "idleTimeout: 5, holdTimeout: 30", "a")
		// Like an Ollama whose model cannot be loaded, it comes up asleep and stays so.
		broken := &pod{world: w, addr: c.addrs["a"], tweak: func(s *http.Server) {
			s.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodPost {
					w.WriteHeader(http.StatusInternalServerError)
				}
				fmt.Fprint(w, `{"is_sleeping":true}`)
			})
		}}
		a := w.activator()
		var asking sync.WaitGroup
		asking.Go(func() { assert.Contains(w, a.ask("a").body, "it failed to unpark or") })
		for range 2 {
			w.pass(2 * time.Second)
			broken.up()
			w.pass(2 * time.Second)
			broken.kill()
		}
		asking.Wait()
	})
}
