package watch

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"k8s.io/client-go/rest"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/kube"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/model/wait"
)

// A still is a cluster that changes only when a test says so: its objects, by
// resource. It stands in where a test needs more than a real one could make in time.
type still map[string][]string

func (s still) addModel(name string, replicas int, settings string) {
	s.addSelecting(name, replicas, settings, fmt.Sprintf(`"app":%q`, name))
}

func (s still) addSelecting(name string, replicas int, settings, labels string) {
	add := func(resource, spec string) {
		s[resource] = append(s[resource], fmt.Sprintf(`{"kind":"Thing","apiVersion":"v1","metadata":{"name":%q,"namespace":"ns"},"spec":%s}`, name, spec))
	}
	add("scaledobjects", fmt.Sprintf(`{"scaleTargetRef":{"name":%q},"triggers":[{"type":"external-push","metadata":{"scalerAddress":"rouse:1"%s}}]}`, name, settings))
	add("deployments", fmt.Sprintf(`{"replicas":%d,"selector":{"matchLabels":{%s}}}`, replicas, labels))
	add("services", `{"ports":[{"port":80}]}`)
}

func (s still) addPod(app, status string) { s.addLabelled(fmt.Sprintf(`"app":%q`, app), status) }

func (s still) addLabelled(labels, status string) {
	s["pods"] = append(s["pods"], podJSON(fmt.Sprintf("p%05d", len(s["pods"])), labels, status))
}

func podJSON(name, labels, status string) string {
	return fmt.Sprintf(`{"kind":"Pod","apiVersion":"v1","metadata":{"name":%q,"namespace":"ns","labels":{%s}},"status":{%s}}`, name, labels, status)
}

// An answerer is an API server that needs no network.
type answerer func(*http.Request) io.ReadCloser

func (a answerer) RoundTrip(r *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: a(r), Request: r}, nil
}

func clientOf(t *testing.T, a answerer) *kube.Client {
	client, err := kube.NewClient(&rest.Config{Host: "http://127.0.0.1", Transport: a}, "")
	require.NoError(t, err)
	return client
}

// running is a source that follows a still.
type running struct {
	catalog *catalog.Catalog
	watches sync.Map // Of *io.PipeWriter, by resource.
}

// run calls test once the source has read everything.
func (s still) run(t *testing.T, test func(*running)) {
	synctest.Test(t, func(t *testing.T) {
		c := &running{catalog: catalog.New(zap.NewNop())}
		client := clientOf(t, func(r *http.Request) io.ReadCloser {
			resource := path.Base(r.URL.Path)
			if !r.URL.Query().Has("watch") {
				return io.NopCloser(strings.NewReader(`{"metadata":{"resourceVersion":"1"},"items":[` + strings.Join(s[resource], ",") + "]}"))
			}
			body, events := io.Pipe()
			c.watches.Store(resource, events)
			context.AfterFunc(r.Context(), func() {
				c.watches.CompareAndDelete(resource, events)
				_ = events.Close()
			})
			return body
		})
		go New(Config{
			Client: client, Namespaces: []string{"ns"}, Claims: []string{"rouse"}, Defaults: model.StandardDefaults, Catalog: c.catalog, Log: zap.NewNop(),
		}).Run(t.Context())
		c.settle()
		test(c)
	})
}

// settle lets the source notice the lists that have ended.
func (*running) settle() {
	time.Sleep(time.Second)
	synctest.Wait()
}

func (c *running) watching(resource string) bool {
	_, ok := c.watches.Load(resource)
	return ok
}

// send returns once the source has dealt with an event.
func (c *running) send(resource, kind, object string) {
	events, _ := c.watches.Load(resource)
	fmt.Fprintf(events.(*io.PipeWriter), `{"type":%q,"object":%s}`, kind, object)
	synctest.Wait()
}

func (c *running) workload(name string) *catalog.Workload {
	return c.catalog.Table().Workload(model.Ref{Namespace: "ns", Name: name})
}

// awaitStartup returns an object once the state of its pods has been read.
func (s still) awaitStartup(t *testing.T, name string) (o *catalog.Workload) {
	s.run(t, func(c *running) { o = c.workload(name) })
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

func TestGatedPodWaitsToBeScheduled(t *testing.T) {
	s := still{}
	s.addModel("m", 1, "")
	s.addPod("m", `"conditions":[{"type":"PodScheduled","status":"False","reason":"SchedulingGated"}]`)
	status := s.awaitStartup(t, "m").Status()
	assert.Equal(t, wait.Unschedulable, status.Startup.Cause)
	assert.Equal(t, "its pod is waiting to be scheduled", status.Startup.Message())
	assert.Equal(t, 1, status.Counts.Unschedulable, "which has the next variant cover for it")
}

func TestPauseAnnotationsAreReadAsKEDADoes(t *testing.T) {
	for value, on := range map[string]bool{"": true, "true": true, "yes": true, "false": false, "0": false} {
		read := func(name string) *annotations {
			return decode[annotations](t, fmt.Sprintf(`{"autoscaling.keda.sh/%s":%q}`, name, value))
		}
		got := []bool{read("paused").BlocksScaleIn(), read("paused").StaysAtZero(), read("paused-scale-in").BlocksScaleIn(), read("paused-scale-out").StaysAtZero()}
		assert.Equal(t, []bool{on, on, on, on}, got, value)
	}
	assert.False(t, annotations{}.BlocksScaleIn())
}

func TestLapseInReadinessIsNotALoad(t *testing.T) {
	s := still{}
	s.addModel("m", 1, "")
	s.run(t, func(c *running) {
		now := func() string { return time.Now().UTC().Format(time.RFC3339) }
		started := now()
		becomeReadyAfter := func(d time.Duration) time.Duration {
			for _, ready := range []string{"False", "True"} {
				c.send("pods", "MODIFIED", podJSON("p", `"app":"m"`, fmt.Sprintf(
					`"conditions":[{"type":"Ready","status":%q,"lastTransitionTime":%q}],"containerStatuses":[{"state":{"running":{"startedAt":%q}}}]`, ready, now(), started)))
				time.Sleep(d)
			}
			return c.workload("m").Status().Startup.Usual
		}
		assert.Equal(t, 10*time.Second, becomeReadyAfter(10*time.Second))
		assert.Equal(t, 10*time.Second, becomeReadyAfter(time.Second))
		started = now()
		assert.Equal(t, 7*time.Second, becomeReadyAfter(7*time.Second), "a container that has restarted loads again")
	})
}

func TestBadEditKeepsTheLastGoodSettings(t *testing.T) {
	s, edited := still{}, still{}
	s.addModel("m", 1, `,"capacityRPS":"7"`)
	edited.addModel("m", 1, `,"capacityRPS":"lots"`)
	s.run(t, func(c *running) {
		for least := range 2 { // The second edit follows one that was bad too.
			c.send("scaledobjects", "MODIFIED", strings.Replace(edited["scaledobjects"][0], `"triggers"`, fmt.Sprintf(`"minReplicaCount":%d,"triggers"`, least), 1))
			w := c.workload("m")
			require.ErrorContains(t, w.Problem(), "lots")
			assert.True(t, w.Scalable())
			assert.InDelta(t, 7, w.Settings.CapacityRPS, 0)
			assert.Equal(t, least, w.Settings.MinReplicaCount, "KEDA goes by the edited object")
		}
	})
	assert.False(t, edited.awaitStartup(t, "m").Scalable(), "it never had good settings")
}
