package system

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/rouse-scaler/rouse/internal/app"
	"github.com/rouse-scaler/rouse/internal/proxy/tracing"
)

// A collector takes OTLP over either protocol.
type collector struct {
	collectorpb.UnimplementedTraceServiceServer
	mu    sync.Mutex
	text  string
	spans map[string]*tracepb.Span
}

func (c *collector) Export(_ context.Context, req *collectorpb.ExportTraceServiceRequest) (*collectorpb.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.text += req.String()
	for _, span := range req.GetResourceSpans()[0].GetScopeSpans()[0].GetSpans() {
		c.spans[span.GetName()] = span
	}
	return &collectorpb.ExportTraceServiceResponse{}, nil
}

func (c *collector) listen(w *world, protocol string) string {
	if protocol == "grpc" {
		server, listener := grpc.NewServer(), must(w.network.Listen(anyPort))
		collectorpb.RegisterTraceServiceServer(server, c)
		go func() { _ = server.Serve(listener) }()
		w.Cleanup(server.Stop)
		return listener.Addr().String()
	}
	return w.serve(func(_ http.ResponseWriter, r *http.Request) {
		var req collectorpb.ExportTraceServiceRequest
		if assert.NoError(w, proto.Unmarshal(must(io.ReadAll(r.Body)), &req)) {
			must(c.Export(r.Context(), &req))
		}
	})
}

func TestHoldIsASpanInTheClientsTrace(t *testing.T) {
	for _, protocol := range []string{"http/protobuf", "grpc"} {
		t.Run(protocol, func(t *testing.T) {
			w, c := onLoopback(t), &collector{spans: map[string]*tracepb.Span{}}
			t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://"+c.listen(w, protocol))
			t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
			t.Setenv("OTEL_SERVICE_NAME", "front-door")
			pod := w.pod(withUsage)
			pod.health.Store(http.StatusServiceUnavailable)
			w.models(pod.entry("m"))
			a := w.activator(func(c *app.Config) { c.Tracer = must(tracing.FromEnv(t.Context(), "test")) })

			const traceID, clientSpan = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
			answer := make(chan reply)
			go func() {
				answer <- a.post(chatPath+"?key=secret", `{"model":"m","prompt":"secret"}`, "Traceparent", "00-"+traceID+"-"+clientSpan+"-01")
			}()
			w.eventually("it is held", func() bool { return a.gauge("rouse_requests_held", "m") == 1 })
			pod.health.Store(http.StatusOK)
			require.Equal(t, "200", (<-answer).outcome())
			a.stop()

			c.mu.Lock()
			defer c.mu.Unlock()
			require.Len(t, c.spans, 3)
			request, hold, forward := c.spans["request m"], c.spans["hold"], c.spans["forward"]
			assert.Equal(t, clientSpan, fmt.Sprintf("%x", request.GetParentSpanId()))
			assert.Equal(t, request.GetSpanId(), hold.GetParentSpanId())
			assert.Equal(t, "loading", hold.GetAttributes()[0].GetValue().GetStringValue())
			assert.LessOrEqual(t, hold.GetEndTimeUnixNano(), forward.GetStartTimeUnixNano())
			assert.Equal(t, fmt.Sprintf("00-%s-%x-01", traceID, forward.GetSpanId()), pod.last().Header.Get("Traceparent"))
			numbers := map[string]int64{}
			for _, a := range request.GetAttributes() {
				numbers[a.GetKey()] = a.GetValue().GetIntValue()
			}
			assert.Subset(t, numbers, map[string]int64{"gen_ai.usage.input_tokens": 20, "gen_ai.usage.output_tokens": 7, "gen_ai.usage.cache_read.input_tokens": 16})
			assert.Contains(t, c.text, "front-door")
			assert.NotContains(t, c.text, "secret")
		})
	}
}

func TestBrokenAnswerIsAnErrorInTheTrace(t *testing.T) {
	w, c := onLoopback(t), &collector{spans: map[string]*tracepb.Span{}}
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://"+c.listen(w, "http/protobuf"))
	w.models(w.pod(breaksOff("text/event-stream", "data: {}\n\n")).entry("m"))
	a := w.activator(func(c *app.Config) { c.Tracer = must(tracing.FromEnv(t.Context(), "test")) })
	require.Error(t, a.ask("m").err)
	a.stop()

	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range []string{"request m", "forward"} {
		assert.Equal(t, tracepb.Status_STATUS_CODE_ERROR, c.spans[name].GetStatus().GetCode(), name)
	}
}

func TestCallToARemoteIsASpanThatTheRemoteIsNotToldOf(t *testing.T) {
	w, c := onLoopback(t), &collector{spans: map[string]*tracepb.Span{}}
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://"+c.listen(w, "http/protobuf"))
	remote := w.hosted(answersAsRemote)
	w.models("model: m, " + withRemote)
	tracer := must(tracing.FromEnv(t.Context(), "test"))
	a := w.activator(w.remotes(remote.url), func(c *app.Config) { c.Tracer = tracer })
	require.Equal(t, "200", a.ask("m").outcome())
	a.stop()

	c.mu.Lock()
	defer c.mu.Unlock()
	require.Contains(t, c.spans, "remote")
	assert.Equal(t, c.spans["request m"].GetSpanId(), c.spans["remote"].GetParentSpanId())
	calls, _ := remote.seen()
	assert.NotContains(t, calls[0].Header, "Traceparent")
}
