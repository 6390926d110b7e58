package trace

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Each log has a request of 2 s at 09:00:00, and one of 3 s at 09:00:08. Its line is filled with the rest.
var proxyLogs = []struct {
	format, message, line string
	first, second         []any
}{
	{
		"Caddy", `{"level":"error","ts":1746090050,"logger":"http.log.error","msg":"EOF","request":{},"duration":9}`,
		`{"level":"info","ts":%v,"logger":"http.log.access.log0","msg":"handled request","request":{},"duration":%v}`,
		[]any{"1746090002.0", 2}, []any{"1746090011.0", 3},
	},
	{
		"Traefik", `{"level":"info","msg":"Configuration loaded","time":"2025-05-01T08:00:00Z"}`,
		`{"DownstreamStatus":200,"Duration":%v,"StartUTC":"2025-05-01T09:00:%vZ",` +
			`"msg":"","time":"2025-05-01T09:00:11Z"}`,
		[]any{2_000_000_000, "00"}, []any{3_000_000_000, "08"},
	},
	{
		"Traefik", `2025-05-01T08:00:00Z INF Starting provider`,
		`10.0.0.1 - - [01/May/2025:09:00:%v +0000] "POST /v1/x HTTP/1.1" 200 80 ` +
			`"-" "-" 7 "llm@file" "http://a:80" %vms`,
		[]any{"00", 2000}, []any{"08", 3000},
	},
	{
		"Envoy", `[2025-05-01 08:00:00.000][1][info][main] starting main dispatch loop`,
		`[2025-05-01T09:00:%v.000Z] "POST /v1/x HTTP/2" 200 - 15 80 %v 100 "-" "curl" "id" "llm" "10.0.0.2:80"`,
		[]any{"00", 2000}, []any{"08", 3000},
	},
	{
		"Envoy", `[2025-05-01T09:00:00.000Z] "- - -" 0 - - - "-" 15 80 9 - "-" "-" "-" "-" "10.0.0.2:80"`,
		`[2025-05-01T09:00:%v.000Z] "POST /v1/x HTTP/1.1" 200 - via_upstream - "-" 15 80 %v - "-" "curl" "id" "llm"`,
		[]any{"00", 2000}, []any{"08", 3000},
	},
	{
		"ingress-nginx", `I0501 08:00:00.000000 7 controller.go:213] "Backend successfully reloaded"`,
		`10.0.0.1 - - [01/May/2025:11:00:%v +0200] "POST /v1/x HTTP/1.1" 200 80 "-" "a b" 90 %v [a-llm-80] [] -`,
		[]any{"02", "2.000"}, []any{"11", "3.000"},
	},
	{
		"HAProxy", `May  1 08:00:00 lb haproxy[7]: Proxy web started.`,
		`May  1 09:00:11 lb haproxy[7]: 10.0.0.1:4 [01/May/2025:09:00:%v.000] web llm/a 0/0/1/-1/%v 200 80 - - ---- ` +
			`1/1/1/1/0 0/0 "POST /v1/x HTTP/1.1"`,
		[]any{"00", 2000}, []any{"08", 3000},
	},
}

func TestLogsOfProxies(t *testing.T) {
	for _, log := range proxyLogs {
		t.Run(log.format, func(t *testing.T) {
			lines := []string{log.message, fmt.Sprintf(log.line, log.first...), fmt.Sprintf(log.line, log.second...)}
			got, err := read(t, strings.Join(lines, "\r\n"))
			require.NoError(t, err)
			assert.Equal(t, log.format, got.Reading.Format)
			assert.Empty(t, got.Reading.Doubts)
			assert.Equal(t, time.Date(2025, 5, 1, 9, 0, 0, 0, time.UTC), got.Start)
			want := []Request{{Duration: 2 * time.Second}, {At: 8 * time.Second, Duration: 3 * time.Second}}
			assert.Equal(t, want, got.Requests)
		})
	}
}

const nginxLine = `10.0.0.1 - - [01/May/2025:09:00:%02d +0000] "POST /v1/x HTTP/1.1" 200 80 "-" "curl"` + "\n"

func TestNginxNeedsADuration(t *testing.T) {
	log := fmt.Sprintf(nginxLine+nginxLine, 5, 13)
	_, err := read(t, log)
	require.ErrorContains(t, err, "--duration 5s")

	got, err := Read(strings.NewReader(log), Options{Duration: 5 * time.Second})
	require.NoError(t, err)
	assert.Equal(t, time.Date(2025, 5, 1, 9, 0, 0, 0, time.UTC), got.Start)
	assert.Equal(t, Request{At: 8 * time.Second, Duration: 5 * time.Second}, got.Requests[1])

	_, err = Read(strings.NewReader("time,duration\n0,1\n"), Options{Duration: time.Second})
	assert.ErrorContains(t, err, "--duration has no effect")
}

func TestProbesAreLeftOut(t *testing.T) {
	const caddyLine = `{"ts":%d,"logger":"http.log.access","duration":1,"request":{"method":%q,"uri":%q}}` + "\n"
	for _, log := range []string{
		fmt.Sprintf(caddyLine+caddyLine, 1, "GET", "/health?a", 9, "POST", "/v1/x"),
		strings.Replace(fmt.Sprintf(nginxLine+nginxLine, 1, 9), "POST /v1/x", "GET /v1/models", 1),
		strings.Replace(fmt.Sprintf(nginxLine+nginxLine, 1, 9), "POST /v1/x", "GET /namespaces/lab/v1/models", 1),
		strings.Replace(fmt.Sprintf(nginxLine+nginxLine, 1, 9), "POST /v1/x", "GET https://llm.example/health", 1),
	} {
		var opts Options
		if log[0] != '{' {
			opts.Duration = time.Second
		}
		got, err := Read(strings.NewReader(log), opts)
		require.NoError(t, err)
		assert.Len(t, got.Requests, 1)
		assert.Equal(t, 1, got.Reading.Lookups)
	}

	_, err := read(t, fmt.Sprintf(caddyLine, 1, "GET", "/health"))
	assert.ErrorContains(t, err, "only health checks and listings")
}

func TestTextThatIsNoDefault(t *testing.T) {
	const other = `[2025-05-01T09:00:00Z] "POST /v1/x HTTP/1.1" 200 12` + "\n"
	_, err := read(t, other)
	require.ErrorContains(t, err, "have the proxy log JSON")
	_, err = read(t, fmt.Sprintf(nginxLine, 1)+other)
	assert.ErrorContains(t, err, "line 2: this is not a line of nginx")
}

func TestOneInstantIsAMisreading(t *testing.T) {
	for _, log := range []string{
		"ts,duration\n60,50\n60,20\n",
		"ts,duration\n60.0001,50\n60.0002,20\n",
		`{"ts":60,"duration":50}` + "\n" + `{"ts":60,"duration":20}`,
	} {
		_, err := read(t, log)
		require.ErrorContains(t, err, `--column "end=ts"`)
		got, err := read(t, log, "end=ts")
		require.NoError(t, err)
		assert.Equal(t, 30*time.Second, got.Span().Round(time.Second))
	}
}
