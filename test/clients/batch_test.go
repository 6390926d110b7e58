package clients

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/admin/status"
)

// A keyed transport gives each request an API key.
type keyed string

func (key keyed) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("X-Api-Key", string(key))
	req.Close = true
	return http.DefaultTransport.RoundTrip(req)
}

// firstTokens makes one call after another, with pauses, and returns the time that 19 in 20 kept to.
func firstTokens(to target, more func(made int) bool) time.Duration {
	var times []time.Duration
	for more(len(times)) {
		began := time.Now()
		stream := to.openAI().Chat.Completions.NewStreaming(to.Context(), to.chatParams())
		require.True(to, stream.Next(), stream.Err())
		times = append(times, time.Since(began))
		for stream.Next() {
			assert.Len(to, stream.Current().Choices, 1)
		}
		require.NoError(to, stream.Err())
		time.Sleep(100 * time.Millisecond)
	}
	slices.Sort(times)
	to.Logf("%d calls, with a median of %v", len(times), times[len(times)/2])
	return times[len(times)*19/20]
}

func TestBatchOnLlamaServerHoldsUpNoOne(t *testing.T) {
	keys := filepath.Join(t.TempDir(), "keys")
	require.NoError(t, os.WriteFile(keys, []byte("sk-night tenant=night class=batch\nsk-chat tenant=chat"), 0o600))
	s := llamaServerWith(t, "tiny", "--parallel", "4").up(t)
	a := activate(t, []string{"--api-keys-file=" + keys}, s)
	a.await(isUp)
	user := target{T: t, url: a.url, model: "tiny", prompt: strings.Repeat("a", 1000), tokens: 20}
	user.transport = keyed("sk-chat")
	job := target{T: t, url: a.url, model: "tiny", prompt: hello, tokens: 100, transport: keyed("sk-night")}
	alone := firstTokens(user, func(made int) bool { return made < 100 })

	var jobs sync.WaitGroup
	defer jobs.Wait()
	for range 1000 {
		jobs.Go(func() {
			_, err := chat(job)
			assert.NoError(t, err)
		})
	}
	a.await(func(m status.Model) bool { return m.Batch.Held > 900 })
	beside := firstTokens(user, func(int) bool {
		m := a.models()[0]
		assert.Equal(t, 1, *m.DesiredReplicas, m.Reason)
		return m.Batch.Held > 0
	})
	t.Logf("p95 to the first token: %v alone, and %v beside batch work", alone, beside)
	assert.Contains(t, a.metrics(), `rouse_hold_duration_seconds_count{model_name="tiny",namespace="default"} 0`)
}
