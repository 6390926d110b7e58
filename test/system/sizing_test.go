package system

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	"github.com/rouse-scaler/rouse/internal/app"
)

// byRate is --capacity-rps=1.
func byRate(c *app.Config) { c.Models.CapacityRPS = 1 }

func TestMeasuredLoadRisesAtOnceAndFallsSlowly(t *testing.T) {
	inBothShapes(t, func(w *world, start func() (*program, *program)) {
		var pods []*pod
		for range 3 {
			pods = append(pods, w.pod(working(2*time.Second)))
		}
		w.models(entry("m", pods, "window: 10", "maxConcurrency: 5"))
		a, s := start()
		keda := s.keda("m")
		a.steadily("m", 500*time.Millisecond)
		w.pass(12 * time.Second)
		assert.Equal(w, 1, keda.desired(), "4 requests at a time")

		stop := a.steadily("m", 250*time.Millisecond)
		w.pass(3 * time.Second)
		assert.Equal(w, 3, keda.desired(), "what is in flight counts before the window has filled")
		keda.stays(3, 12*time.Second)
		assert.Contains(w, s.status().Models[0].Reason, "s each")
		stop()
		keda.stays(3, 55*time.Second)
		w.pass(140 * time.Second)
		assert.Equal(w, 1, keda.desired())
	})
}

func TestBatchThatOutlastsItsWindowStillScalesUp(t *testing.T) {
	simulate(t, func(w *world) {
		pod := w.sleepingPod(working(20 * time.Second))
		w.models(pod.entry("m", "maxConcurrency: 2"))
		a := w.activator()
		for range 40 {
			a.begin(chat("m"))
		}
		w.pass(0)
		keda := a.keda("m")
		keda.stays(2, time.Minute) // A guess, as nothing is known yet of what a request takes.
		pod.up()
		w.pass(20 * time.Second)
		keda.stays(4, 30*time.Second)
	})
}

func TestLoggedCauseIsThatOfMostOfTheWait(t *testing.T) {
	simulate(t, func(w *world) {
		pod := w.sleepingPod(working(time.Minute))
		w.models(pod.entry("m", "maxConcurrency: 1"))
		path := w.file + ".log"
		a := w.activator(func(c *app.Config) { c.AccessLog = path })
		first, _ := a.begin(chat("m"))
		second, _ := a.begin(chat("m"))
		w.pass(5 * time.Second)
		pod.up()
		<-first
		<-second
		w.pass(5 * time.Second)
		causes := gjson.Get(string(must(os.ReadFile(path))), "..#.wait_cause").Raw
		assert.Equal(w, `["loading","busy"]`, causes)
	})
}

func TestAccessLog(t *testing.T) {
	simulate(t, func(w *world) {
		pod := w.sleepingPod(working(1500 * time.Millisecond))
		w.models(pod.entry("m"), `model: never, holdTimeout: 2`)
		path := filepath.Join(w.TempDir(), "access.log")
		w.write(path, "kept\n")
		a := w.activator(func(c *app.Config) { c.AccessLog = path })
		time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
		time.AfterFunc(250*time.Millisecond, pod.up)
		a.post(chatPath+"?secret", `{"prompt":"secret","model":"m"}`, "X-Request-Id", "a")
		a.post(chatPath, chat("never"), "X-Request-Id", "b")
		a.ask("unknown")
		a.stop()
		assert.Equal(w, `kept
{"v":1,"time":"2000-01-01T00:00:01Z","namespace":"default","model":"m","status":200,"held":0.3,"duration":1.5,`+
			`"tenant":"default","request_id":"a","workload":"m","pod":"`+pod.addr+`","wait_cause":"loading"}
{"v":1,"time":"2000-01-01T00:00:02.8Z","namespace":"default","model":"never","status":503,"held":2,`+
			`"tenant":"default","request_id":"b","wait_cause":"loading"}
`, string(must(os.ReadFile(path))))
	})
}

func TestEmptyQueueDoesNotShrinkAModelOfTheRightSize(t *testing.T) {
	simulate(t, func(w *world) {
		var waiting, running atomic.Int64
		gauges := func(rw http.ResponseWriter, _ *http.Request) {
			fmt.Fprintln(rw, "vllm:num_requests_waiting", waiting.Load())
			fmt.Fprintln(rw, "vllm:num_requests_running", running.Load())
		}
		w.models(entry("m", []*pod{w.pod(gauges), w.pod(gauges), w.pod(gauges)},
			"podMetric: 'vllm:num_requests_waiting'", "podMetricTarget: 4", "capacityRPS: 20"))
		a := w.activator()
		keda := a.keda("m")
		a.steadily("m", time.Second)
		for _, each := range []struct {
			waiting, running int64
			want             int
		}{{0, 8, 3}, {4, 8, 3}, {0, 6, 3}, {0, 4, 2}, {0, 1, 1}} {
			waiting.Store(each.waiting)
			running.Store(each.running)
			w.pass(time.Minute)
			assert.Equal(w, each.want, keda.desired(), each)
		}
	})
}
