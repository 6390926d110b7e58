package kube

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"k8s.io/client-go/rest"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/model/wait"
)

// A still is a cluster in which nothing changes: its objects, by resource. It
// stands in where a test needs more pods than a real one could make in time.
type still map[string][]string

func (s still) addModel(name string, replicas int, settings string) {
	add := func(resource, spec string) {
		s[resource] = append(s[resource], fmt.Sprintf(`{"metadata":{"name":%q,"namespace":"ns"},"spec":%s}`, name, spec))
	}
	add("scaledobjects", fmt.Sprintf(`{"scaleTargetRef":{"name":%q},"triggers":[{"type":"external-push","metadata":{"scalerAddress":"rouse:1"%s}}]}`, name, settings))
	add("deployments", fmt.Sprintf(`{"replicas":%d,"selector":{"matchLabels":{"app":%q}}}`, replicas, name))
	add("services", `{"ports":[{"port":80}]}`)
}

func (s still) addPod(app, status string) {
	s["pods"] = append(s["pods"], fmt.Sprintf(`{"metadata":{"name":"p%05d","namespace":"ns","labels":{"app":%q}},"status":{%s}}`, len(s["pods"]), app, status))
}

func (s still) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	if r.URL.Query().Has("watch") {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
		return
	}
	fmt.Fprintf(w, `{"apiVersion":"v1","kind":"ThingList","metadata":{"resourceVersion":"1"},"items":[%s]}`, strings.Join(s[path.Base(r.URL.Path)], ","))
}

// awaitStartup returns an object once the state of its pods has been read.
func (s still) awaitStartup(t *testing.T, name string) (o *catalog.Workload) {
	server := httptest.NewServer(s)
	defer server.Close()
	client, err := newClient(&rest.Config{Host: server.URL}, "")
	require.NoError(t, err)
	c := catalog.New(zap.NewNop())
	source := NewSource(SourceConfig{Client: client, Namespaces: []string{"ns"}, Claims: []string{"rouse"}, Defaults: model.StandardDefaults, Catalog: c, Log: zap.NewNop()})
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	running.Go(func() { source.Run(ctx) })
	require.Eventually(t, func() bool {
		o = c.Table().Workload(model.Ref{Namespace: "ns", Name: name})
		return o != nil && o.Status().Startup.Cause != ""
	}, time.Minute, 10*time.Millisecond)
	return o
}

const badImage = `"containerStatuses":[{"state":{"waiting":{"reason":"InvalidImageName"}}}]`

func TestPodIsSeenEarlyInALongList(t *testing.T) {
	s := still{}
	s.addModel("m", 1, "")
	s.addPod("m", badImage)
	for range 3000 {
		s.addPod("other", "")
	}
	assert.Error(t, s.awaitStartup(t, "m").Model.Refusal())
}

func TestVariantThatSleepsDoesNotHideOneThatIsBroken(t *testing.T) {
	s := still{}
	s.addModel("a-dear", 0, `,"model":"m","cost":"5"`)
	s.addModel("cheap", 1, `,"model":"m","cost":"1"`)
	s.addPod("cheap", badImage)
	o := s.awaitStartup(t, "cheap")
	why := o.Model.Explain(catalog.Traffic{Held: 1, Wanted: true, Waking: time.Minute}, time.Now())
	assert.Equal(t, wait.ImagePullFailed, why.Cause)
	assert.False(t, why.Permanent, "the other may yet take over")
	assert.NoError(t, o.Model.Refusal())
}

func TestBackOffThatGivesNoCauseKeepsTheLastVerdict(t *testing.T) {
	state := func(reason, message string) *pod {
		p := decode[pod](t, fmt.Sprintf(`{"metadata":{"name":"p"},"status":{"containerStatuses":[{"state":{"waiting":{"reason":%q,"message":%q}}}]}}`, reason, message))
		p.trim()
		return p
	}
	backOff := state("ImagePullBackOff", `Back-off pulling image "timeout:1"`)
	var m podHistory
	assert.True(t, m.startupOf(backOff).Permanent)
	assert.False(t, m.startupOf(state("ErrImagePull", "i/o timeout")).Permanent)
	assert.False(t, m.startupOf(backOff).Permanent)
	assert.True(t, m.startupOf(state("ErrImagePull", "not found")).Permanent)
	assert.True(t, m.startupOf(backOff).Permanent)
}
