package system

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	pb "github.com/kedacore/keda/v2/pkg/scalers/externalscaler"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/rouse-scaler/rouse/internal/admin/status"
)

const chatPath = "/v1/chat/completions"

// A reply is a whole answer, or the error that came in its place.
type reply struct {
	status int
	header http.Header
	body   string
	err    error
}

func readReply(resp *http.Response, err error) reply {
	if err != nil {
		return reply{err: err}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return reply{resp.StatusCode, resp.Header, string(body), err}
}

// outcome is the status, followed by the code if the answer is one of Rouse's errors.
func (r reply) outcome() string {
	if r.err != nil {
		return r.err.Error()
	}
	// Where Gemini, OpenAI and Ollama have it, in turn.
	code := gjson.Get(r.body, "[error.details.0.reason,error.code,code].0")
	return strings.TrimSpace(fmt.Sprint(r.status, " ", code.Str))
}

// at returns the JSON at a path of the body, in the syntax of gjson.
func (r reply) at(path string) string { return gjson.Get(r.body, path).Raw }

// do sends a request to the traffic port. headers alternate names and values.
func (p *program) do(ctx context.Context, method, target string, body io.Reader, headers ...string) reply {
	req, err := http.NewRequestWithContext(ctx, method, "http://"+p.traffic+target, body)
	if err != nil {
		return reply{err: err}
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Add(headers[i], headers[i+1])
	}
	return readReply(p.client.Do(req))
}

func (p *program) post(target, body string, headers ...string) reply {
	return p.do(p.Context(), http.MethodPost, target, strings.NewReader(body), headers...)
}

func (p *program) get(target string, headers ...string) reply {
	return p.do(p.Context(), http.MethodGet, target, nil, headers...)
}

func chat(name string) string { return fmt.Sprintf(`{"messages":[],"model":%q}`, name) }
func chatStream(name string) string {
	return fmt.Sprintf(`{"messages":[],"model":%q,"stream":true}`, name)
}

func (p *program) ask(name string) reply { return p.post(chatPath, chat(name)) }

// begin sends a request in the background. leave disconnects its client.
func (p *program) begin(body string) (answer <-chan reply, leave func()) {
	ctx, leave := context.WithCancel(p.Context())
	ch := make(chan reply, 1)
	go func() { ch <- p.do(ctx, http.MethodPost, chatPath, strings.NewReader(body)) }()
	return ch, leave
}

// raw sends exactly these bytes.
func (p *program) raw(request string) reply {
	conn := p.dial(p.traffic)
	defer conn.Close()
	go func() { _, _ = io.WriteString(conn, request) }()
	return readReply(http.ReadResponse(bufio.NewReader(conn), &http.Request{Method: strings.Fields(request)[0]}))
}

// steadily asks for a model at a fixed rate, until the returned function is called.
func (p *program) steadily(name string, every time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(p.Context())
	var wg sync.WaitGroup
	wg.Go(func() {
		for ctx.Err() == nil {
			wg.Go(func() { p.do(ctx, http.MethodPost, chatPath, strings.NewReader(chat(name))) })
			time.Sleep(every)
		}
	})
	stop = func() {
		cancel()
		wg.Wait()
	}
	p.Cleanup(stop)
	return stop
}

// streamWithSDK makes a streaming chat call with the official SDK.
func (w *world) streamWithSDK(addr, name string) (string, error) {
	sdk := openai.NewClient(option.WithBaseURL("http://"+addr+"/v1"), option.WithAPIKey("unused"),
		option.WithHTTPClient(w.client), option.WithMaxRetries(0))
	stream := sdk.Chat.Completions.NewStreaming(w.Context(), openai.ChatCompletionNewParams{
		Model: name, Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("hello")},
	})
	defer stream.Close()
	var text strings.Builder
	for stream.Next() {
		for _, choice := range stream.Current().Choices {
			text.WriteString(choice.Delta.Content)
		}
	}
	return text.String(), stream.Err()
}

func (p *program) adminGet(path string) reply {
	return readReply(p.client.Get("http://" + p.admin + path))
}

// metric returns the value of one series, or -1 if there is none.
func (p *program) metric(series string) float64 {
	for line := range strings.Lines(p.adminGet("/metrics").body) {
		if text, ok := strings.CutPrefix(line, series+" "); ok {
			value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
			require.NoError(p, err)
			return value
		}
	}
	return -1
}

// gauge is metric for a model in the default namespace.
func (p *program) gauge(metric, name string) float64 {
	return p.metric(fmt.Sprintf(`%s{model_name=%q,namespace="default"}`, metric, name))
}

// quiet reports whether nothing of a model's requests is left.
func (p *program) quiet(name string) bool {
	return p.gauge("rouse_requests_in_flight", name) == 0 && p.gauge("rouse_requests_held", name) == 0 &&
		p.metric("rouse_buffered_bytes") == 0
}

func (p *program) status() status.Status {
	var got status.Status
	require.NoError(p, json.Unmarshal([]byte(p.adminGet("/api/v1/models").body), &got))
	return got
}

func (w *world) grpcClient(addr string, options ...grpc.DialOption) *grpc.ClientConn {
	conn, err := grpc.NewClient("passthrough:///"+addr, append([]grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, addr string) (net.Conn, error) { return w.network.Dial(ctx, "tcp", addr) }),
	}, options...)...)
	require.NoError(w, err)
	w.Cleanup(func() { _ = conn.Close() })
	return conn
}

// A keda makes the calls that KEDA would, about one object.
type keda struct {
	*world
	pb.ExternalScalerClient
	ref *pb.ScaledObjectRef
}

func (p *program) keda(name string, options ...grpc.DialOption) *keda {
	return &keda{p.world, pb.NewExternalScalerClient(p.grpcClient(p.grpc, options...)), &pb.ScaledObjectRef{Namespace: "default", Name: name}}
}

func (k *keda) poll() (int, error) {
	metrics, err := k.GetMetrics(k.Context(), &pb.GetMetricsRequest{ScaledObjectRef: k.ref})
	if err != nil {
		return 0, err
	}
	active, err := k.IsActive(k.Context(), k.ref)
	require.NoError(k, err)
	require.Len(k, metrics.GetMetricValues(), 1)
	value := metrics.GetMetricValues()[0]
	assert.Equal(k, float64(value.GetMetricValue()), value.GetMetricValueFloat())
	assert.Equal(k, value.GetMetricValue() > 0, active.GetResult())
	return int(value.GetMetricValue()), nil
}

func (k *keda) desired() int {
	k.Helper()
	n, err := k.poll()
	require.NoError(k, err)
	return n
}

// stays checks the desired replicas twice a second for d of fake time.
func (k *keda) stays(want int, d time.Duration) {
	k.Helper()
	for start := time.Now(); time.Since(start) < d; k.pass(500 * time.Millisecond) {
		require.Equal(k, want, k.desired(), "after %v", time.Since(start))
	}
}

// A pushes is an open StreamIsActive.
type pushes struct {
	count atomic.Int64
	ended chan error
}

func (k *keda) listen() *pushes {
	stream, err := k.StreamIsActive(k.Context(), k.ref)
	require.NoError(k, err)
	p := &pushes{ended: make(chan error, 1)}
	go func() {
		for {
			push, err := stream.Recv()
			if err != nil {
				p.ended <- err
				return
			}
			assert.True(k, push.GetResult(), "false must never be pushed")
			p.count.Add(1)
		}
	}()
	k.pass(0)
	return p
}

func (p *pushes) n() int { return int(p.count.Load()) }
