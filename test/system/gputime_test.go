package system

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/app"
	"github.com/rouse-scaler/rouse/internal/config"
)

var gpuSecondsSeries = regexp.MustCompile(`(?m)^rouse_gpu_seconds_total{.*tenant="(.+)"} (.+)$`)

// gpuSeconds are by tenant.
type gpuSeconds map[string]float64

// add scrapes some processes, and sums their series.
func (g gpuSeconds) add(processes ...*program) gpuSeconds {
	for _, p := range processes {
		for _, series := range gpuSecondsSeries.FindAllStringSubmatch(p.adminGet("/metrics").body, -1) {
			g[series[1]] += must(strconv.ParseFloat(series[2], 64))
		}
	}
	return g
}

func (g gpuSeconds) sum() (seconds float64) {
	for _, part := range g {
		seconds += part
	}
	return seconds
}

func TestGPUTimeIsSharedByTimeOnThePods(t *testing.T) {
	for name, apart := range shapes {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(w *world) {
				pods := []*pod{w.pod(working(100 * time.Second)), w.pod(working(100 * time.Second))}
				w.models(entry("m", pods, "gpus: 4"), w.pod(nil).service("web", "pathPrefix: /web"))
				began := time.Now()
				a, s := w.startWith(apart, w.withKeys("sk-a tenant=a\nsk-b tenant=b"))
				w.pass(10 * time.Second)
				<-a.askAs("sk-a", "m") // It has one pod, and the other is idle.
				a.burst("sk-a", 1)
				a.burst("sk-b", 3) // One of these shares a's pod.
				w.pass(50 * time.Second)
				assert.InDelta(w, 300, gpuSeconds{}.add(s)["b"], 20, "a request counts before it has ended")
				w.pass(time.Minute)

				got := gpuSeconds{}.add(s)
				assert.InDelta(w, 600, got["a"], 10)
				assert.InDelta(w, 600, got["b"], 10)
				assert.InEpsilon(w, 8*time.Since(began).Seconds(), got.sum(), 0.01)
				usage := s.workload("m").Usage
				assert.InDelta(w, 600, usage[2].GPUSeconds, 10)
				usage[2].GPUSeconds = 0
				assert.Equal(w, status.Usage{Tenant: "b", Requests: 3}, usage[2])
				assert.Empty(w, s.workload("web").Usage, "nothing says that it has a GPU")
			})
		})
	}
}

func TestGPUTimeAddsUpAcrossRestarts(t *testing.T) {
	simulate(t, func(w *world) {
		pods := []*pod{w.pod(streaming(4, time.Second)), w.pod(streaming(4, time.Second))}
		w.models(entry("m", pods))
		keys := w.withKeys("sk-a tenant=a\nsk-b tenant=b")
		addrs := []string{"first:1", "second:1"}
		scaler := func(i int) *program { return w.start(config.Scaler, listeningAt(addrs[i])) }
		activator := func() *program { return w.activator(keys, reportingTo(addrs...)) }
		began := time.Now()
		scalers := []*program{scaler(0), scaler(1)}
		activators := []*program{activator(), activator()}
		total := gpuSeconds{}
		var sentByA, sentByB float64
		traffic := func() {
			light := w.crowd(0.25, call{key: "sk-a"}, activators...)
			heavy := w.crowd(0.75, call{key: "sk-b"}, activators...)
			w.pass(time.Minute)
			light.stop()
			heavy.stop()
			sentByA += float64(light.ended.Load())
			sentByB += float64(heavy.ended.Load())
		}
		stop := func(p *program) {
			total.add(p)
			p.stop()
		}

		for i := range 2 {
			traffic()
			stop(scalers[i])
			stop(activators[i])
			w.pass(10 * time.Second)
			scalers[i], activators[i] = scaler(i), activator()
		}
		traffic()
		stop(scalers[0])
		stop(scalers[1])
		w.pass(20 * time.Second)
		last := scaler(1)
		traffic()

		total.add(last)
		want := 2 * time.Since(began).Seconds()
		w.Logf("%v, which is %.1f of %.1f", total, total.sum(), want)
		assert.InEpsilon(w, want, total.sum(), 0.02)
		// Requests that share a pod each cost less, so time follows their count only roughly.
		assert.InEpsilon(w, sentByB/sentByA, total["b"]/total["a"], 0.2)
	})
}

func TestIdleTimeIsThatOfAllActivators(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(w.pod(streaming(1, time.Second)).entry("m", "capacityRPS: 10"))
		reporting := func(c *app.Config) { c.ReportTo = []string{"first:1", "second:1"} }
		first := w.activator(reporting, listeningAt("first:1"))
		second := w.activator(reporting, listeningAt("second:1"))
		began := time.Now()
		w.crowd(1, call{}, first, second)
		w.pass(20 * time.Minute)
		got := gpuSeconds{}.add(first, second)
		assert.InEpsilon(w, time.Since(began).Seconds(), got.sum(), 0.01)
		assert.InDelta(w, 0.37, got["(idle)"]/got.sum(), 0.04, "random arrivals leave it idle for 1/e of the time")
	})
}

func TestTenantsSeriesAreBounded(t *testing.T) {
	simulate(t, func(w *world) {
		var keys strings.Builder
		for i := range 60 {
			fmt.Fprintf(&keys, "sk-%d tenant=t%d\n", i, i)
		}
		w.models(w.pod(streaming(2, time.Millisecond)).entry("m"), "model: cold, holdTimeout: 1")
		a := w.activator(w.withKeys(keys.String()))
		for i := range 60 {
			<-a.askAs(fmt.Sprint("sk-", i), "m")
		}
		<-a.askAs("sk-7", "cold")
		w.pass(0)

		const timed = "rouse_tenant_time_to_first_token_seconds_count"
		of := func(metric, name, tenant string) float64 {
			return a.metric(fmt.Sprintf(`%s{model_name=%q,namespace="default",tenant=%q}`, metric, name, tenant))
		}
		assert.Equal(w, 51, strings.Count(a.adminGet("/metrics").body, timed))
		assert.Equal(w, 10.0, of(timed, "m", "(other)"))
		assert.Equal(w, 1.0, of("rouse_tenant_requests_total", "m", "t59"))
		assert.Zero(w, of("rouse_tenant_errors_total", "m", "t7"))
		assert.Equal(w, 1.0, of("rouse_tenant_errors_total", "cold", "t7"))
	})
}

func TestNewScalerNeitherCountsTwiceNorBillsThePast(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(w.pod(working(30 * time.Second)).entry("m"))
		began := time.Now()
		old := w.start(config.Scaler, listeningAt("old:1"))
		a := w.activator(reportingTo("new:1", "old:1"))
		w.activator(reportingTo("old:1")) // It has yet to find the new one.
		a.ask("m")
		fresh := w.start(config.Scaler, listeningAt("new:1"))
		w.pass(time.Minute)
		total := gpuSeconds{}.add(old, fresh)
		old.stop()
		fresh.stop()
		w.pass(2 * time.Minute)
		last := w.start(config.Scaler, listeningAt("old:1"))
		w.pass(10 * time.Second)

		assert.InEpsilon(w, time.Since(began).Seconds(), total.add(last).sum(), 0.02)
		assert.InDelta(w, 30, total["default"], 4)
	})
}
