package lease

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"k8s.io/client-go/rest"

	"github.com/rouse-scaler/rouse/internal/kube"
)

func TestNewScalerPodDoesNotLeadBeforeActivatorsCanHaveFoundIt(t *testing.T) {
	const self = `{"status":{"userInfo":{"username":"system:serviceaccount:rouse:rouse",
		"extra":{"authentication.kubernetes.io/pod-name":["rouse-scaler-7d9f8b6c54-x2k4p"]}}}}`
	const vacant = `{"apiVersion":"coordination.k8s.io/v1","kind":"Lease","metadata":{"name":"election"}}`
	const coreDNSCache = 30 * time.Second
	for _, foundByDNS := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			client := clientOf(t, func(r *http.Request) string {
				if strings.HasSuffix(r.URL.Path, "/selfsubjectreviews") {
					return self
				}
				if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/leases") {
					return "{}"
				}
				return vacant
			})
			config := Config{Client: client, Identity: "new", FoundByDNS: foundByDNS, Log: zap.NewNop()}
			store := NewStore(config)
			require.NoError(t, store.locate(t.Context()))

			began, elected := time.Now(), make(chan time.Time, 1)
			go store.campaign(t.Context(), func() { elected <- time.Now() })
			assert.Equal(t, foundByDNS, (<-elected).Sub(began) > coreDNSCache)
		})
	}
}

// An answerer is an API server that needs no network.
type answerer func(*http.Request) string

func (a answerer) RoundTrip(r *http.Request) (*http.Response, error) {
	answer := httptest.NewRecorder()
	answer.Header().Set("Content-Type", "application/json")
	_, err := answer.WriteString(a(r))
	return answer.Result(), err
}

func clientOf(t *testing.T, a answerer) *kube.Client {
	client, err := kube.NewClient(&rest.Config{Host: "http://127.0.0.1", Transport: a}, "")
	require.NoError(t, err)
	return client
}
