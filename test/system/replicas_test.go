package system

import (
	"context"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/rouse-scaler/rouse/internal/app"
	"github.com/rouse-scaler/rouse/internal/config"
	reportv1 "github.com/rouse-scaler/rouse/proto/rouse/report/v1"
)

func listeningAt(addr string) func(*app.Config) { return func(c *app.Config) { c.GRPCListen = addr } }

// A cable is an activator's way to one address. While it is cut, what is
// written to it vanishes, as in a partition.
type cable struct{ cut atomic.Bool }

type cableConn struct {
	net.Conn
	*cable
}

func (c cableConn) Write(p []byte) (int, error) {
	if c.cut.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func (c *cable) to(target string) func(*app.Config) {
	return func(cfg *app.Config) {
		dial := cfg.Network.Dial
		cfg.Network.Dial = func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := dial(ctx, network, addr)
			if err == nil && addr == target {
				conn = cableConn{conn, c}
			}
			return conn, err
		}
	}
}

func TestEveryScalerHasTheWholeCount(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(w.pod(nil).entry("m", "window: 10", "capacityRPS: 1"), `model: asleep`)
		var dns atomic.Pointer[[]string]
		dns.Store(&[]string{"one"})
		resolving := func(c *app.Config) {
			c.Network.Resolve = func(context.Context, string) ([]string, error) { return *dns.Load(), nil }
		}
		one := w.start(config.Scaler, listeningAt("one:1"))
		var activators []*program
		for range 3 {
			a := w.activator(reportingTo("scalers:1"), resolving)
			a.steadily("m", 500*time.Millisecond)
			activators = append(activators, a)
		}
		w.pass(12 * time.Second)
		one.keda("m").stays(6, 5*time.Second)
		assert.InDelta(w, 6, one.gauge("vllm_observed_rps", "m"), 0.3)
		assert.Equal(w, 3.0, one.metric("rouse_activators_reporting"))
		assert.NotRegexp(w, "vllm|rouse_desired_replicas|rouse_request_rate", activators[0].adminGet("/metrics").body)

		two := w.start(config.Scaler, listeningAt("two:1"))
		dns.Store(&[]string{"two", "one"})
		assert.Equal(w, 503, two.adminGet("/readyz").status)
		asleep := two.keda("asleep")
		pushes := asleep.listen()
		assert.Equal(w, 6, two.keda("m").desired(), "the very first answer is right")
		assert.Zero(w, asleep.desired())
		assert.Zero(w, pushes.n())
		assert.Equal(w, 200, two.adminGet("/readyz").status)

		dns.Store(&[]string{"two"})
		two.keda("m").stays(6, 5*time.Second)
		assert.Equal(w, 1.0, activators[0].metric("rouse_scalers_known"))
		assert.Zero(w, one.metric("rouse_activators_reporting"))
	})
}

func TestLostActivatorAgesOutAndIsNotCountedTwice(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(w.pod(working(time.Second)).entry("m", "window: 20", "capacityRPS: 0.5"))
		s := w.start(config.Scaler)
		var link cable
		a := w.activator(reportingTo(s.grpc), link.to(s.grpc))
		a.steadily("m", 500*time.Millisecond)
		keda := s.keda("m")
		w.pass(22 * time.Second)
		require.Equal(w, 4, keda.desired())

		link.cut.Store(true)
		keda.stays(4, 3*time.Second)
		w.pass(9 * time.Second)
		assert.Equal(w, 2, keda.desired(), "half of its window has gone by")
		assert.Equal(w, "200", a.ask("m").outcome())
		assert.Equal(w, 200, a.adminGet("/readyz").status)
		assert.Zero(w, a.metric("rouse_scalers_connected"))
		assert.Contains(w, strings.Join(a.status().Warnings, ""), "no scaler")
		assert.NotZero(w, a.logged("no scaler takes reports"))
		w.pass(9 * time.Second)
		assert.Zero(w, keda.desired())

		pushes := keda.listen()
		link.cut.Store(false)
		w.pass(15 * time.Second)
		assert.Equal(w, 1, pushes.n())
		keda.stays(4, 5*time.Second)
	})
}

func TestScalerThatHasHeardNothingShrinksNothing(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(entry("m", []*pod{w.pod(nil), w.pod(nil)}, "window: 5"), `model: asleep`)
		s := w.start(config.Scaler)
		s.keda("m").stays(2, 30*time.Second)
		assert.Zero(w, s.keda("asleep").desired())
	})
}

func TestOldAndNewAllInOneShareTheirCounts(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(w.pod(streaming(60, time.Second)).entry("long", "window: 5"),
			w.pod(nil).entry("busy", "window: 5", "capacityRPS: 1"),
			`model: asleep`)
		peering := func(c *app.Config) { c.ReportTo, c.DrainTimeout = []string{"old:1", "new:1"}, time.Hour }
		old := w.activator(listeningAt("old:1"), peering)
		stream, _ := old.begin(chatStream("long"))
		young := w.activator(listeningAt("new:1"), peering)
		young.steadily("busy", 500*time.Millisecond)
		old.shutDown()
		w.pass(10 * time.Second)

		for _, p := range []*program{old, young} {
			assert.Equal(w, 1, p.keda("long").desired())
			assert.Equal(w, 2, p.keda("busy").desired())
			assert.Equal(w, 2.0, p.gauge("rouse_desired_replicas", "busy"))
		}
		pushes := old.keda("asleep").listen()
		young.begin(chat("asleep"))
		w.pass(0)
		assert.NotZero(w, pushes.n())

		assert.Contains(w, (<-stream).body, "[DONE]")
		old.stop()
		w.pass(6 * time.Second)
		assert.Zero(w, young.keda("long").desired(), "the old one's last report said that the stream had ended")
	})
}

func TestMaxConcurrencyHoldsAcrossActivators(t *testing.T) {
	simulate(t, func(w *world) {
		const limit = 12
		pod := w.pod(working(310 * time.Millisecond))
		w.models(pod.entry("m", "maxConcurrency: 12"))
		s := w.start(config.Scaler)
		var activators [3]*program
		for i := range activators {
			activators[i] = w.activator(reportingTo(s.grpc))
			w.pass(300 * time.Millisecond)
		}

		for _, clients := range [][3]int{{30, 0, 0}, {30, 30, 30}, {0, 40, 2}, {0, 0, 20}} {
			ctx, cancel := context.WithCancel(w.Context())
			var wg sync.WaitGroup
			for i, n := range clients {
				for range n {
					wg.Go(func() {
						for ctx.Err() == nil {
							activators[i].do(ctx, "POST", chatPath, strings.NewReader(chat("m")))
						}
					})
				}
			}
			w.pass(3 * time.Second)
			pod.load()
			for range 6 {
				w.pass(500 * time.Millisecond)
				open, peak := pod.load()
				assert.LessOrEqual(w, peak, limit+len(activators), "clients %v", clients)
				assert.GreaterOrEqual(w, open, limit-len(activators), "clients %v", clients)
			}
			cancel()
			wg.Wait()
		}
	})
}

func TestReportsFromOtherReleases(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(`model: m, capacityRPS: 1`)
		s := w.start(config.Scaler)
		keda := s.keda("m")
		w.pass(3 * time.Second)
		stream := must(reportv1.NewReportServiceClient(w.grpcClient(s.grpc)).Report(w.Context()))
		send := func(sequence uint64, arrivals uint32) {
			demand := &reportv1.ModelDemand{Namespace: "default", Model: "m", InFlight: 1, Arrivals: []uint32{arrivals, 999}, ArrivalAgesMs: []uint64{0}}
			report := &reportv1.ReportRequest{Activator: "future", Sequence: sequence, Models: []*reportv1.ModelDemand{demand}}
			unknown := protowire.AppendString(protowire.AppendTag(nil, 99, protowire.BytesType), "news")
			demand.ProtoReflect().SetUnknown(unknown)
			report.ProtoReflect().SetUnknown(unknown)
			require.NoError(w, stream.Send(report))
			must(stream.Recv())
		}
		send(2, 90)
		assert.Equal(w, 3, keda.desired())
		send(1, 30)
		assert.Equal(w, 3, keda.desired(), "a report that was overtaken is ignored")
	})
}
