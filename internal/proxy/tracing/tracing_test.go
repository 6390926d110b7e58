package tracing

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/model"
)

func TestOffByDefaultAndThenFree(t *testing.T) {
	for _, name := range []string{"OTEL_TRACES_EXPORTER", "OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"} {
		t.Setenv(name, "")
	}
	tracer, err := FromEnv(t.Context(), "test")
	require.NoError(t, err)
	require.Nil(t, tracer)

	r := httptest.NewRequest(http.MethodPost, "/", nil)
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		span := tracer.Request(r, "id", model.Key{}, time.Time{})
		span.Hold().Waited("busy")
		span.Forward("pod:1", r.Header).End()
		span.Answered(200)
		span.End()
	}))
	assert.Empty(t, r.Header)
}

func TestWhatIsNotSupportedIsNamed(t *testing.T) {
	for name, value := range map[string]string{"OTEL_TRACES_EXPORTER": "zipkin", "OTEL_EXPORTER_OTLP_PROTOCOL": "http/json", "OTEL_PROPAGATORS": "b3"} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:1")
			t.Setenv(name, value)
			_, err := FromEnv(t.Context(), "test")
			assert.ErrorContains(t, err, name)
			assert.ErrorContains(t, err, value)
		})
	}
}
