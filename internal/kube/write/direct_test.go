package write

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"k8s.io/client-go/rest"

	"github.com/rouse-scaler/rouse/internal/autoscale"
	"github.com/rouse-scaler/rouse/internal/autoscale/policy"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/kube"
	"github.com/rouse-scaler/rouse/internal/model"
)

// A scale is the /scale of every Deployment but one, which is forbidden.
type scale struct {
	mu       sync.Mutex
	replicas int
	// rival, if above zero, is written by someone else just after the next read.
	rival int
}

func (s *scale) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var sent struct {
		Metadata struct{ ResourceVersion string }
		Spec     struct{ Replicas int }
	}
	switch {
	case r.PathValue("name") == "forbidden":
		w.WriteHeader(http.StatusForbidden)
		return
	case r.Method == http.MethodGet:
	case json.NewDecoder(r.Body).Decode(&sent) != nil || sent.Metadata.ResourceVersion != strconv.Itoa(s.replicas):
		w.WriteHeader(http.StatusConflict)
		return
	default:
		s.replicas = sent.Spec.Replicas
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"apiVersion":"autoscaling/v1","kind":"Scale","metadata":{"name":"m","resourceVersion":"%d"},"spec":{"replicas":%[1]d}}`, s.replicas)
	s.replicas, s.rival = max(s.replicas, s.rival), 0
}

// setUp returns a scaler, and the workloads m and forbidden, of at most 8 replicas.
func setUp(t *testing.T, s *scale) (r *DirectScaler, m, forbidden *catalog.Workload) {
	mux := http.NewServeMux()
	mux.Handle("/apis/apps/v1/namespaces/default/deployments/{name}/scale", s)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	client, err := kube.NewClient(&rest.Config{Host: server.URL}, "")
	require.NoError(t, err)

	var content catalog.Content
	for _, name := range []string{"m", "forbidden"} {
		settings, err := model.Parse(nil, model.Target{Name: name}, model.StandardDefaults)
		require.NoError(t, err)
		content.Entries = append(content.Entries, catalog.Entry{Spec: catalog.Spec{
			Ref: model.Ref{Namespace: "default", Name: name}, Settings: settings,
			Scale: catalog.Scale{Group: "apps", Version: "v1", Resource: "deployments", Name: name, MaxReplicas: 8},
		}})
	}
	r = NewDirectScaler(client, catalog.New(zap.NewNop()), zap.NewNop())
	r.catalog.Replace(content)
	return r, r.catalog.Table().Workload(content.Entries[0].Ref), r.catalog.Table().Workload(content.Entries[1].Ref)
}

func TestRaiseOnlyRaises(t *testing.T) {
	for name, tc := range map[string]struct{ from, rival, desired, want int }{
		"from zero":            {desired: 5, want: 5},
		"beyond the maximum":   {from: 1, desired: 20, want: 8},
		"already higher":       {from: 7, desired: 5, want: 7},
		"overtaken in between": {rival: 7, desired: 5, want: 7},
		"woken in between":     {rival: 1, desired: 5, want: 5},
	} {
		t.Run(name, func(t *testing.T) {
			s := &scale{replicas: tc.from, rival: tc.rival}
			r, m, _ := setUp(t, s)
			r.Raise(t.Context(), decision(m, tc.desired))
			require.NoError(t, r.Err())
			s.mu.Lock()
			defer s.mu.Unlock()
			assert.Equal(t, tc.want, s.replicas)
		})
	}
}

func TestFailureLastsAsLongAsItsObject(t *testing.T) {
	r, m, forbidden := setUp(t, &scale{})
	r.Raise(t.Context(), decision(forbidden, 2))
	r.Raise(t.Context(), decision(m, 2))
	assert.Zero(t, r.Prune(time.Now()))
	require.ErrorContains(t, r.Err(), "default/forbidden", "another's success must not hide it")

	r.catalog.Replace(catalog.Content{})
	assert.NoError(t, r.Err())
	assert.Equal(t, 2, r.Prune(time.Now()))
}

func decision(w *catalog.Workload, replicas int) autoscale.Decision {
	return autoscale.Decision{Workload: w, Decision: policy.Decision{Replicas: replicas}}
}
