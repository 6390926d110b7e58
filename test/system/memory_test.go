package system

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/andybalholm/brotli"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/rouse-scaler/rouse/internal/app"
	"github.com/rouse-scaler/rouse/internal/model"
)

func buffering(size model.Size) func(*app.Config) {
	return func(c *app.Config) { c.MaxBuffered = size }
}

// stall sends the start of an upload, and leaves its connection open.
func (p *program) stall(target string, declared, sent int) {
	conn := p.dial(p.traffic)
	go func() {
		_, _ = fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n{%s", target, declared, strings.Repeat(" ", sent-1))
		_, _ = io.Copy(io.Discard, conn)
	}()
}

func TestUploadsThatStallShutNoOneOut(t *testing.T) {
	const budget = 4 << 20
	for name, tc := range map[string]struct {
		target                  string
		uploads, declared, sent int
	}{
		"promises":               {chatPath, 256, 64 << 10, 1},
		"small and nearly whole": {chatPath, 128, 64 << 10, 63 << 10},
		"large":                  {chatPath, 7, 1 << 20, 600 << 10},
		"streamed to a pod":      {"/v2/models/m/infer", 128, 1 << 20, 1},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(w *world) {
				w.models(w.pod(nil).entry("m"))
				a := w.activator(buffering(budget))
				for range tc.uploads {
					a.stall(tc.target, tc.declared, tc.sent)
					w.pass(time.Millisecond)
				}
				w.pass(time.Second)
				assert.LessOrEqual(w, a.metric("rouse_buffered_bytes"), float64(budget))
				assert.Equal(w, "200", a.ask("m").outcome())
				assert.Equal(w, "200", a.post(chatPath, chatOfSize("m", 200_000)).outcome())
				w.pass(2 * bodyStall)
				assert.True(w, a.quiet("m"))
			})
		})
	}
}

func TestSleepingModelsGiveWayToAWarmOne(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(w.pod(nil).entry("warm"), "model: s0", "model: s1", "model: s2", "model: s3", "model: s4")
		a := w.activator(buffering(2 << 20))
		var answers []<-chan reply
		for i := range 200 {
			answer, _ := a.begin(chatOfSize(fmt.Sprint("s", i%5), 20_000))
			answers = append(answers, answer)
			w.pass(time.Millisecond)
		}
		assert.Greater(w, a.metric("rouse_buffered_bytes"), float64(2<<20*15/16-50_000))
		assert.Equal(w, "200", a.post(chatPath, chatOfSize("warm", 200_000)).outcome())
		w.pass(0)
		for i := range 5 {
			assert.Empty(w, answers[i], "the oldest keep their place")
			assert.InDelta(w, 18, a.gauge("rouse_requests_held", fmt.Sprint("s", i)), 2)
		}
		assert.Equal(w, "429 queue_full", (<-answers[150]).outcome())
	})
}

func TestSleepingModelsDoNotCutAWarmOnesRequests(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(w.pod(working(20*time.Second)).entry("warm"), "model: s0", "model: s1", "model: s2", "model: s3")
		a := w.activator(buffering(2 << 20))
		var running []<-chan reply
		for range 20 {
			answer, _ := a.begin(chatOfSize("warm", 50_000))
			running = append(running, answer)
		}
		for i := range 40 {
			w.pass(time.Millisecond)
			a.begin(chatOfSize(fmt.Sprint("s", i%4), 50_000))
		}
		for _, answer := range running {
			assert.Equal(w, "200", (<-answer).outcome())
		}
	})
}

func TestRefusedUploadsHoldNoRoom(t *testing.T) {
	simulate(t, func(w *world) {
		w.models("model: m")
		a := w.activator()
		a.stall("/v2/models/unknown/infer?"+strings.Repeat("x", 20_000), 100, 1)
		w.pass(time.Second)
		assert.Zero(w, a.metric("rouse_buffered_bytes"))
	})
}

func TestHeldCallsAreCountedAndBlockNoOther(t *testing.T) {
	simulate(t, func(w *world) {
		warm, sleeping := w.sleepingPod(nil), w.sleepingPod(nil)
		server := grpc.NewServer(grpc.UnknownServiceHandler(echoGRPC))
		w.Cleanup(server.Stop)
		go func() { _ = server.Serve(must(w.network.Listen(warm.addr))) }()
		w.models(warm.entry("warm"), sleeping.entry("sleeping"))
		a := w.activator()
		conn := w.grpcClient(a.traffic)
		call := func(ctx context.Context, name string, size int) error {
			return conn.Invoke(metadata.AppendToOutgoingContext(ctx, "model", name), "/tei.v1.Embed/Embed",
				wrapperspb.String(strings.Repeat("x", size)), new(wrapperspb.StringValue))
		}

		var held sync.WaitGroup
		for i := range 300 { // Go's usual limit for one connection is 250.
			held.Go(func() { assert.NoError(w, call(w.Context(), "sleeping", max(30_000, 1_100_000-i*1_100_000))) })
		}
		w.pass(2 * time.Second)
		assert.EqualValues(w, 300*64<<10, a.metric("rouse_buffered_bytes"))
		soon, cancel := context.WithTimeout(w.Context(), time.Second)
		defer cancel()
		assert.NoError(w, call(soon, "warm", 500_000))

		go func() { _ = server.Serve(must(w.network.Listen(sleeping.addr))) }()
		held.Wait()
		w.pass(0)
		assert.True(w, a.quiet("sleeping"))
	})
}

func TestTinyBodiesThatDecodeToMuchTakeTurns(t *testing.T) {
	var bomb bytes.Buffer
	encoder := brotli.NewWriterOptions(&bomb, brotli.WriterOptions{Quality: 2, LGWin: 24})
	must(io.WriteString(encoder, chatOfSize("m", 1<<20)))
	require.NoError(t, encoder.Close())

	w := onLoopback(t)
	w.models(w.pod(nil).entry("m"))
	a := w.activator(buffering(8 << 20)) // Room for the decoders and the output of two.
	var wg sync.WaitGroup
	for range 12 {
		wg.Go(func() { assert.Equal(t, "200", a.post(chatPath, bomb.String(), "Content-Encoding", "br").outcome()) })
	}
	wg.Wait()
	w.eventually("the memory is given back", func() bool { return a.quiet("m") })
}

func TestLargeHeadersAreCounted(t *testing.T) {
	simulate(t, func(w *world) {
		w.models("model: m")
		a := w.activator()
		go a.post(chatPath, chat("m"), "Cookie", strings.Repeat("x", 60_000))
		w.pass(0)
		assert.Greater(w, a.metric("rouse_buffered_bytes"), 60_000.0)
	})
}

// This needs real sockets, which can be closed in one direction.
func TestTunnelEndsSoonAfterThePodHasGone(t *testing.T) {
	t.Parallel()
	w := onLoopback(t)
	addr := w.serve(func(rw http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") == "" {
			return
		}
		if conn, _, err := http.NewResponseController(rw).Hijack(); assert.NoError(t, err) {
			_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\nbye")
			_ = conn.Close()
		}
	})
	w.models(entry("m", []*pod{{addr: addr}}))
	a := w.activator()
	client := w.dial(a.traffic)
	must(io.WriteString(client, "GET /v1/realtime?model=m HTTP/1.1\r\nHost: x\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"))
	assert.Contains(t, string(must(io.ReadAll(client))), "bye")
	w.eventually("the request has ended, though the client keeps its socket", func() bool { return a.quiet("m") })
}

func TestFloodOfUnknownNamesGetsFewSuggestions(t *testing.T) {
	simulate(t, func(w *world) {
		var entries []string
		for i := range 1000 {
			entries = append(entries, fmt.Sprintf("model: llama-%04d", i))
		}
		w.models(entries...)
		a := w.activator()
		suggested := 0
		for range 100 {
			got := a.ask("lama-0001")
			require.Equal(w, "404 model_not_found", got.outcome())
			suggested += strings.Count(got.body, "Did you mean")
		}
		assert.Equal(w, 50, suggested)
		w.pass(time.Second)
		assert.Contains(w, a.ask("lama-0001").body, "llama-0001")
	})
}
