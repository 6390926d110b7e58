package fakemodel_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/rouse-scaler/rouse/internal/fakemodel"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func start(t *testing.T, cfg fakemodel.Config) *fakemodel.Server {
	t.Helper()
	s, err := fakemodel.Start("127.0.0.1:0", cfg)
	require.NoError(t, err)
	t.Cleanup(s.Kill)
	return s
}

func sdk(s *fakemodel.Server) *openai.ChatCompletionService {
	return new(openai.NewChatCompletionService(option.WithBaseURL("http://"+s.Addr()+"/v1"), option.WithMaxRetries(0)))
}

func get(t *testing.T, s *fakemodel.Server, path string) (status int, body string) {
	t.Helper()
	resp, err := http.Get("http://" + s.Addr() + path)
	require.NoError(t, err)
	defer func() { _ = resp.Body.Close() }()
	data, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	assert.Equal(t, s.Addr(), resp.Header.Get("X-Fake-Addr"))
	return resp.StatusCode, string(data)
}

// openStream returns with the headers: a VLLM sends them at once, and the others with the first token.
func openStream(ctx context.Context, s *fakemodel.Server) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+s.Addr()+"/v1/chat/completions", strings.NewReader(`{"stream": true}`))
	if err != nil {
		return nil, err
	}
	return http.DefaultClient.Do(req)
}

func TestSDKReadsAnswers(t *testing.T) {
	s := start(t, fakemodel.Config{Model: "llama", Tokens: 3})

	whole, err := sdk(s).New(t.Context(), openai.ChatCompletionNewParams{Model: "llama"})
	require.NoError(t, err)
	assert.Equal(t, "1 2 3", whole.Choices[0].Message.Content)

	stream := sdk(s).NewStreaming(t.Context(), openai.ChatCompletionNewParams{Model: "llama", MaxCompletionTokens: openai.Int(40)})
	var streamed openai.ChatCompletionAccumulator
	for stream.Next() {
		require.True(t, streamed.AddChunk(stream.Current()))
	}
	require.NoError(t, stream.Err())
	assert.Equal(t, fakemodel.Answer(40), streamed.Choices[0].Message.Content)
	assert.Equal(t, "stop", streamed.Choices[0].FinishReason)

	var refusal *openai.Error
	_, err = sdk(s).New(t.Context(), openai.ChatCompletionNewParams{Model: "qwen"})
	require.ErrorAs(t, err, &refusal)
	assert.Equal(t, http.StatusNotFound, refusal.StatusCode)
	assert.Equal(t, "model_not_found", refusal.Code)

	_, err = sdk(s).New(t.Context(), openai.ChatCompletionNewParams{Model: "llama", MaxTokens: openai.Int(-1)})
	require.ErrorAs(t, err, &refusal)
	assert.Equal(t, http.StatusBadRequest, refusal.StatusCode)

	assert.Equal(t, fakemodel.Stats{Started: 2, Completed: 2, PeakOpen: 1}, s.Stats())
}

func TestLoading(t *testing.T) {
	_, err := net.Dial("tcp", start(t, fakemodel.Config{LoadTime: time.Hour}).Addr())
	require.ErrorIs(t, err, syscall.ECONNREFUSED)

	status, _ := get(t, start(t, fakemodel.Config{LoadTime: time.Hour, Engine: fakemodel.LlamaCpp}), "/health")
	assert.Equal(t, http.StatusServiceUnavailable, status)

	for _, engine := range []fakemodel.Engine{fakemodel.VLLM, fakemodel.LlamaCpp} {
		s := start(t, fakemodel.Config{LoadTime: time.Millisecond, Engine: engine})
		<-s.Loaded()
		status, _ := get(t, s, "/health")
		assert.Equal(t, http.StatusOK, status, "engine %v", engine)
	}
}

func TestRequestsQueueForASlot(t *testing.T) {
	s := start(t, fakemodel.Config{MaxConcurrency: 1, TokenInterval: time.Hour})
	first, err := openStream(t.Context(), s)
	require.NoError(t, err)
	defer first.Body.Close()
	second, err := openStream(t.Context(), s)
	require.NoError(t, err)
	defer second.Body.Close()
	awaitGauge(t, s, "running")
	awaitGauge(t, s, "waiting")

	s.Kill()
	assert.Equal(t, fakemodel.Stats{Started: 2, Cancelled: 2, PeakOpen: 2}, s.Stats())
}

func TestStopLetsRequestsFinish(t *testing.T) {
	s := start(t, fakemodel.Config{Engine: fakemodel.Triton, Tokens: 10, TokenInterval: 5 * time.Millisecond})
	resp, err := openStream(t.Context(), s)
	require.NoError(t, err)
	defer resp.Body.Close()

	require.NoError(t, s.Stop(t.Context()))
	body, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	assert.True(t, strings.HasSuffix(string(body), "data: [DONE]\n\n"), "stream: %s", body)
}

func TestStopCutsRequestsOffAtItsDeadline(t *testing.T) {
	s := start(t, fakemodel.Config{Engine: fakemodel.Triton, Tokens: 1 << 20, TokenInterval: time.Millisecond})
	resp, err := openStream(t.Context(), s)
	require.NoError(t, err)
	defer resp.Body.Close()

	expired, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, s.Stop(expired), context.Canceled)
	_, err = io.ReadAll(resp.Body)
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
}

func TestLlamaCppLosesTheRequestThatFollowsAStream(t *testing.T) {
	s := start(t, fakemodel.Config{Engine: fakemodel.LlamaCpp})
	conn, err := net.Dial("tcp", s.Addr())
	require.NoError(t, err)
	defer conn.Close()
	const request = "POST /v1/chat/completions HTTP/1.1\r\nHost: x\r\nContent-Length: 15\r\n\r\n" + `{"stream":true}`
	_, err = io.WriteString(conn, request+request)
	require.NoError(t, err)
	answers, _ := io.ReadAll(conn)
	assert.Equal(t, 1, strings.Count(string(answers), "[DONE]"))
	assert.NotContains(t, string(answers), "Connection: close")
	assert.Equal(t, 1, s.Stats().Started)
}

func TestSomeEnginesCutTheirStreamsAtStop(t *testing.T) {
	s := start(t, fakemodel.Config{Engine: fakemodel.VLLM, TokenInterval: time.Hour})
	resp, err := openStream(t.Context(), s)
	require.NoError(t, err)
	defer resp.Body.Close()
	require.NoError(t, s.Stop(t.Context()))
	_, err = io.ReadAll(resp.Body)
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
}

func TestVLLMBeginsAQueuedStreamAndEndsItWithAnErrorIfItsEngineDies(t *testing.T) {
	s := start(t, fakemodel.Config{MaxConcurrency: 1, TokenInterval: time.Hour, SleepMode: new(fakemodel.SleepMode)})
	running, err := openStream(t.Context(), s)
	require.NoError(t, err)
	defer running.Body.Close()
	awaitGauge(t, s, "running")
	queued, err := openStream(t.Context(), s)
	require.NoError(t, err)
	defer queued.Body.Close()

	slept, err := http.Post("http://"+s.Addr()+"/sleep", "", nil)
	require.NoError(t, err)
	require.NoError(t, slept.Body.Close())
	body, err := io.ReadAll(running.Body)
	require.NoError(t, err)
	assert.Regexp(t, `^data: \{"error":.*\n\ndata: \[DONE\]\n\n$`, string(body))
}

// awaitGauge waits for one request to be running, or waiting.
func awaitGauge(t *testing.T, s *fakemodel.Server, name string) {
	require.Eventually(t, func() bool {
		_, metrics := get(t, s, "/metrics")
		return strings.Contains(metrics, "vllm:num_requests_"+name+`{model_name=""} 1`)
	}, time.Minute, time.Millisecond)
}
