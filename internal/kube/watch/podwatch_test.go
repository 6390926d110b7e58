package watch

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8slabels "k8s.io/apimachinery/pkg/labels"

	"github.com/rouse-scaler/rouse/internal/kube"
	"github.com/rouse-scaler/rouse/internal/model/wait"
)

func TestPodEventCostsTheSameWithManyModels(t *testing.T) {
	for name, labels := range map[string]func(i int) string{
		"a shared label": func(i int) string { return fmt.Sprintf(`"app":"vllm","model":"x%d"`, i) },
		"a grid":         func(i int) string { return fmt.Sprintf(`"a":"%d","b":"%d"`, i/20, i%20) },
		"a key each":     func(i int) string { return fmt.Sprintf(`"app":"vllm","k%d":"yes"`, i) },
	} {
		allocations := func(models int) (n float64) {
			s := still{}
			for i := range models {
				s.addSelecting(fmt.Sprint("m", i), 1, "", labels(i))
				s.addLabelled(labels(i), "")
			}
			s.run(t, func(c *running) {
				turn := 0
				n = testing.AllocsPerRun(20, func() {
					turn++
					c.send("pods", "MODIFIED", podJSON("p00003", labels(3), []string{"", badImage}[turn%2]))
				})
				assert.Error(t, c.workload("m3").Model.Refusal())
				assert.NoError(t, c.workload("m4").Model.Refusal())
			})
			return n
		}
		assert.InEpsilon(t, allocations(10), allocations(400), 0.2, name)
	}
}

func TestPodFollowsItsLabels(t *testing.T) {
	s := still{}
	s.addModel("a", 0, "")
	s.addModel("b", 0, "")
	s.addPod("a", "")
	s.addPod("later", "")
	s.run(t, func(c *running) {
		counts := func() [2]int {
			return [2]int{c.workload("a").Status().Counts.Running, c.workload("b").Status().Counts.Running}
		}
		assert.Equal(t, [2]int{1, 0}, counts())
		c.send("pods", "MODIFIED", podJSON("p00000", `"app":"b"`, ""))
		assert.Equal(t, [2]int{0, 1}, counts())

		later := still{}
		later.addModel("later", 0, "")
		c.send("deployments", "ADDED", later["deployments"][0])
		c.send("scaledobjects", "ADDED", later["scaledobjects"][0])
		assert.Equal(t, 1, c.workload("later").Status().Counts.Running, "a new model finds the pods that were there")

		c.send("scaledobjects", "DELETED", later["scaledobjects"][0])
		c.send("pods", "DELETED", podJSON("p00000", `"app":"b"`, ""))
		assert.Equal(t, [2]int{0, 0}, counts())
	})
}

func TestTerminatingPodIsDroppedWhileItsEndpointSliceLags(t *testing.T) {
	s := still{}
	s.addModel("m", 1, "")
	s.addPod("m", "")
	s["endpointslices"] = []string{`{"kind":"Thing","apiVersion":"v1",
		"metadata":{"name":"m-1","namespace":"ns","labels":{"kubernetes.io/service-name":"m"}},
		"addressType":"IPv4","ports":[{"port":8000}],
		"endpoints":[{"addresses":["10.244.0.1"],"targetRef":{"name":"p00000"}}]}`}
	s.run(t, func(c *running) {
		require.Len(t, c.workload("m").Status().Targets(), 1)
		const deleted = `{"kind":"Pod","apiVersion":"v1","status":{"phase":%q},"metadata":
			{"name":"p00000","namespace":"ns","labels":{"app":"m"},"deletionTimestamp":"2000-01-01T00:00:00Z"}}`
		for _, phase := range []string{"Running", "Succeeded"} {
			c.send("pods", "MODIFIED", fmt.Sprintf(deleted, phase))
			assert.Empty(t, c.workload("m").Status().Targets(), phase)
		}
	})
}

func TestPodsAreWatchedOnlyWhileThereIsAModel(t *testing.T) {
	s := still{}
	s.addModel("m", 0, "")
	s.addPod("m", "")
	s.run(t, func(c *running) {
		require.True(t, c.watching("pods"))
		c.send("scaledobjects", "DELETED", s["scaledobjects"][0])
		assert.False(t, c.watching("pods"))
		c.send("scaledobjects", "ADDED", s["scaledobjects"][0])
		c.settle()
		assert.Equal(t, 1, c.workload("m").Status().Counts.Running)
	})
}

func TestSelectorTreeAgreesWithTheSelectors(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	forms := []string{"%s=1", "%s=2", "%s", "!%s", "%s!=1", "%s in (1,2)", "%s in (0,1,2,3,4,5,6,7,8)", "%s notin (2,3)"}
	keys := []string{"a", "b", "c", "d"}
	var tree selectorTree
	var groups []*podGroup
	for range 300 {
		var parts []string
		for range random.IntN(4) {
			parts = append(parts, fmt.Sprintf(forms[random.IntN(len(forms))], keys[random.IntN(len(keys))]))
		}
		selector, err := k8slabels.Parse(strings.Join(parts, ","))
		require.NoError(t, err)
		groups = append(groups, &podGroup{selector: selector})
		tree.add(groups[len(groups)-1])
	}
	for range 100 {
		labels := k8slabels.Set{}
		for range random.IntN(5) {
			labels[keys[random.IntN(len(keys))]] = fmt.Sprint(random.IntN(4))
		}
		found := map[*podGroup]bool{}
		for _, g := range tree.match(labels, nil) {
			require.False(t, found[g], "%v is found twice", g.selector)
			found[g] = true
		}
		for _, g := range groups {
			require.Equal(t, g.selector.Matches(labels), found[g], "%v on %v", g.selector, labels)
		}
	}
}

// A counted is a selector that counts how often it is tried.
type counted struct {
	k8slabels.Selector
	tries *int
}

func (c counted) Matches(labels k8slabels.Labels) bool {
	*c.tries++
	return c.Selector.Matches(labels)
}

func TestSelectorTreeTriesNoOtherModelsSelector(t *testing.T) {
	labels := func(i int) k8slabels.Set { return k8slabels.Set{"app": "vllm", "model": fmt.Sprint("m", i)} }
	var tree selectorTree
	tries := 0
	for i := range 1000 {
		tree.add(&podGroup{selector: counted{labels(i).AsSelector(), &tries}})
	}
	assert.Len(t, tree.match(labels(3), nil), 1)
	assert.Equal(t, 1, tries)
}

// answering returns a client that gets body for an answer.
func answering(t *testing.T, body io.Reader) *kube.Client {
	return clientOf(t, func(*http.Request) io.ReadCloser { return io.NopCloser(body) })
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestListIsCutDownAsItArrives(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	const pods = 500
	item := fmt.Sprintf(`{"metadata":{"name":"p","labels":{"app":"other"}},"spec":{"padding":%q}},`, strings.Repeat("x", 8500))
	parts := []io.Reader{strings.NewReader(`{"items":[`)}
	for range pods {
		parts = append(parts, strings.NewReader(item))
	}
	before, nearEnd := heap(), int64(0)
	parts = append(parts, readerFunc(func([]byte) (int, error) { nearEnd = heap(); return 0, io.EOF }), strings.NewReader(`{}]}`))
	client := answering(t, io.MultiReader(parts...))
	_, err := streamList[pod](t.Context(), client, kube.Pods, "ns", metav1.ListOptions{}, zap.NewNop())
	require.NoError(t, err)
	assert.Less(t, (nearEnd-before)/pods, int64(2500), "bytes held for each pod")
}

func TestListThatIsCutShortIsAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const whole = `{"metadata":{"resourceVersion":"7"},"items":[{"metadata":{"name":"a"}},{"metadata":{"name":"b"},"status":3}],"kind":"PodList"}`
		for end := range len(whole) + 1 {
			client := answering(t, strings.NewReader(whole[:end]))
			_, err := streamList[pod](t.Context(), client, kube.Pods, "ns", metav1.ListOptions{}, zap.NewNop())
			assert.Equal(t, end < len(whole), err != nil, whole[:end])
		}
	})
}

func TestRevisionIsThatOfTheNewestPodThatServes(t *testing.T) {
	of := func(revision string, minute int, cause wait.Cause) *pod {
		p := new(pod)
		p.Metadata.Labels = map[string]string{"pod-template-hash": revision}
		p.Metadata.CreationTimestamp = metav1.Unix(int64(60*minute), 0)
		p.Startup.Cause = cause
		return p
	}
	const ready, pending = wait.Unreachable, wait.NoGPU
	assert.Empty(t, servingRevision(nil))
	assert.Equal(t, "a", servingRevision([]*pod{of("b", 2, pending), of("a", 1, ready)}))
	assert.Equal(t, "b", servingRevision([]*pod{of("b", 2, ready), of("a", 1, ready)}))
	assert.Equal(t, "b", servingRevision([]*pod{of("a", 1, pending), of("b", 2, pending)}))
}
