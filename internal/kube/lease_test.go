package kube

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
)

func TestNewScalerPodDoesNotLeadBeforeActivatorsCanHaveFoundIt(t *testing.T) {
	const self = `{"status":{"userInfo":{"username":"system:serviceaccount:rouse:rouse",
		"extra":{"authentication.kubernetes.io/pod-name":["rouse-scaler-7d9f8b6c54-x2k4p"]}}}}`
	const vacant = `{"apiVersion":"coordination.k8s.io/v1","kind":"Lease","metadata":{"name":"election"}}`
	const coreDNSCache = 30 * time.Second
	for _, foundByDNS := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			client := clientOf(t, func(r *http.Request) io.ReadCloser {
				if strings.HasSuffix(r.URL.Path, "/selfsubjectreviews") {
					return io.NopCloser(strings.NewReader(self))
				}
				if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/leases") {
					return io.NopCloser(strings.NewReader("{}"))
				}
				return io.NopCloser(strings.NewReader(vacant))
			})
			config := LeaseConfig{Client: client, Identity: "new", FoundByDNS: foundByDNS, Log: zap.NewNop()}
			store := NewLeaseStore(config)
			require.NoError(t, store.locate(t.Context()))

			began, elected := time.Now(), make(chan time.Time, 1)
			go store.campaign(t.Context(), func() { elected <- time.Now() })
			assert.Equal(t, foundByDNS, (<-elected).Sub(began) > coreDNSCache)
		})
	}
}
