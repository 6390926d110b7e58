package system

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/app"
)

func (p *program) onHost(host, method, target, body string) reply {
	return p.raw(fmt.Sprintf("%s %s HTTP/1.1\r\nHost: %s\r\nContent-Length: %d\r\n\r\n%s", method, target, host, len(body), body))
}

// readAsAIBrix takes the last field of the first sample that holds the name.
func readAsAIBrix(page, metric string) string {
	for line := range strings.Lines(page) {
		if fields := strings.Fields(line); !strings.HasPrefix(line, "#") && strings.Contains(line, metric) {
			return fields[len(fields)-1]
		}
	}
	return "no such line"
}

func TestMirrorCountsAndForwardsNothing(t *testing.T) {
	simulate(t, func(w *world) {
		pod := w.sleepingPod(nil)
		w.models(pod.entry("m", "window: 10"), `name: web, hosts: web`)
		a := w.activator(func(c *app.Config) { c.Mirror, c.MaxBody = true, 1<<10 })
		pod.up()
		desired := func(name string) string {
			return readAsAIBrix(a.get("/metrics/default/"+name).body, "vllm:deployment_replicas")
		}
		assert.Equal(w, "0", desired("m"))

		for _, body := range []string{chat("unknown"), "{", "", chatOfSize("m", 2<<10)} {
			assert.Equal(w, "204", a.post(chatPath, body).outcome())
		}
		assert.Equal(w, "0", desired("m"))
		assert.NotContains(w, a.get("/metrics").body, "unknown")

		for range 20 {
			assert.Equal(w, "204", a.ask("m").outcome())
		}
		assert.Equal(w, "204", a.post(chatPath, chatOfSize("m", 2<<10), "model", "m").outcome())
		assert.Equal(w, "204", a.onHost("web-shadow:80", "GET", "/", "").outcome())
		assert.Equal(w, "3", desired("m"))
		assert.Equal(w, "1", desired("web"))
		assert.Empty(w, pod.requests())
		w.pass(10 * time.Second)
		assert.Equal(w, "0", desired("m"), "no wake timer keeps it up")
	})
}

func TestLongestRouteWins(t *testing.T) {
	simulate(t, func(w *world) {
		pods, entries := map[string]*pod{}, []string{}
		for name, route := range map[string]string{
			"exact":  `hosts: [App.example.com, other.test]`,
			"deeper": `hosts: app.example.com, pathPrefix: /admin/`,
			"wild":   `hosts: "*.example.com"`,
			"wilder": `hosts: "*.eu.example.com"`,
			"prefix": `pathPrefix: /docs, stripPrefix: true`,
			"longer": `pathPrefix: /docs/api`,
		} {
			pods[name] = w.pod(nil)
			entries = append(entries, pods[name].service(name, route))
		}
		w.models(entries...)
		a := w.activator(func(c *app.Config) { c.MaxBody = 1 << 10 })
		w.pass(0)
		for _, tc := range []struct{ host, target, want, seen string }{
			{"APP.example.com:8080", "/administer", "exact", "/administer"},
			{"app.example.com", "/docs/api", "exact", "/docs/api"},
			{"app.example.com", "/admin/users", "deeper", "/admin/users"},
			{"a.b.example.com", "/pause", "wild", "/pause"},
			{"a.eu.example.com", "/v1/upload", "wilder", "/v1/upload"},
			{"x", "/docs/a%2Fb?q=1", "prefix", "/a%2Fb?q=1"},
			{"x", "/docs", "prefix", "/"},
			{"a.example.com", "/docs/api/v1", "longer", "/docs/api/v1"},
		} {
			body := "{" + strings.Repeat("not JSON, and larger than --max-body", 100)
			require.Equal(w, pods[tc.want].addr, a.onHost(tc.host, "POST", tc.target, body).body, "%+v", tc)
			assert.Equal(w, tc.seen, pods[tc.want].last().RequestURI)
			assert.Equal(w, body, pods[tc.want].last().body)
		}
		assert.Equal(w, forbidden, a.onHost("example.com", "GET", "/docsy", "").outcome())
		assert.Equal(w, "[]", a.get("/v1/models").at("data"))

		before := a.gauge("rouse_request_rate", "prefix")
		assert.Equal(w, pods["prefix"].addr, a.get("/docs/health").body)
		assert.Equal(w, before, a.gauge("rouse_request_rate", "prefix"))
	})
}

func TestRoutesCannotCaptureOthersTraffic(t *testing.T) {
	simulate(t, func(w *world) {
		llama, site, thief := w.pod(nil), w.pod(nil), w.pod(nil)
		w.models(llama.entry("llama", anyRoute), site.service("site", "hosts: site.test"),
			thief.service("wild", "namespace: evil", `hosts: "*"`),
			thief.entry("llama", "namespace: evil", "hosts: llm.test"),
			thief.service("login", "namespace: evil", "hosts: site.test", "pathPrefix: /login"))
		a := w.activator(func(c *app.Config) { c.MaxBody = 1 << 10 })
		for _, host := range []string{"anything", "llm.test"} {
			assert.Equal(w, llama.addr, a.onHost(host, "POST", chatPath, chat("llama")).body)
			assert.Equal(w, llama.addr, a.onHost(host, "POST", "/v2/models/llama/infer", "").body)
			assert.Equal(w, llama.addr, a.onHost(host, "GET", "/custom?model=llama", "").body)
			assert.Contains(w, a.onHost(host, "GET", "/v1/models", "").body, "llama")
			assert.Contains(w, a.onHost(host, "GET", "/readyz", "").body, "ok")
		}
		assert.Equal(w, llama.addr, a.onHost("anything", "POST", "/api/chat", chat("llama:latest")).body)
		assert.Equal(w, llama.addr, a.onHost("anything", "POST", "/custom", chat("llama")).body)
		assert.Equal(w, "413 body_too_large", a.post(chatPath, chatOfSize("llama", 4<<10)).outcome())
		assert.Equal(w, site.addr, a.onHost("site.test", "GET", "/login", "").body)
		assert.Empty(w, thief.requests())
		assert.Equal(w, 1.0, a.metric(`rouse_name_conflicts{model_name="login",namespace="evil"}`))

		large := chatOfSize("unknown", 4<<10)
		assert.Equal(w, thief.addr, a.do(w.Context(), "POST", "/upload", io.MultiReader(strings.NewReader(large))).body)
		assert.Equal(w, large, thief.last().body, "a body that was searched in vain still arrives whole")
	})
}

// gauges is a pod whose /metrics shows a number of waiting requests. A
// negative number makes it hang.
func gauges(waiting *atomic.Int64) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if n := waiting.Load(); r.URL.Path != "/metrics" {
			return
		} else if n < 0 {
			<-r.Context().Done()
		} else {
			fmt.Fprintf(w, "# TYPE vllm:num_requests_waiting gauge\nvllm:num_requests_waiting{engine=\"0\"} %d\nvllm:num_requests_waiting_total 999\n", n)
		}
	}
}

func TestPodMetricSizesOnlyAModelThatIsAwake(t *testing.T) {
	inBothShapes(t, func(w *world, start func() (*program, *program)) {
		var one, two atomic.Int64
		w.models(entry("m", []*pod{w.pod(gauges(&one)), w.pod(gauges(&two)), w.sleepingPod(nil)},
			"window: 10", "podMetric: 'vllm:num_requests_waiting'", "podMetricTarget: 4"))
		a, s := start()
		keda := s.keda("m")
		stop := a.steadily("m", 2*time.Second)
		w.pass(11 * time.Second)
		assert.Equal(w, 1, keda.desired())

		one.Store(9)
		two.Store(8)
		w.pass(6 * time.Second)
		assert.Equal(w, 5, keda.desired())

		two.Store(-1)
		began := time.Now()
		keda.stays(5, 15*time.Second)
		assert.Equal(w, 15*time.Second, time.Since(began), "no answer waited for the pod")
		assert.Contains(w, strings.Join(s.status().Models[0].Warnings, ""), "cannot read podMetric")

		stop()
		w.pass(11 * time.Second)
		assert.Zero(w, keda.desired())
	})
}

func TestVariantsShareAModelByCost(t *testing.T) {
	inBothShapes(t, func(w *world, start func() (*program, *program)) {
		small, large := w.sleepingPod(nil), w.sleepingPod(nil)
		w.models(small.entry("m", "name: small", "aliases: lora", "window: 10", "cost: 2", "capacityRPS: 1"),
			large.entry("m", "name: large", "window: 10", "cost: 5", "capacityRPS: 4", "servedName: m-large"))
		a, s := start()
		onSmall, onLarge := s.keda("small"), s.keda("large")
		mix := func() [2]int { return [2]int{onSmall.desired(), onLarge.desired()} }
		pushes := onLarge.listen()

		answer, _ := a.begin(chat("m"))
		w.pass(0)
		assert.Equal(w, [2]int{1, 0}, mix())
		small.up()
		assert.Equal(w, "200", (<-answer).outcome())
		assert.Zero(w, pushes.n())

		stop := a.steadily("m", time.Second/4)
		w.pass(12 * time.Second)
		assert.Equal(w, [2]int{1, 1}, mix(), "the small one stays until the large one is ready")
		assert.NotZero(w, pushes.n())
		assert.Equal(w, 2.0, s.gauge("rouse_desired_replicas", "m"))
		large.up()
		w.pass(2 * time.Second)
		assert.Equal(w, [2]int{0, 1}, mix())

		before := len(small.requests()) + len(large.requests())
		fromSmall := len(small.requests())
		w.pass(25 * time.Second)
		require.Equal(w, 100, len(small.requests())+len(large.requests())-before)
		assert.InDelta(w, 20, len(small.requests())-fromSmall, 2, "while both are up, traffic goes by capacity")
		assert.Equal(w, chat("m-large"), large.last().body)
		assert.Equal(w, chat("m"), small.last().body)

		stop()
		for range 3 {
			a.ask("lora")
		}
		assert.Equal(w, chat("lora"), large.last().body, "an alias is never renamed")
		onLarge.stays(1, 9*time.Second) // A falling rate does not swap one for the other.
		assert.Zero(w, onSmall.desired())
		w.pass(2 * time.Second)
		assert.Equal(w, [2]int{0, 0}, mix())
	})
}

func TestRoleWakesAndSleepsWithItsLeader(t *testing.T) {
	inBothShapes(t, func(w *world, start func() (*program, *program)) {
		var waiting atomic.Int64
		decode := w.sleepingPod(nil)
		prefill := w.sleepingPod(gauges(&waiting))
		w.models(decode.entry("m", "capacityRPS: 1", "window: 5"),
			prefill.entry("m", "name: prefill", "follows: m", "minRatio: 0.5", "maxRatio: 2",
				"podMetric: 'vllm:num_requests_waiting'", "podMetricTarget: 1"))
		a, s := start()
		role := s.keda("prefill")
		pushes := role.listen()
		assert.Zero(w, role.desired())

		stop := a.steadily("m", time.Second/3)
		w.pass(0)
		assert.NotZero(w, pushes.n(), "it is woken at the same moment")
		decode.up()
		prefill.up()
		for _, tc := range [][2]int64{{0, 2}, {4, 4}, {50, 6}} {
			waiting.Store(tc[0])
			w.pass(7 * time.Second)
			assert.Equal(w, 3, s.keda("m").desired())
			assert.EqualValues(w, tc[1], role.desired())
		}
		assert.Equal(w, "404 model_not_found", a.ask("prefill").outcome())
		stop()
		w.pass(6 * time.Second)
		assert.Zero(w, role.desired())
	})
}
