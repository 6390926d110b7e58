package admin

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"go.uber.org/zap"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

func TestWhoMayGiveOrders(t *testing.T) {
	for name, tc := range map[string]struct {
		host, peer, header, value, body string
		want                            int
	}{
		"the command line":      {want: http.StatusNoContent},
		"by an IPv6 address":    {host: "[::1]:9090", peer: "[::1]:1", want: http.StatusNoContent},
		"a page":                {header: "Origin", value: "https://example.com", want: http.StatusForbidden},
		"a page on localhost":   {header: "Sec-Fetch-Site", value: "same-site", want: http.StatusForbidden},
		"an old browser's form": {header: "Content-Type", value: "text/plain", want: http.StatusUnsupportedMediaType},
		"a rebound name":        {host: "localhost.example.com:9090", want: http.StatusForbidden},
		"another machine":       {peer: "192.0.2.1:1", want: http.StatusForbidden},
		"no order":              {body: `{"name": "m"}`, want: http.StatusBadRequest},
		"two orders":            {body: `{"name": "m", "sleep": true, "wakeUntil": "2030-01-01T00:00:00Z"}`, want: http.StatusBadRequest},
		"a misspelt field":      {body: `{"nam": "m", "sleep": true}`, want: http.StatusBadRequest},
	} {
		slept := false
		h := New(Config{Catalog: catalog.New(zap.NewNop()), Registry: prometheus.NewRegistry(), SetOrders: func(_ model.Ref, o model.Orders) error {
			slept = !o.SleptAt.IsZero()
			return nil
		}})
		r, w := httptest.NewRequest(http.MethodPost, status.OrdersPath, strings.NewReader(cmp.Or(tc.body, `{"name": "m", "sleep": true}`))), httptest.NewRecorder()
		r.Host, r.RemoteAddr = cmp.Or(tc.host, "localhost:9090"), cmp.Or(tc.peer, "127.0.0.1:1")
		r.Header.Set("Content-Type", "application/json")
		r.Header.Set(tc.header, tc.value)
		h.ServeHTTP(w, r)
		assert.Equal(t, tc.want, w.Code, name)
		assert.Equal(t, tc.want == http.StatusNoContent, slept, name)
	}
}

func TestOnlyServeTakesOrders(t *testing.T) {
	w := httptest.NewRecorder()
	New(Config{Catalog: catalog.New(zap.NewNop()), Registry: prometheus.NewRegistry()}).ServeHTTP(w, httptest.NewRequest(http.MethodPost, status.OrdersPath, nil))
	assert.Equal(t, http.StatusNotFound, w.Code)
}
