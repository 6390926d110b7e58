package system

import (
	"fmt"
	"net/http"
	"path"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/app"
	"github.com/rouse-scaler/rouse/internal/config"
)

// This file has the ways in which one model could keep a GPU that another waits for.

const (
	maxWait      = 20 * time.Second
	drainTimeout = 2 * time.Minute
	// swapTime covers the node's two polls, and the checks that see one pod go and the other come.
	swapTime = loadTime + 4*time.Second
)

// oneGPU runs a test with the models a and b, which share a GPU. Each of settings is a's.
func oneGPU(t *testing.T, handler http.HandlerFunc, settings string, test func(front, back *program)) {
	inBothShapes(t, func(w *world, start func() (*program, *program)) {
		pods := map[string]*pod{"a": w.sleepingPod(handler), "b": w.sleepingPod(nil)}
		w.pooled("1", pods["a"].entry("a", "drainTimeout: 2m", settings), pods["b"].entry("b", "maxWait: 20"))
		front, back := start()
		node := back.runNode(pods)
		test(front, back)
		_, peak := node.history()
		assert.Equal(w, 1, peak)
	})
}

func TestSilentWebSocketIsClosedForAnotherModel(t *testing.T) {
	oneGPU(t, echoSocket, "minStay: 0", func(a, _ *program) {
		conn := a.openSocket("a")
		a.assertEchoes(conn)
		closed := make(chan error, 1)
		go func() {
			_, _, err := conn.Read(a.Context())
			closed <- err
		}()
		go func() {
			for conn.Ping(a.Context()) == nil {
				time.Sleep(time.Second)
			}
		}()
		a.pass(drainTimeout + time.Minute)
		assert.Empty(a, closed, "no one else wants the GPU")

		assert.Less(a, a.use("b"), maxWait+swapTime+2*time.Second)
		assert.Equal(a, websocket.StatusGoingAway, websocket.CloseStatus(<-closed))
	})
}

func TestWebSocketInUseGetsDrainTimeout(t *testing.T) {
	oneGPU(t, echoSocket, "minStay: 0", func(a, _ *program) {
		conn := a.openSocket("a")
		answer, _ := a.begin(chat("b"))
		began := time.Now()
		long := []byte(strings.Repeat("x", 30_000))
		var err error
		for ; err == nil; time.Sleep(5 * time.Second) {
			if err = conn.Write(a.Context(), websocket.MessageText, long); err == nil {
				_, _, err = conn.Read(a.Context())
			}
			if time.Since(began) > maxWait+drainTimeout-5*time.Second && err == nil {
				_, _, err = conn.Read(a.Context())
			}
		}
		assert.Equal(a, websocket.StatusGoingAway, websocket.CloseStatus(err))
		assert.Greater(a, time.Since(began), maxWait+drainTimeout)
		assert.Equal(a, "200", (<-answer).outcome())
	})
}

func TestRequestThatNeverEndsIsCutAtDrainTimeout(t *testing.T) {
	oneGPU(t, working(24*time.Hour), "minStay: 0", func(a, _ *program) {
		endless, _ := a.begin(chat("a"))
		a.pass(drainTimeout + time.Minute)
		answer, _ := a.begin(chat("b"))
		a.pass(maxWait + drainTimeout - time.Second)
		assert.Empty(a, endless)

		a.pass(swapTime + 2*time.Second)
		require.NotEmpty(a, answer)
		assert.Equal(a, "200", (<-answer).outcome())
		cut := <-endless
		assert.Equal(a, "503 model_unavailable", cut.outcome())
		assert.Contains(a, cut.body, "drainTimeout")
	})
}

func TestDrainIsUndoneWhenTheOtherClientLeaves(t *testing.T) {
	oneGPU(t, streaming(300, time.Second), "minStay: 0", func(a, s *program) {
		stream, _ := a.begin(chatStream("a"))
		a.pass(swapTime)
		_, leave := a.begin(chat("b"))
		a.pass(maxWait + time.Second)
		require.Equal(a, status.Draining, s.model("a").State)
		assert.Equal(a, "Draining", s.model("a").Phase)
		second, _ := a.begin(chatStream("a"))

		leave()
		a.pass(3 * time.Second)
		assert.Equal(a, status.Ready, s.model("a").State)
		assert.Equal(a, 2, a.model("a").InFlight)
		assert.Contains(a, (<-stream).body, "[DONE]")
		assert.Contains(a, (<-second).body, "[DONE]")
	})
}

func TestLoadThatNoOneWaitsForGivesWay(t *testing.T) {
	inBothShapes(t, func(w *world, start func() (*program, *program)) {
		b := w.sleepingPod(nil)
		w.pooled("1", "model: broken", b.entry("b", "maxWait: 20"))
		a, s := start()
		node := s.runNode(map[string]*pod{"broken": w.sleepingPod(nil), "b": b})
		_, leave := a.begin(chat("broken"))
		w.pass(5 * time.Second)
		leave()

		assert.Less(w, a.use("b"), maxWait+swapTime+2*time.Second)
		w.pass(2 * time.Minute)
		loads, _ := node.history()
		assert.Equal(w, []string{"broken", "b"}, loads, "it does not take the GPU back for no one")
	})
}

func TestEvictedModelsQueueWaitsForItsNextTurn(t *testing.T) {
	oneGPU(t, working(time.Second), "minStay: 0, maxConcurrency: 1", func(a, _ *program) {
		a.use("a")
		var queue []<-chan reply
		for range 60 {
			answer, _ := a.begin(chat("a"))
			queue = append(queue, answer)
		}
		assert.Less(a, a.use("b"), maxWait+time.Second+swapTime)
		for _, answer := range queue {
			assert.Equal(a, "200", (<-answer).outcome())
		}
	})
}

func TestStreamsCountThroughAnEditOfTheNames(t *testing.T) {
	for _, edit := range []string{"model: new", "model: m, aliases: [other]", "model: m, servedName: other"} {
		t.Run(edit, func(t *testing.T) {
			inBothShapes(t, func(w *world, start func() (*program, *program)) {
				p := w.pod(streaming(200, time.Second))
				rest := fmt.Sprintf(", name: m, endpoints: [%q], idleTimeout: 5", p.addr)
				w.pooled("1", "model: m"+rest)
				a, s := start()
				stream, _ := a.begin(chatStream("m"))
				w.pass(time.Second)

				for _, names := range []string{edit, "model: third", "model: m"} {
					w.pooled("1", names+rest)
					s.keda("m").stays(1, time.Minute)
					assert.Equal(w, 1, s.model("m").InFlight)
				}
				assert.Contains(w, (<-stream).body, "[DONE]")
				w.pass(10 * time.Second)
				assert.Zero(w, s.keda("m").desired())
			})
		})
	}
}

// jobServer makes jobs that run for so long. Each one's id has the second of its end. It wants a key.
func jobServer(runs time.Duration) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "own" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		end, _ := strconv.ParseInt(path.Base(r.URL.Path), 10, 64)
		if r.Method == http.MethodPost {
			end = time.Now().Add(runs).Unix()
		}
		state := "completed"
		if time.Now().Unix() < end {
			state = "in_progress"
		}
		fmt.Fprintf(w, `{"id":"%d","status":%q}`, end, state)
	}
}

func TestJobKeepsItsPodAfterItsRequest(t *testing.T) {
	const background, video = `{"model":"m","background":true}`, `{"model":"m"}`
	for name, tc := range map[string]struct {
		path, body  string
		runs, keeps time.Duration
	}{
		"a response":          {responsesPath, background, time.Minute, time.Minute},
		"a video":             {"/v1/videos", video, time.Minute, time.Minute},
		"one that has no end": {responsesPath, background, 24 * time.Hour, time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(w *world) {
				w.models(w.pod(jobServer(tc.runs)).entry("m", "idleTimeout: 5"))
				a := w.activator()
				id := strings.Trim(a.post(tc.path, tc.body, "Authorization", "own").at("id"), `"`)
				w.pass(tc.keeps - time.Second)
				assert.Equal(w, 1, a.keda("m").desired())
				assert.Equal(w, `"in_progress"`, a.get(tc.path+"/"+id, "Authorization", "own").at("status"))
				w.pass(10 * time.Second)
				assert.Zero(w, a.keda("m").desired())
			})
		})
	}
}

func TestEvictionWaitsForAJob(t *testing.T) {
	oneGPU(t, jobServer(time.Minute), "minStay: 0", func(a, _ *program) {
		id := a.respond(`{"model":"a","background":true}`, "Authorization", "own")
		answer, _ := a.begin(chat("b"))
		a.pass(time.Minute + 20*time.Second)
		assert.Equal(a, `"completed"`, a.get(responsesPath+"/"+id, "Authorization", "own").at("status"))
		a.pass(12*time.Second + swapTime)
		assert.NotEmpty(a, answer)
	})
}

func TestJobDoesNotHoldUpTheCallsAboutIt(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(w.pod(jobServer(time.Hour)).entry("m", "maxConcurrency: 1"))
		a := w.activator()
		id := a.respond(`{"model":"m","background":true}`, "Authorization", "own")
		w.pass(time.Second)
		assert.Equal(w, "200", a.get(responsesPath+"/"+id+"?model=m", "Authorization", "own").outcome())
	})
}

func TestActivatorThatLacksTheModelHoldsUpNoSwap(t *testing.T) {
	simulate(t, func(w *world) {
		pods := map[string]*pod{"a": w.sleepingPod(nil), "b": w.sleepingPod(nil)}
		w.pooled("1", pods["a"].entry("a", "minStay: 0"), pods["b"].entry("b"))
		s := w.start(config.Scaler)
		a := w.activator(reportingTo(s.grpc))
		w.write(w.file+".other", "models: [{model: other}]")
		w.activator(reportingTo(s.grpc), func(c *app.Config) { c.ModelFile = w.file + ".other" })
		w.pass(3 * time.Second)
		s.runNode(pods)
		assert.Less(w, a.use("a", "b"), swapTime)
	})
}

func TestDrainWaitsForAStreamThatIsResumedByItsID(t *testing.T) {
	handler := func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == responsesPath:
			fmt.Fprint(w, `{"id":"resp_1"}`)
		case r.Method == http.MethodGet:
			streaming(60, time.Second)(w, r)
		default:
			streaming(30, time.Second)(w, r)
		}
	}
	oneGPU(t, handler, "minStay: 0", func(a, s *program) {
		id := a.respond(turn("a", ""))
		a.begin(chatStream("a"))
		answer, _ := a.begin(chat("b"))
		a.pass(maxWait + time.Second)
		require.Equal(a, status.Draining, s.model("a").State)

		assert.Contains(a, a.get(responsesPath+"/"+id+"?stream=true").body, "[DONE]")
		assert.Equal(a, "200", (<-answer).outcome())
	})
}

// parkable adds vLLM's routes for parking to a pod. It answers no work while it is asleep.
func parkable(p *pod) *atomic.Bool {
	asleep := new(atomic.Bool)
	p.kill()
	p.tweak = func(s *http.Server) {
		s.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.URL.Path == "/sleep", r.URL.Path == "/wake_up":
				time.Sleep(time.Second)
				asleep.Store(r.URL.Path == "/sleep")
			case r.URL.Path == "/is_sleeping":
				fmt.Fprintf(w, `{"is_sleeping":%t}`, asleep.Load())
			case r.Method == http.MethodPost && asleep.Load():
				w.WriteHeader(http.StatusInternalServerError)
			default:
				p.ServeHTTP(w, r)
			}
		})
	}
	p.pass(0)
	p.up()
	return asleep
}

func TestConversationGoesOnWithAParkedModel(t *testing.T) {
	inBothShapes(t, func(w *world, start func() (*program, *program)) {
		own := w.storingPod("")
		asleep := parkable(own)
		spare := w.storingPod("").entry("spare")
		w.pooled("2", own.entry("m", "park: vllm", "idleTimeout: 5", "fallbackModel: spare"), spare)
		a, _ := start()
		w.pass(time.Second)
		id := a.respond(turn("m", ""))
		w.pass(time.Minute)
		require.True(w, asleep.Load())

		assert.Equal(w, "200", a.get(responsesPath+"/"+id).outcome())
		assert.True(w, asleep.Load(), "to read it takes no GPU")
		next := a.post(responsesPath, turn("m", id))
		assert.Equal(w, "200", next.outcome())
		assert.Equal(w, fmt.Sprintf("%q", own.addr), next.at("pod"))
	})
}

func TestServerThatDoesNotAnswerHoldsUpOnlyItsOwnModel(t *testing.T) {
	simulate(t, func(w *world) {
		mute := w.serve(func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/is_sleeping" {
				<-r.Context().Done()
			}
		})
		w.pooled("2", entry("mute", []*pod{{addr: mute}}, "park: vllm"), "model: b")
		a := w.activator()
		a.begin(chat("b"))
		w.pass(100 * time.Millisecond)
		assert.Equal(w, 1, a.keda("b").desired())
		assert.Equal(w, 1, a.keda("mute").desired())
	})
}

func TestRiseInDemandReachesTheScalerAtOnce(t *testing.T) {
	inBothShapes(t, func(w *world, start func() (*program, *program)) {
		w.models(w.pod(nil).entry("m", "window: 10", "capacityRPS: 1", "maxReplicas: 9"))
		a, s := start()
		a.ask("m")
		w.pass(20*time.Second + 100*time.Millisecond)
		for range 30 {
			a.ask("m")
		}
		w.pass(50 * time.Millisecond)
		assert.Equal(w, 3, s.keda("m").desired())
	})
}

func TestAdviceNamesThePoolWhereThatIsTheLimit(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(w.pod(working(time.Minute)).entry("m", "pool: main", "maxConcurrency: 1", "maxReplicas: 9"))
		a := w.activator(withPool("main=1"))
		for range 100 {
			a.begin(chat("m"))
		}
		w.pass(5 * time.Second)
		assert.Contains(w, a.model("m").Wait.Advice, "Add GPUs")
	})
}

func TestEvictedModelIsNotSaidToLackRoomInAnEmptyPool(t *testing.T) {
	simulate(t, func(w *world) {
		pods := map[string]*pod{"a": w.sleepingPod(nil), "b": w.sleepingPod(nil)}
		w.pooled("1", pods["a"].entry("a", "idleTimeout: 1h"), pods["b"].entry("b", "idleTimeout: 5"))
		a := w.activator()
		a.runNode(pods)
		a.use("a", "b")
		w.pass(time.Minute)
		require.Empty(w, a.status().Pools[0].Holders)
		assert.Contains(w, a.model("a").Reason, "its next request will wake it")
	})
}
