package clients

import (
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
)

// llama-server closes its connection after each stream, and does not say so.
func TestShortStreamsAllArriveWhole(t *testing.T) {
	t.Parallel()
	const streams, clients = 2000, 8
	a := activate(t, nil, llamaServer(t, "tiny").up(t).with("maxConcurrency: 2"))
	transport := &http.Transport{MaxIdleConnsPerHost: clients}
	defer transport.CloseIdleConnections()
	var wg sync.WaitGroup
	for range clients {
		wg.Go(func() {
			for range streams / clients {
				text, err := chatStream(target{T: t, url: a.url, model: "tiny", prompt: hello, tokens: 4, transport: transport})
				assert.NoError(t, err)
				assert.Len(t, text, 4)
			}
		})
	}
	wg.Wait()
	a.awaitMetric(`rouse_requests_total{code="200",model_name="tiny",namespace="default"} 2000`)
}
