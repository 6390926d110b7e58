package proxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	"github.com/rouse-scaler/rouse/internal/activator"
	"github.com/rouse-scaler/rouse/internal/activator/dispatch"
	"github.com/rouse-scaler/rouse/internal/model/wait"
	"github.com/rouse-scaler/rouse/internal/proxy/route"
)

func TestErrorsOfAdmissionBecomeAnswers(t *testing.T) {
	loading := wait.Wait{Cause: wait.Loading}
	for err, want := range map[error]string{
		dispatch.ErrTooManyHeld: "429 queue_full",
		dispatch.ErrTooMuchHeld: "429 queue_full",
		context.Canceled:        "499 ",
		ErrShutdown:             "503 model_unavailable",
		&activator.WaitError{Why: loading, After: time.Minute}: "503 wake_timeout",
		&activator.WaitError{Why: loading}:                     "503 model_unavailable",
	} {
		a := answerFor(fmt.Errorf("wrapped: %w", err))
		assert.Equal(t, want, fmt.Sprint(a.status, " ", a.code), err)
	}
}

func TestAnswerNamesNoPod(t *testing.T) {
	a := answerFor(errors.Join(errUpstream, &net.OpError{Op: "read", Addr: &net.TCPAddr{IP: net.IPv4(10, 1, 2, 3)}, Err: errors.New("reset")}))
	assert.Equal(t, http.StatusBadGateway, a.status)
	assert.NotContains(t, string(a.body(route.OpenAI)), "10.1.2.3")
}

func TestEachAPIHasTheMessageWhereItsSDKsLook(t *testing.T) {
	const message = "a \"quoted\"\nline"
	for api, path := range map[route.API]string{
		route.OpenAI: "error.message", route.Responses: "error.message", route.Anthropic: "error.message", route.Gemini: "error.message",
		route.Ollama: "error", route.KServe: "error",
	} {
		body := refusal(http.StatusServiceUnavailable, codeUnavailable, message).body(api)
		assert.Equal(t, message, gjson.GetBytes(body, path).Str, api)
		assert.NotContains(t, string(body), "\n", "it must fit in one event")
	}
}

func TestHeadersOfOneConnectionAreDropped(t *testing.T) {
	h := http.Header{"Connection": {"close, X-Private"}, "X-Private": {"1"}, "Keep-Alive": {"5"}, "Authorization": {"kept"}}
	dropHopByHop(h)
	assert.Equal(t, http.Header{"Authorization": {"kept"}}, h)
}
