// Package tracing describes requests to OpenTelemetry. A nil *Tracer makes nil
// *Spans, whose methods do nothing, so that tracing costs nothing when it is off.
package tracing

import (
	"context"
	"net/http"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/model/wait"
)

// A Tracer sends spans to a collector, in the background.
type Tracer struct {
	provider   *sdk.TracerProvider
	tracer     trace.Tracer
	propagator propagation.TextMapPropagator
}

// Close sends what is left.
func (t *Tracer) Close(ctx context.Context) error { return t.provider.Shutdown(ctx) }

// A Span is a request, or a part of one.
type Span struct {
	*Tracer
	span trace.Span
}

// Request starts the span of a request for a model, within the client's trace
// if it has one. Nothing of the query or the body goes into it.
func (t *Tracer) Request(r *http.Request, id string, key model.Key, arrived time.Time) *Span {
	if t == nil {
		return nil
	}
	ctx := t.propagator.Extract(r.Context(), propagation.HeaderCarrier(r.Header))
	_, span := t.tracer.Start(ctx, "request "+key.Name, trace.WithSpanKind(trace.SpanKindServer), trace.WithTimestamp(arrived), trace.WithAttributes(
		attribute.String("http.request.method", r.Method),
		attribute.String("url.path", r.URL.EscapedPath()),
		attribute.String("gen_ai.request.model", key.Name),
		attribute.String("rouse.namespace", key.Namespace),
		attribute.String("rouse.request_id", id),
	))
	return &Span{t, span}
}

// Hold starts the span of a wait for a pod.
func (s *Span) Hold() *Span {
	if s == nil {
		return nil
	}
	_, child := s.child("hold")
	return child
}

// Waited notes the cause of a hold.
func (s *Span) Waited(cause wait.Cause) {
	if s != nil {
		s.span.SetAttributes(attribute.String("rouse.wait.cause", string(cause)))
	}
}

// Timed records a stream's time to its first token and for each further one, of which zero stands for none.
func (s *Span) Timed(firstToken, perToken time.Duration) {
	if s != nil && firstToken > 0 {
		s.span.SetAttributes(attribute.Float64("rouse.time_to_first_token", firstToken.Seconds()))
	}
	if s != nil && perToken > 0 {
		s.span.SetAttributes(attribute.Float64("rouse.time_per_output_token", perToken.Seconds()))
	}
}

// Forward starts the span of one try on a pod, and names it in the headers.
func (s *Span) Forward(addr string, h http.Header) *Span {
	if s == nil {
		return nil
	}
	ctx, child := s.child("forward", trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(attribute.String("server.address", addr)))
	s.propagator.Inject(ctx, propagation.HeaderCarrier(h))
	return child
}

// Remote starts the span of a call to a remote, which is told nothing of the trace.
func (s *Span) Remote(name string) *Span {
	if s == nil {
		return nil
	}
	_, child := s.child("remote",
		trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(attribute.String("rouse.remote", name)))
	return child
}

func (s *Span) child(name string, options ...trace.SpanStartOption) (context.Context, *Span) {
	ctx, span := s.tracer.Start(trace.ContextWithSpan(context.Background(), s.span), name, options...)
	return ctx, &Span{s.Tracer, span}
}

// Answered records the HTTP status. Zero means that none came.
func (s *Span) Answered(status int) {
	if s == nil {
		return
	}
	if status > 0 {
		s.span.SetAttributes(attribute.Int("http.response.status_code", status))
	}
	if status == 0 || status >= http.StatusInternalServerError {
		s.span.SetStatus(codes.Error, "")
	}
}

// Used records the tokens of the answer.
func (s *Span) Used(t model.Tokens) {
	if s != nil {
		s.span.SetAttributes(
			attribute.Int64("gen_ai.usage.input_tokens", int64(t.Input)),
			attribute.Int64("gen_ai.usage.output_tokens", int64(t.Output)),
			attribute.Int64("gen_ai.usage.cache_read.input_tokens", int64(t.Cached)),
		)
	}
}

// Broke records that the answer broke off.
func (s *Span) Broke() {
	if s != nil {
		s.span.SetStatus(codes.Error, "the answer broke off")
	}
}

// End ends the span.
func (s *Span) End() {
	if s != nil {
		s.span.End()
	}
}
