package write

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"k8s.io/client-go/rest"

	"github.com/rouse-scaler/rouse/internal/autoscale/lifecycle"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/kube"
	"github.com/rouse-scaler/rouse/internal/model"
)

// A scale is the /scale of a Deployment.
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
	case r.Method == http.MethodGet:
	case json.NewDecoder(r.Body).Decode(&sent) != nil || sent.Metadata.ResourceVersion != strconv.Itoa(s.replicas):
		w.WriteHeader(http.StatusConflict)
		return
	default:
		s.replicas = sent.Spec.Replicas
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"apiVersion":"autoscaling/v1","kind":"Scale",`+
		`"metadata":{"name":"m","resourceVersion":"%d"},"spec":{"replicas":%[1]d}}`, s.replicas)
	s.replicas, s.rival = max(s.replicas, s.rival), 0
}

func TestRaiseOnlyRaises(t *testing.T) {
	w := &catalog.Workload{Spec: catalog.Spec{
		Ref:   model.Ref{Namespace: "default", Name: "m"},
		Scale: catalog.Scale{Group: "apps", Version: "v1", Resource: "deployments", Name: "m"},
	}}
	for name, tc := range map[string]struct{ from, rival, want int }{
		"from zero":            {want: 5},
		"already higher":       {from: 7, want: 7},
		"overtaken in between": {rival: 7, want: 7},
		"woken in between":     {rival: 1, want: 5},
	} {
		t.Run(name, func(t *testing.T) {
			s := &scale{replicas: tc.from, rival: tc.rival}
			mux := http.NewServeMux()
			mux.Handle("/apis/apps/v1/namespaces/default/deployments/m/scale", s)
			server := httptest.NewServer(mux)
			defer server.Close()
			client, err := kube.NewClient(&rest.Config{Host: server.URL}, "")
			require.NoError(t, err)

			require.NoError(t, Driver{Writer: Writer{client}, Log: zap.NewNop()}.Raise(t.Context(), w, 5))
			s.mu.Lock()
			defer s.mu.Unlock()
			assert.Equal(t, tc.want, s.replicas)
		})
	}
}

func TestRightsFollowTheFlagsAndKEDAsPauses(t *testing.T) {
	down := model.ScaleDown{ToZero: true}
	w := new(catalog.Workload)
	w.Scale = catalog.Scale{Resource: "deployments", MaxReplicas: 8, Down: down}
	assert.Equal(t, lifecycle.Rights{RaiseTo: 8}, Driver{Up: true}.Rights(w))
	assert.Equal(t, lifecycle.Rights{ScaleDown: down}, Driver{Down: true}.Rights(w))
	w.Paused = true
	w.WakeErr = catalog.Paused("it is paused")
	assert.Zero(t, Driver{Up: true, Down: true}.Rights(w))
}
