package system

import (
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/rouse-scaler/rouse/internal/app"
)

const (
	tokenEvent = `data: {"choices":[{"delta":{"content":"hi"},"finish_reason":"stop"}]}` + "\n\n"
	usageEvent = `data: {"choices":[],"usage":{"prompt_tokens":20,"completion_tokens":7}}` + "\n\n"
	doneEvent  = "data: [DONE]\n\n"
)

func (w *world) keyed(keys string) func(*app.Config) {
	path := filepath.Join(w.TempDir(), "keys")
	w.write(path, keys)
	return func(c *app.Config) { c.APIKeysFile = path }
}

// streamingPod streams a token, and its usage if asked. If strict, it refuses to be asked.
func (w *world) streamingPod(strict bool) *pod {
	var p *pod
	p = w.pod(func(rw http.ResponseWriter, r *http.Request) {
		body := p.last().body
		if r.Header.Get("Content-Encoding") == "gzip" {
			body = string(must(io.ReadAll(must(gzip.NewReader(strings.NewReader(body))))))
		}
		asked := gjson.Get(body, "stream_options.include_usage").Bool()
		if asked && strict {
			http.Error(rw, "unknown field", http.StatusUnprocessableEntity)
			return
		}
		rw.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(rw, tokenEvent)
		if asked {
			fmt.Fprint(rw, usageEvent)
		}
		fmt.Fprint(rw, doneEvent)
	})
	return p
}

func TestTenantsStreamsAreCountedWhateverTheyAsk(t *testing.T) {
	const asking = `"stream_options":{"include_usage":true}`
	for name, tc := range map[string]struct {
		path, sent, seen string
		gzip             bool
	}{
		"nothing":   {sent: `{"stream":true }`, seen: `{"stream":true,` + asking + ` }`},
		"null":      {sent: `{"stream_options":null,"stream":true}`, seen: `{` + asking + `,"stream":true}`},
		"lax truth": {sent: `{"stream":"yes"}`, seen: `{"stream":"yes",` + asking + `}`},
		"no usage": {
			sent: `{"stream":true,"stream_options":{"a":1,"include_usage":false,"continuous_usage_stats":true}}`,
			seen: `{"stream":true,"stream_options":{"a":1,"include_usage":true}}`,
		},
		"in Ollama's any case": {
			sent: `{"Stream":true,"STREAM_OPTIONS":null}`,
			seen: `{"Stream":true,"STREAM_OPTIONS":null,` + asking + `}`,
		},
		"named in the path": {path: "/openai/deployments/m/completions", sent: `{"stream":true}`},
		"an escaped path":   {path: "/v1/chat/completion%73", sent: `{"stream":true}`},
		"compressed":        {sent: `{"stream":true}`, gzip: true},
		"renamed": {
			sent: `{"model":"alias","stream":true}`,
			seen: `{"model":"m","stream":true,` + asking + `}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(w *world) {
				pod := w.streamingPod(false)
				w.models(pod.entry("m", "renamedAliases: alias", anyRoute))
				a, log := w.withAccessLog(w.keyed("sk tenant=lab"))
				body, headers := tc.sent, []string{"X-Api-Key", "sk", "Accept-Encoding", "gzip"}
				if tc.gzip {
					body, headers = gzipped(body), append(headers, "Content-Encoding", "gzip")
				}

				assert.Equal(w, tokenEvent+doneEvent, a.post(cmp.Or(tc.path, chatPath), body, headers...).body)
				assert.Equal(w, `[["lab",20,7]]`, log().Get("#.[tenant,input_tokens,output_tokens]").Raw)
				assert.Empty(w, pod.last().Header.Get("Accept-Encoding"))
				if tc.seen != "" {
					assert.Equal(w, tc.seen, pod.last().body)
				}
			})
		})
	}
}

func TestOtherBodiesAreNotTouchedForUsage(t *testing.T) {
	simulate(t, func(w *world) {
		pod := w.streamingPod(false)
		w.models(pod.entry("m"))
		tenants := w.activator(w.keyed("sk tenant=lab"))
		const asking = `{"stream":true, "stream_options": { "include_usage": true }}`
		assert.Equal(w, tokenEvent+usageEvent+doneEvent, tenants.post(chatPath, asking, "X-Api-Key", "sk").body)
		tenants.post(chatPath, `{"stream":false}`, "X-Api-Key", "sk")
		tenants.post("/v1/responses", `{"stream":true}`, "X-Api-Key", "sk")
		w.activator(w.keyed("sk")).post(chatPath, `{"stream":true}`, "X-Api-Key", "sk")

		var seen []string
		for _, r := range pod.requests() {
			seen = append(seen, r.body)
		}
		assert.Equal(w, []string{asking, `{"stream":false}`, `{"stream":true}`, `{"stream":true}`}, seen)
	})
}

// On loopback, since a large body is freed once the pod has acknowledged it.
func TestServerThatRefusesToBeAskedForUsageStillServes(t *testing.T) {
	w := onLoopback(t)
	pod := w.streamingPod(true)
	w.models(pod.entry("m"))
	a := w.activator(w.keyed("sk tenant=lab"))
	bodies := []string{
		`{"stream":true}`,
		`{"stream_options": {"a": 1},"stream":true}`,
		`{"stream":true,"prompt":"` + strings.Repeat("x", 8<<20) + `"}`,
	}
	for i, body := range bodies {
		assert.Equal(t, tokenEvent+doneEvent, a.post(chatPath, body, "X-Api-Key", "sk").body)
		require.Len(t, pod.requests(), 2*(i+1))
		assert.True(t, pod.last().body == body, "the pod got %.80s", pod.last().body)
	}
	w.eventually("nothing is left", func() bool { return a.quiet("m") })
	assert.Equal(t, len(bodies), int(a.metric(`rouse_requests_total{code="200",model_name="m",namespace="default"}`)))
}

func TestBodyIsNotKeptForAPodThatHasTakenTheOption(t *testing.T) {
	w := onLoopback(t)
	arrived, answer := make(chan struct{}), make(chan struct{})
	slow := w.pod(func(rw http.ResponseWriter, _ *http.Request) {
		arrived <- struct{}{}
		<-answer // A server may send no headers while the request is queued.
		fmt.Fprint(rw, doneEvent)
	})
	w.models(slow.entry("m"))
	a := w.activator(w.keyed("sk tenant=lab"))
	body := `{"stream":true,"prompt":"` + strings.Repeat("x", 64<<10) + `"}`
	for _, kept := range []bool{true, false} {
		var client sync.WaitGroup
		client.Go(func() { assert.Equal(t, "200", a.post(chatPath, body, "X-Api-Key", "sk").outcome()) })
		<-arrived
		w.eventually(fmt.Sprint("the body is kept: ", kept), func() bool {
			return kept == (a.metric("rouse_buffered_bytes") > 0)
		})
		answer <- struct{}{}
		client.Wait()
	}
}

func TestErrorWithinAStreamIsAFailure(t *testing.T) {
	simulate(t, func(w *world) {
		const stream = tokenEvent + `data: {"error":{"message":"engine dead","code":400}}` + "\n\n" + doneEvent
		dying := w.pod(func(rw http.ResponseWriter, _ *http.Request) {
			rw.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(rw, stream)
		})
		w.models(entry("m", []*pod{dying, w.pod(nil)}))
		a, log := w.withAccessLog()
		w.pass(time.Second)
		failed := 0
		for range 200 {
			if a.post(chatPath, chatStream("m")).body == stream {
				failed++
			}
			w.pass(100 * time.Millisecond)
		}

		assert.Equal(w, 1.0, a.gauge("rouse_ejected_pods", "m"))
		assert.Equal(w, failed, int(a.metric(`rouse_requests_total{code="502",model_name="m",namespace="default"}`)))
		assert.Len(w, log().Get("#(status==502)#").Array(), failed)
	})
}
