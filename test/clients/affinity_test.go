package clients

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type chatMessage struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// turn returns the answer to a chat, and the prompt tokens that llama-server says it computed.
func turn(t *testing.T, url string, messages []chatMessage) (answer chatMessage, computed int64) {
	body, _ := json.Marshal(map[string]any{"model": "tiny", "messages": messages, "max_tokens": 20, "temperature": 0})
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, url+"/v1/chat/completions", bytes.NewReader(body))
	resp, err := http.DefaultClient.Do(req)
	if !assert.NoError(t, err) {
		return chatMessage{}, 0
	}
	defer resp.Body.Close()
	var got struct {
		Choices [1]struct{ Message chatMessage }
		Timings struct {
			Computed int64 `json:"prompt_n"`
		}
	}
	assert.Equal(t, http.StatusOK, resp.StatusCode)
	assert.NoError(t, json.NewDecoder(resp.Body).Decode(&got))
	return got.Choices[0].Message, got.Timings.Computed
}

func TestConversationsKeepToTheirServers(t *testing.T) {
	t.Parallel()
	const conversations, turns = 20, 6
	var servers []*server
	var addrs []string
	for range 3 {
		// With a slot for each conversation, none loses its cache to another.
		s := llamaServerWith(t, "tiny", "--cache-prompt", "--parallel", fmt.Sprint(conversations), "--ctx-size", fmt.Sprint(conversations*2048)).up(t)
		servers, addrs = append(servers, s), append(addrs, s.addr)
	}
	// With more open at once, the bound on a pod's load would move some, as the servers' random ports decide.
	open := make(chan struct{}, 3)
	// talk holds all conversations side by side. No two calls share any text but the template.
	talk := func(topic string, url func(conversation, turn int) string) int64 {
		var computed atomic.Int64
		var wg sync.WaitGroup
		for c := range conversations {
			wg.Go(func() {
				messages := []chatMessage{{"system", topic + strings.Repeat(" Be brief.", 3)}}
				for n := range turns {
					messages = append(messages, chatMessage{"user", strings.Repeat(fmt.Sprintf("%c%d ", 'A'+c, n), 30)})
					open <- struct{}{}
					answer, tokens := turn(t, url(c, n), messages)
					<-open
					messages = append(messages, answer)
					computed.Add(tokens)
				}
			})
		}
		wg.Wait()
		return computed.Load()
	}
	through := func(affinity string) func(int, int) string {
		all := &server{model: "tiny", addr: strings.Join(addrs, ","), settings: "affinity: " + affinity}
		activators := []*activator{activate(t, nil, all), activate(t, nil, all)}
		for _, a := range activators {
			a.awaitMetric(`rouse_ready_pods{model_name="tiny",namespace="default"} 3`)
		}
		return func(c, n int) string { return activators[(c+n)%2].url }
	}

	pinned := talk("1", func(c, _ int) string { return servers[c%3].url() })
	kept, spread := talk("2", through("prefix")), talk("3", through("none"))
	t.Logf("prompt tokens computed: %d with a server for each conversation, %d with affinity, %d without", pinned, kept, spread)
	require.Positive(t, pinned)
	assert.LessOrEqual(t, float64(kept), 1.2*float64(pinned))
	assert.Greater(t, float64(spread), 1.2*float64(pinned))
}
